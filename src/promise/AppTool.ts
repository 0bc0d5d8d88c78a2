import * as Effect from "effect/Effect";
import { type AppToolOptions, AppTool as EffectAppTool, type ToolContext } from "../handlers/AppTool.js";
import { fromMcp, type McpClient, type McpToolOptions } from "../tools/fromMcp.js";
import { fromRun, type RunToolOptions } from "../tools/fromRun.js";
import { settle } from "./settle.js";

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
  /** Gives the tools of an MCP server that your app is connected to. A call needs approval unless its tool is read-only. */
  fromMcp: (client: McpClient, options?: McpToolOptions): Promise<ReadonlyArray<AppTool>> =>
    settle(fromMcp(client, options)),
  /** Makes a tool that hands each call to another agent, within the calling run's usage and limits. It stops with that run. */
  fromRun: <A = { readonly input: string }>(options: RunToolOptions<A, AppTool>): AppTool => fromRun(options),
};
