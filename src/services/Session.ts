import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { AppScope } from "../domain/AppScope.js";
import type {
  GatewayError,
  NotFound,
  OutcomeUnknown,
  RunError,
  SessionBusy,
  StartError,
} from "../domain/errors.js";
import { decodeInput } from "../domain/input.js";
import type { CompletedRun, Message } from "../domain/RunResult.js";
import type { Compaction, SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import { type RunInput, withParams } from "../environments/params.js";
import { toMessage } from "../events/rows.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { Engine } from "../runs/Engine.js";
import type { ApprovalHandler } from "../runs/handlers.js";
import { readHistory } from "../runs/history.js";
import { type ForkOptions, forkSession, orBusy } from "./newSession.js";
import type { Run } from "./Run.js";
import type { Runs } from "./Runs.js";
import { describeSession, findSession } from "./sessionRows.js";

export { describeSession };

/** How to compact a session. */
export interface CompactOptions {
  /** Keeps this many of the transcript's last lines, instead of having the model sum it up. */
  readonly maxLines?: number | undefined;
}

type StopError = GatewayError | NotFound | OutcomeUnknown;

/** What can be done to a session. Each call fails with `NotFound` once the session is gone. */
export interface SessionCalls {
  /** Starts a run in it, as `runs.create` does. Needs `agent.run`. */
  send<A = undefined>(input: RunInput<A>): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler>;
  /** Runs in it to a completed result, as `runs.run` does. Needs `agent.run`. */
  run<A = undefined>(
    input: RunInput<A>,
  ): Effect.Effect<CompletedRun<A>, StartError | RunError, ApprovalHandler>;
  /** All of them, oldest first. Needs `session.read`. */
  messages(): Effect.Effect<ReadonlyArray<Message>, GatewayError | NotFound>;
  /** Copies it into a new session. Needs `session.write`. */
  fork(options?: ForkOptions): Effect.Effect<Session, StopError | SessionBusy>;
  /** Shortens what the model is given. Needs `session.write` and `admin`. */
  compact(options?: CompactOptions): Effect.Effect<Compaction, StopError | SessionBusy>;
  /** Stops its active and queued runs, and tells whether one was going on. Needs `session.write`. */
  abort(): Effect.Effect<{ readonly aborted: boolean }, StopError>;
  /** Stops its runs and puts it away. Its messages stay readable. Needs `session.write`. */
  archive(): Effect.Effect<void, StopError>;
  /** Stops its runs and removes it, after which they cannot be looked up. Needs `session.write`. */
  delete(): Effect.Effect<void, StopError>;
}

/** A conversation with an agent. Its fields are as they stood when it was read. */
export interface Session extends SessionSummary, SessionCalls {}

const decodeCompact = decodeInput(
  Schema.Struct({ maxLines: Schema.optional(Schema.Int.pipe(Schema.positive())) }),
  "options",
);

const scope = "session.write";
/** A model writes the summary. */
const compactMillis = 10 * 60_000;

/** Each call looks the session up first, because the Gateway takes most of them for any key at all. */
export const sessionCalls = (
  connection: ConnectionService,
  engine: Engine["Type"],
  runs: Runs["Type"],
  sessionKey: string,
): SessionCalls => {
  const find = (scope: AppScope) => findSession(connection, sessionKey, scope);

  const archive = Effect.gen(function* () {
    const { key, sessionId, archived } = yield* find(scope);
    yield* engine.stopSession(key);
    const target = present({ key, expectedSessionId: sessionId });
    if (!archived) yield* connection.call("sessions.patch", { ...target, archived: true }, { scope });
    return target;
  });

  return {
    send: (input) =>
      Effect.flatMap(find("agent.run"), ({ key }) => runs.create(withParams(input, { sessionKey: key }))),
    run: (input) =>
      Effect.flatMap(find("agent.run"), ({ key }) => runs.run(withParams(input, { sessionKey: key }))),
    messages: () =>
      find("session.read").pipe(
        Effect.flatMap(({ key }) => readHistory(connection, key, { scope: "session.read" })),
        Effect.map(({ rows }) => rows.flatMap((row) => toMessage(row) ?? [])),
      ),
    fork: (options = {}) =>
      Effect.map(forkSession(connection, sessionKey, options), (copy) =>
        sessionHandle(connection, engine, runs, copy),
      ),
    compact: (options = {}) =>
      Effect.gen(function* () {
        const { maxLines } = yield* decodeCompact(options);
        const { key } = yield* find(scope);
        const { compacted, reason, kept, result } = yield* connection
          .callOnce("sessions.compact", present({ key, maxLines }), {
            scope: "admin",
            admin: true,
            timeoutMs: compactMillis,
          })
          .pipe(orBusy(key));
        const { summary, tokensBefore, tokensAfter } = result ?? {};
        return present({ compacted, reason, kept, summary, tokensBefore, tokensAfter });
      }),
    abort: () =>
      Effect.gen(function* () {
        const { key, active } = yield* describeSession(connection, sessionKey, scope);
        yield* engine.stopSession(key);
        // Sent again after a drop, it could stop a run that started since.
        const { status } = yield* connection.callOnce(
          "sessions.abort",
          { key, clearQueued: true },
          { scope },
        );
        return { aborted: active || status === "aborted" };
      }),
    archive: () => Effect.asVoid(archive),
    // Without admin, the Gateway deletes only what is archived.
    delete: () =>
      archive.pipe(
        Effect.flatMap((target) =>
          connection.call("sessions.delete", { ...target, archivedOnly: true }, { scope }),
        ),
        Effect.asVoid,
      ),
  };
};

export const sessionHandle = (
  connection: ConnectionService,
  engine: Engine["Type"],
  runs: Runs["Type"],
  summary: SessionSummary,
): Session => ({ ...summary, ...sessionCalls(connection, engine, runs, summary.key) });
