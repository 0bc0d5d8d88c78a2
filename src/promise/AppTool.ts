import * as Effect from "effect/Effect";
import * as Tools from "../handlers/AppTool.js";

/** A function of the app's that an agent can call. */
export type AppTool = Tools.AppTool;

export const AppTool = {
  /** Makes a tool. Its function gives text, a `ToolImage`, or a value that the model reads as JSON. */
  make: <A>(
    options: Tools.AppToolOptions<A> & {
      readonly execute: (
        args: NoInfer<A>,
        context: Tools.ToolContext & { readonly signal: AbortSignal },
      ) => unknown;
    },
  ): AppTool =>
    Tools.AppTool.make<A>({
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
