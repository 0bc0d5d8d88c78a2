import * as Layer from "effect/Layer";
import type { DurableJournal } from "../events/DurableJournal.js";
import { NodeOpenClaw, type NodeOpenClawOptions } from "../node/NodeOpenClaw.js";
import { connectWith } from "./client.js";
import type { Abortable, Client, Handlers } from "./types.js";

export * from "./shared.js";

/** How to reach a Gateway, and the handlers for runs that have none of their own. `signal` stops the connecting. */
export interface ConnectOptions extends Partial<NodeOpenClawOptions>, Handlers, Abortable {
  /** Keeps runs' events beyond this process. `SqlJournal.on` makes one, and closing the client closes it. */
  readonly journal?: Layer.Layer<DurableJournal, unknown> | undefined;
}

/** The client, with Promises and async iterables. */
export const OpenClaw: {
  /** Without a `url`, it reads the variables that `NodeOpenClaw.layerConfig` does. A browser needs the `url`. */
  readonly connect: (options?: ConnectOptions) => Promise<Client>;
} = {
  connect: (options = {}) =>
    connectWith((all: ConnectOptions) => {
      const { journal, ...given } = all ?? {};
      const client =
        given.url === undefined
          ? NodeOpenClaw.layerConfigWith(given)
          : NodeOpenClaw.layer({ ...given, url: given.url });
      return journal ? Layer.provide(client, journal) : client;
    }, options),
};
