import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { OpenClawCore } from "../Core.js";
import type { HistoryOptions, HistoryPage } from "../domain/Conversation.js";
import type {
  GatewayError,
  JournalUnavailable,
  NotFound,
  SessionBusy,
  StartError,
  Unsupported,
} from "../domain/errors.js";
import { sessionKeyOf } from "../domain/ids.js";
import { decodeInput, invalid, Name } from "../domain/input.js";
import type { Message } from "../domain/RunResult.js";
import type { Compaction, SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import { noSession, orNoAgent } from "../gateway/notFound.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import { readAgent } from "../resources/agents.js";
import { describeSession, listSessions } from "../resources/sessions.js";
import { createSession, type SessionParams } from "../sessions/create.js";
import type { ForkOptions } from "../sessions/fork.js";
import type { CompactOptions, Run, Session, StopError } from "./handles.js";
import type { RunInput } from "./RunParams.js";
import { Runs } from "./Runs.js";
import { sessionCalls, sessionHandle } from "./Session.js";

/** Which sessions to list. */
export interface SessionFilter {
  readonly agentId?: string | undefined;
  /** Part of a key or label. */
  readonly search?: string | undefined;
  /** `true` for the archived ones alone. By default they are left out. */
  readonly archived?: boolean | "all" | undefined;
}

/** Exactly one of `key`, `sessionId` and `label`. */
export interface SessionQuery {
  readonly key?: string | undefined;
  readonly sessionId?: string | undefined;
  readonly label?: string | undefined;
  /** Looks only among this agent's sessions. */
  readonly agentId?: string | undefined;
}

/** Conversations with agents. Reading needs `session.read`, and changing `session.write`. */
export interface SessionsService {
  /** The most recently changed first. */
  list(filter?: SessionFilter): Effect.Effect<ReadonlyArray<Session>, GatewayError | NotFound>;
  /** A new session is `guarded` unless told otherwise. */
  create(params?: SessionParams): Effect.Effect<Session, GatewayError | NotFound | Unsupported>;
  /** Finds a session. A string is its key. */
  resolve(query: string | SessionQuery): Effect.Effect<Session, GatewayError | NotFound>;
  /** Starts a run in a session that exists, as `runs.create` does. Needs `agent.run`. */
  send<A = undefined, T extends AnyAppTool = never>(
    key: string,
    input: RunInput<A, T>,
  ): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler | ServicesOf<T>>;
  /** All of them, oldest first. */
  messages(key: string): Effect.Effect<ReadonlyArray<Message>, GatewayError | NotFound>;
  /** A page of what the user and the agent said and did, newest first. */
  history(key: string, options?: HistoryOptions): Effect.Effect<HistoryPage, GatewayError | NotFound>;
  /** Copies a session into a new one. */
  fork(key: string, options?: ForkOptions): Effect.Effect<Session, StopError | SessionBusy | Unsupported>;
  /** Drops a user's message and all after it. `before` is the id of that message, or of its run. */
  rewind(
    key: string,
    options: { readonly before: string },
  ): Effect.Effect<void, StopError | SessionBusy | Unsupported>;
  /** Shortens what the model is given. Needs `admin` too. */
  compact(key: string, options?: CompactOptions): Effect.Effect<Compaction, StopError | SessionBusy>;
  /** Stops its active and queued runs, and tells whether one was going on. */
  abort(key: string): Effect.Effect<{ readonly aborted: boolean }, StopError>;
  /** Stops its runs and puts it away. Its messages stay readable. */
  archive(key: string): Effect.Effect<void, StopError>;
  /** Brings it back from the archive, with its worktree if it had one. */
  restore(key: string): Effect.Effect<void, GatewayError | NotFound>;
  /**
   * Stops its runs and removes it, with its runs in the durable journal. `erased` says that the companion has also removed
   * the archives and uploads that the Gateway would keep.
   */
  delete(key: string): Effect.Effect<{ readonly erased: boolean }, StopError | JournalUnavailable>;
}

const name = Schema.optional(Name);
const decodeFilter = decodeInput(
  Schema.Struct({
    agentId: name,
    search: Schema.optional(Schema.Trim),
    archived: Schema.optional(Schema.Literal(true, false, "all")),
  }),
  "filter",
);
const decodeQuery = decodeInput(
  Schema.Struct({ key: name, sessionId: name, label: name, agentId: name }),
  "query",
);

const make = Effect.gen(function* () {
  const core = yield* OpenClawCore;
  const { connection, engine } = core;
  const runs = yield* Runs;
  const handle = (summary: SessionSummary) => sessionHandle(core, runs, summary);
  const session = (key: string) => sessionCalls(core, runs, key);

  const resolve = (query: string | SessionQuery) =>
    Effect.gen(function* () {
      const { agentId, ...names } = yield* decodeQuery(typeof query === "string" ? { key: query } : query);
      const [wanted, ...others] = Object.values(present(names));
      if (wanted === undefined || others.length > 0) {
        return yield* invalid("query", "give exactly one of key, sessionId and label");
      }
      if (names.key !== undefined)
        return yield* describeSession(connection, names.key, "session.read", agentId);
      const found = yield* connection
        .call("sessions.resolve", present({ ...names, agentId, allowMissing: true }))
        .pipe(orNoAgent(agentId ?? ""));
      return yield* found.ok ? describeSession(connection, found.key) : noSession(wanted);
    });

  return Sessions.of({
    list: (filter = {}) =>
      Effect.gen(function* () {
        const { agentId, ...rest } = yield* decodeFilter(filter);
        const agent =
          agentId === undefined ? undefined : yield* readAgent(connection, agentId, "session.read");
        return (yield* listSessions(connection, present({ ...rest, agentId: agent?.id }))).map(handle);
      }),
    create: (params = {}) => Effect.map(createSession(engine.site, params, core.isolation), handle),
    resolve: (query) =>
      Effect.map(resolve(query), (found) => {
        const spelt = (typeof query === "string" ? query : query.key)?.trim().replace(/^agent:[^:]+:/i, "");
        return sessionHandle(core, runs, found, spelt && sessionKeyOf(found.agentId as string, spelt));
      }),
    send: (key, input) => session(key).send(input),
    messages: (key) => session(key).messages(),
    history: (key, options) => session(key).history(options),
    fork: (key, options) => session(key).fork(options),
    rewind: (key, options) => session(key).rewind(options),
    compact: (key, options) => session(key).compact(options),
    abort: (key) => session(key).abort(),
    archive: (key) => session(key).archive(),
    restore: (key) => session(key).restore(),
    delete: (key) => session(key).delete(),
  });
});

/**
 * The `sessions` namespace.
 *
 * @example
 * import { Sessions } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Sessions, (sessions) => sessions.create({ label: "Notes" }));
 */
export class Sessions extends Context.Tag("@openclaw/sdk/Sessions")<Sessions, SessionsService>() {
  static readonly layer: Layer.Layer<Sessions, never, OpenClawCore | Runs> = Layer.effect(Sessions, make);
}
