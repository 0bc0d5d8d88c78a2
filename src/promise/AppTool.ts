import * as Effect from "effect/Effect";
import { type AppToolOptions, AppTool as EffectAppTool, type ToolContext } from "../handlers/AppTool.js";

/** A function of the app's that an agent can call. */
export type AppTool = EffectAppTool;

export const AppTool = {
  /** Makes a tool. Its function gives text, a `ToolImage`, or a value that the model reads as JSON. */
  make: <A>(
    options: AppToolOptions<A> & {
      readonly execute: (
        args: NoInfer<A>,
        context: ToolContext & { readonly signal: AbortSignal },
      ) => unknown;
    },
  ): AppTool =>
    EffectAppTool.make<A>({
      ...options,
      execute:
        options.execute &&
        ((args, context) =>
          Effect.tryPromise({
            try: async (signal) => options.execute(args, { ...context, signal }),
            catch: (error) => error,
          })),
    }),
};
