import type * as Effect from "effect/Effect";
import type { InvalidInput } from "../domain/errors.js";
import { type AnyAppTool, type ServicesOf, AppTool as Tool } from "../handlers/AppTool.js";
import { fromMcp, type McpClient, type McpFailed, type McpToolOptions } from "./fromMcp.js";
import { fromRun, type RunToolOptions } from "./fromRun.js";

/** A function of the app's that an agent can call. `R` are the services that it needs. */
export type AppTool<R = never> = Tool<R>;

/** The ways to make a tool. */
export const AppTool: typeof Tool & {
  /**
   * Gives the tools of an MCP server that your app is connected to. Their calls go through your client, so the server's
   * credentials stay in your process. A call needs approval unless the server marks its tool as read-only.
   */
  readonly fromMcp: (
    client: McpClient,
    options?: McpToolOptions,
  ) => Effect.Effect<ReadonlyArray<AppTool>, McpFailed | InvalidInput>;
  /**
   * Makes a tool that hands each call to another agent. That run counts towards the calling run's usage, limits and
   * budget, uses its approval handler, and stops with it.
   *
   * @example
   * import { AppTool } from "@openclaw/sdk";
   * const translate = AppTool.fromRun({
   *   name: "translate",
   *   description: "Translates a text into French",
   *   run: ({ input }) => ({ input, instructions: { replace: "Translate into French." }, tools: [] }),
   * });
   */
  readonly fromRun: <A = { readonly input: string }, T extends AnyAppTool = never>(
    options: RunToolOptions<A, T>,
  ) => AppTool<ServicesOf<T>>;
} = { make: Tool.make, fromMcp, fromRun };
