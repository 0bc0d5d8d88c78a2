import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type { Core } from "../Core.js";
import type { AppScope } from "../domain/AppScope.js";
import { agentOf, sessionKeyOf } from "../domain/ids.js";
import { decodeInput } from "../domain/input.js";
import type { SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import { setArchived } from "../resources/archive.js";
import { readHistory } from "../resources/history.js";
import { isPartialAnswer, runStartedBy, toMessage } from "../resources/rows.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { describeSession, findSession } from "../resources/sessions.js";
import { orBusy } from "../sessions/create.js";
import { eraseRemains, removeSession } from "../sessions/erase.js";
import { forkSession } from "../sessions/fork.js";
import { readConversation } from "./conversation.js";
import type { RunsService, Session, SessionCalls } from "./handles.js";
import { withParams } from "./RunParams.js";
import { rewindSession } from "./rewind.js";

const decodeCompact = decodeInput(
  Schema.Struct({ maxLines: Schema.optional(Schema.Int.pipe(Schema.positive())) }),
  "options",
);

const isRepair = (row: HistoryRow): boolean => /^run-[0-9a-f]{32}-r\d+$/.test(runStartedBy(row) ?? "");

const scope = "session.write";
/** A model writes the summary. */
const compactMillis = 10 * 60_000;

/** Each call looks the session up first, because the Gateway takes most of them for any key at all. */
export const sessionCalls = (core: Core, runs: RunsService, sessionKey: string): SessionCalls => {
  const { connection, engine } = core;
  const { archiver } = engine.site;
  const find = (scope: AppScope) => findSession(connection, sessionKey, scope);

  /** The session's agent, with its name as the caller spelt it. */
  const forSend = Effect.map(find("agent.run"), ({ key }) =>
    sessionKeyOf(agentOf(key) as string, sessionKey.trim().replace(/^agent:[^:]+:/i, "")),
  );
  const archive = Effect.gen(function* () {
    const { key, sessionId, archived } = yield* find(scope);
    yield* engine.registry.stopSession(key);
    if (!archived) yield* setArchived(connection, { key, sessionId }, true, { scope });
  });

  return {
    send: (input) => Effect.flatMap(forSend, (key) => runs.create(withParams(input, { sessionKey: key }))),
    run: (input) => Effect.flatMap(forSend, (key) => runs.run(withParams(input, { sessionKey: key }))),
    messages: () =>
      find("session.read").pipe(
        Effect.flatMap(({ key }) => readHistory(connection, key, { scope: "session.read" })),
        Effect.map(({ rows }) =>
          rows.flatMap((row) =>
            isRepair(row) || (row.stopReason === "error" && !isPartialAnswer(row))
              ? []
              : (toMessage(row) ?? []),
          ),
        ),
      ),
    history: (options = {}) =>
      Effect.flatMap(find("session.read"), ({ key }) => readConversation(core, key, options)),
    fork: (options = {}) =>
      Effect.map(forkSession(engine.site, sessionKey, options, core.isolation), (copy) =>
        sessionHandle(core, runs, copy),
      ),
    rewind: (options) => Effect.asVoid(rewindSession(engine.site, sessionKey, options)),
    compact: (options = {}) =>
      Effect.gen(function* () {
        const { maxLines } = yield* decodeCompact(options);
        const { key } = yield* find(scope);
        yield* Effect.ensuring(archiver.wake(key), archiver.later(key));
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
        yield* engine.registry.stopSession(key);
        // Sent again after a drop, it could stop a run that started since.
        const { status } = yield* connection.callOnce(
          "sessions.abort",
          { key, clearQueued: true },
          { scope },
        );
        return { aborted: active || status === "aborted" };
      }),
    archive: () => archive,

    restore: () =>
      Effect.flatMap(find(scope), (row) =>
        row.archived
          ? Effect.andThen(setArchived(connection, row, false, { scope }), archiver.later(row.key))
          : Effect.void,
      ),
    delete: () =>
      Effect.gen(function* () {
        const found = yield* Effect.either(find(scope));
        if (Either.isLeft(found) && found.left._tag !== "NotFound") return yield* found.left;
        const key = yield* canonicalKey(connection, sessionKey);
        yield* engine.registry.stopSession(key);
        yield* removeSession(connection, key);
        for (const runId of engine.registry.forgetSession(key)) core.store.drop(runId);
        // This is done for a session that is already gone too, so that a call which failed halfway can be repeated.
        yield* Effect.flatMap(engine.durable, (journal) => journal?.erase(key) ?? Effect.void);
        const erased = yield* eraseRemains(connection, key);
        return yield* Either.map(found, () => ({ erased }));
      }),
  };
};

export const sessionHandle = (
  core: Core,
  runs: RunsService,
  summary: SessionSummary,
  /** The key as the caller wrote it, which a send may refuse. */
  spelt = summary.key,
): Session => ({ ...summary, ...sessionCalls(core, runs, spelt) });
