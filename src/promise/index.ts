import { NodeOpenClaw, type NodeOpenClawOptions } from "../node/NodeOpenClaw.js";
import { connectWith } from "./client.js";
import type { Abortable, Client, Handlers } from "./types.js";

export * from "./shared.js";

/** How to reach a Gateway, and the handlers for runs that have none of their own. `signal` stops the connecting. */
export interface ConnectOptions extends Partial<NodeOpenClawOptions>, Handlers, Abortable {}

/** The client, with Promises and async iterables. */
export const OpenClaw: {
  /** Without a `url`, it reads the variables that `NodeOpenClaw.layerConfig` does. A browser needs the `url`. */
  readonly connect: (options?: ConnectOptions) => Promise<Client>;
} = {
  connect: (options = {}) =>
    connectWith(
      (given: ConnectOptions) =>
        given?.url === undefined
          ? NodeOpenClaw.layerConfigWith(given)
          : NodeOpenClaw.layer({ ...given, url: given.url }),
      options,
    ),
};
