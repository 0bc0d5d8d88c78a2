import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { ConnectError, InvalidInput, Unsupported } from "./domain/errors.js";
import { choice, decodeInput } from "./domain/input.js";
import type { Isolation } from "./domain/Session.js";
import { defaultArtifactBytes, MemoryArtifactStore } from "./environments/ArtifactStore.js";
import { chooseDriver } from "./environments/chooseDriver.js";
import { type FeedsService, makeFeeds } from "./events/Feeds.js";
import { defaultRetentionBytes, MemoryJournal } from "./events/Journal.js";
import type { ConnectionService } from "./gateway/Connection.js";
import { connect } from "./gateway/connect.js";
import type { DeviceStore } from "./gateway/DeviceStore.js";
import type { ConnectionOptions } from "./gateway/options.js";
import { Transport } from "./gateway/Transport.js";
import { Engine } from "./runs/Engine.js";
import type { EnvironmentDriver } from "./runs/EnvironmentDriver.js";
import type { Plan } from "./runs/start/params.js";
/** How much memory a client may fill. The default for each is 64 MB. */
export interface Retention {
  /** For events that can be read again. */
  readonly maxBytes?: number | undefined;
  /** For what environments collected. */
  readonly maxArtifactBytes?: number | undefined;
}

/** One client's connection, journal and runs. It has no members for an app to use. */
export interface Core {
  readonly _tag: "OpenClawCore";
  /** @internal */
  readonly connection: ConnectionService;
  /** @internal */
  readonly isolation: Isolation | undefined;
  /** @internal */
  readonly journal: MemoryJournal;
  /** @internal */
  readonly store: MemoryArtifactStore;
  /** @internal */
  readonly engine: Engine;
  /** @internal */
  readonly feeds: FeedsService;
  /** @internal */
  readonly driverFor: (plan: Plan) => Effect.Effect<EnvironmentDriver, InvalidInput | Unsupported>;
}

/**
 * What the namespaces share. Every client's layer provides it, and each namespace's `layer` needs it.
 *
 * @example
 * import { OpenClaw, Tasks } from "@openclaw/sdk";
 * import { Layer } from "effect";
 * const tasksOnly = Layer.provide(Tasks.layer, OpenClaw.layer({ url: "ws://127.0.0.1:18789" }));
 */
export class OpenClawCore extends Context.Tag("@openclaw/sdk/OpenClawCore")<OpenClawCore, Core>() {}

const cap = Schema.optional(Schema.Positive);
const decodeOptions = decodeInput(
  Schema.Struct({
    retention: Schema.optional(Schema.Struct({ maxBytes: cap, maxArtifactBytes: cap })),
    isolation: Schema.optional(choice("confined", "none")),
    maxWorkingRuns: Schema.optional(Schema.Int.pipe(Schema.positive())),
  }),
  "retention",
);

/** @internal */
export const makeCore = Effect.fnUntraced(function* (
  options: ConnectionOptions,
  retention?: Retention,
  given?: Isolation,
  maxWorkingRuns?: number,
): Effect.fn.Return<Core, ConnectError, Transport | DeviceStore | Scope.Scope> {
  const { isolation } = yield* decodeOptions({ retention, isolation: given, maxWorkingRuns });
  const clock = yield* Effect.clock;
  const now = (): number => clock.unsafeCurrentTimeMillis();
  const journal = new MemoryJournal(retention?.maxBytes ?? defaultRetentionBytes, now);
  const store = new MemoryArtifactStore(retention?.maxArtifactBytes ?? defaultArtifactBytes, now);
  const connection = yield* connect(options);
  return {
    _tag: "OpenClawCore",
    connection,
    isolation,
    journal,
    store,
    feeds: yield* makeFeeds(connection, journal),
    engine: yield* Engine.make(connection, journal, maxWorkingRuns),
    driverFor: chooseDriver(store, yield* Transport),
  };
});
