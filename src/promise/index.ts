import * as Layer from "effect/Layer";
import * as Predicate from "effect/Predicate";
import type { DurableJournal } from "../events/DurableJournal.js";
import type { LocalOptions } from "../node/local/options.js";
import { NodeOpenClaw, type NodeOpenClawOptions } from "../node/NodeOpenClaw.js";
import type { OpenClawServices } from "../OpenClaw.js";
import { connectWith } from "./client.js";
import type { Abortable, Client, Handlers } from "./types.js";

export * from "./shared.js";

/** How to reach a Gateway, and the handlers for runs that have none of their own. `signal` stops the connecting. */
export interface ConnectOptions extends Partial<NodeOpenClawOptions>, Handlers, Abortable {
  /** Keeps runs' events beyond this process. `SqlJournal.on` makes one, and closing the client closes it. */
  readonly journal?: Layer.Layer<DurableJournal, unknown> | undefined;
}

/** The Gateway to start, and the handlers for runs that have none of their own. `signal` stops the starting. */
export interface LocalClientOptions
  extends LocalOptions,
    Pick<ConnectOptions, "journal">,
    Handlers,
    Abortable {}

/** Opens a client from its layer, with the journal that the options name. */
const open = <Options extends Pick<ConnectOptions, "journal"> & Handlers & Abortable>(
  layerOf: (options: Omit<Options, "journal">) => Layer.Layer<OpenClawServices, unknown>,
  options: Options,
): Promise<Client> =>
  connectWith((all: Options) => {
    // What is no object of options reaches the layer as it is, which says what is wrong with it.
    if (!Predicate.hasProperty(all, "journal")) return layerOf(all);
    const { journal, ...given } = all;
    return journal ? Layer.provide(layerOf(given), journal) : layerOf(given);
  }, options);

/** The client, with Promises and async iterables. */
export const OpenClaw: {
  /** Without a `url`, it reads the variables that `NodeOpenClaw.layerConfig` does. A browser needs the `url`. */
  readonly connect: (options?: ConnectOptions) => Promise<Client>;
  /** Starts a private Gateway from the `openclaw` package. It stops when the client closes or this process dies. */
  readonly local: (options: LocalClientOptions) => Promise<Client>;
} = {
  connect: (options = {}) =>
    open(
      (given) =>
        given?.url === undefined
          ? NodeOpenClaw.layerConfigWith(given)
          : NodeOpenClaw.layer({ ...given, url: given.url }),
      options,
    ),
  local: (options) => open(NodeOpenClaw.layerLocal, options),
};
