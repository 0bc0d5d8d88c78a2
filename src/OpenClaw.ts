import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Predicate from "effect/Predicate";
import type * as Stream from "effect/Stream";
import type { Core } from "./Core.js";
import { makeCore, OpenClawCore, type Retention } from "./Core.js";
import type { OpenClawEvent } from "./domain/Event.js";
import type { ConnectError, CursorExpired, GatewayError, InvalidInput } from "./domain/errors.js";
import { invalid, noSuchOption } from "./domain/input.js";
import type { Isolation } from "./domain/Session.js";

import type { CursorOptions } from "./events/Feeds.js";
import { layerBrowserStore } from "./gateway/browserStore.js";

import { DeviceStore } from "./gateway/DeviceStore.js";
import { type ConnectionOptions, connectionOptionNames } from "./gateway/options.js";
import type { Transport } from "./gateway/Transport.js";
import { layerWebSocket } from "./gateway/webSocketTransport.js";
import { Agents, type AgentsService } from "./services/Agents.js";
import { Approvals, type ApprovalsService } from "./services/Approvals.js";
import { Artifacts, type ArtifactsService } from "./services/Artifacts.js";
import { Environments, type EnvironmentsService } from "./services/Environments.js";
import { Gateway, type GatewayService } from "./services/Gateway.js";
import type { RunsService } from "./services/handles.js";
import { Models, type ModelsService } from "./services/Models.js";
import { Questions, type QuestionsService } from "./services/Questions.js";
import { Runs } from "./services/Runs.js";
import { Sessions, type SessionsService } from "./services/Sessions.js";
import { Tasks, type TasksService } from "./services/Tasks.js";
import { Tools, type ToolsService } from "./services/Tools.js";

/** How to reach a Gateway, and what to keep of its events. */
export interface OpenClawOptions extends ConnectionOptions {
  readonly retention?: Retention | undefined;
  /** The default for this client's runs and sessions, which is `confined`. */
  readonly isolation?: Isolation | undefined;
  /**
   * How many of this client's runs may work at once. Further ones wait in this process. A run that waits for a person
   * does not count. The default is 32 with the companion. Without it, only the Gateway's own cap applies.
   */
  readonly maxWorkingRuns?: number | undefined;
}

/** Every namespace of one client. */
export interface OpenClawService {
  readonly agents: AgentsService;
  readonly sessions: SessionsService;
  readonly runs: RunsService;
  readonly tasks: TasksService;
  readonly models: ModelsService;
  readonly tools: ToolsService;
  readonly artifacts: ArtifactsService;
  readonly approvals: ApprovalsService;
  readonly questions: QuestionsService;
  readonly environments: EnvironmentsService;
  readonly gateway: GatewayService;
  /** Everything that this client sees, from now on or after a cursor: its runs, and all sessions and tasks. */
  events(options?: CursorOptions): Stream.Stream<OpenClawEvent, GatewayError | CursorExpired>;
}

/** What a client's layer provides. */
export type OpenClawServices =
  | OpenClaw
  | OpenClawCore
  | Agents
  | Sessions
  | Runs
  | Tasks
  | Models
  | Tools
  | Artifacts
  | Approvals
  | Questions
  | Environments
  | Gateway;

/**
 * All namespaces in one service.
 *
 * @example
 * import { OpenClaw } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(OpenClaw, (oc) => oc.runs.run("Say hello"));
 */
export class OpenClaw extends Context.Tag("@openclaw/sdk/OpenClaw")<OpenClaw, OpenClawService>() {
  /** A client on the standard `WebSocket`. Its device key is `identity`, or kept in IndexedDB, or else new each time. */
  static layer(options: OpenClawOptions): Layer.Layer<OpenClawServices, ConnectError> {
    const store = "indexedDB" in globalThis ? layerBrowserStore : Layer.fresh(DeviceStore.layerMemory);
    return withOptions(options, [], () => Layer.provide(layerClient(options), [layerWebSocket, store]));
  }
}

/** Each layer takes its own options off, so only the outermost can name them all. `own` are that one's. */
export const withOptions = <A, E>(
  options: unknown,
  own: ReadonlyArray<string>,
  layer: () => Layer.Layer<A, E>,
): Layer.Layer<A, E | InvalidInput> => {
  if (!Predicate.isRecord(options) || options instanceof URL)
    return Layer.fail(invalid("options", "expected an object, such as { url, token }"));
  const known = [...connectionOptionNames, "retention", "isolation", "maxWorkingRuns", ...own];
  const stray = Object.keys(options).find((name) => !known.includes(name));
  return stray === undefined ? layer() : Layer.fail(invalid(stray, noSuchOption(known)));
};

const cores = new WeakMap<RunsService, Core>();

/** @internal For the entry points that ask their caller for `OpenClaw` alone. */
export const coreOf = ({ runs }: OpenClawService): Core => cores.get(runs) as Core;

const makeClient = Effect.all({
  agents: Agents,
  sessions: Sessions,
  runs: Runs,
  tasks: Tasks,
  models: Models,
  tools: Tools,
  artifacts: Artifacts,
  approvals: Approvals,
  questions: Questions,
  environments: Environments,
  gateway: Gateway,
  events: Effect.map(OpenClawCore, ({ feeds }) => feeds.clientEvents),
}).pipe(Effect.tap((client) => Effect.map(OpenClawCore, (core) => cores.set(client.runs, core))));

/** A client on any transport and device store. This is the only place that opens the shared connection. */
export const layerClient = ({
  retention,
  isolation,
  maxWorkingRuns,
  ...options
}: OpenClawOptions): Layer.Layer<OpenClawServices, ConnectError, Transport | DeviceStore> =>
  Layer.effect(OpenClaw, makeClient).pipe(
    Layer.provideMerge(
      Layer.mergeAll(
        Agents.layer,
        Sessions.layer,
        Tasks.layer,
        Models.layer,
        Tools.layer,
        Artifacts.layer,
        Approvals.layer,
        Questions.layer,
        Environments.layer,
        Gateway.layer,
      ),
    ),
    Layer.provideMerge(Runs.layer),
    Layer.provideMerge(Layer.scoped(OpenClawCore, makeCore(options, retention, isolation, maxWorkingRuns))),
    // Effect shares a layer by its identity, which would make two clients in one program share their services.
    Layer.fresh,
  );
