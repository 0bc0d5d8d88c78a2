import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { protocolVersion } from "../companion/protocol.js";
import { endUserOf, isOwnRunId, newSessionName, runIdFor } from "../domain/ids.js";
import { decodeInput, invalid, Name } from "../domain/input.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import { callCompanion } from "../resources/companion.js";
import { isBusy, readHistory, readState } from "../resources/history.js";
import { runStartedBy } from "../resources/rows.js";
import { findSession } from "../resources/sessions.js";
import { hasOpenTask } from "../resources/tasks.js";
import { writeNotes } from "../runs/reading.js";
import { busySession, type SessionHost } from "../sessions/create.js";
import { type CutError, cutSession, noMessage } from "../sessions/cut.js";

const scope = "session.write";
const decodeOptions = decodeInput(Schema.Struct({ before: Name }), "options");

/** A run frees its session a moment after it ends. */
const whileFreeing = {
  schedule: Schedule.exponential("25 millis"),
  times: 6,
  while: ({ _tag }: CutError): boolean => _tag === "SessionBusy",
};

/**
 * Keeps every client's runs out of a session until the scope closes, by taking the place of a run with the companion.
 * Gives the effect that takes it, which also tells whether it is still held.
 */
const reserve = Effect.fnUntraced(function* ({ connection, capabilities }: SessionHost, sessionKey: string) {
  if (!(yield* capabilities(scope)).companion) return Effect.void;
  const holder = { sessionKey, runId: runIdFor(undefined), worker: newSessionName() };
  const endUser = endUserOf(sessionKey) !== undefined;
  const params = {
    ...holder,
    protocol: protocolVersion,
    gate: false,
    confine: endUser,
    endUser,
    askAbout: [],
  };
  yield* Effect.addFinalizer(() =>
    callCompanion(connection, "release", { ...holder, ended: true }, scope).pipe(
      Effect.interruptible,
      Effect.timeout("5 seconds"),
      Effect.ignore,
    ),
  );
  return Effect.flatMap(callCompanion(connection, "bind", params, scope), ({ bound }) =>
    bound ? Effect.void : busySession(sessionKey),
  );
});

/** Takes a session back to just before one of the user's messages. */
export const rewindSession = Effect.fnUntraced(function* (
  host: SessionHost,
  sessionKey: string,
  options: { readonly before: string },
) {
  const { connection, archiver } = host;
  const { before } = yield* decodeOptions(options);
  const { key, archived } = yield* findSession(connection, sessionKey, scope);
  yield* Effect.addFinalizer(() => archiver.later(key));
  if (!(yield* archiver.wake(key)) && archived)
    return yield* invalid("sessionKey", `the session ${key} is archived; restore it first`);
  const hold = yield* reserve(host, key);
  const isTarget = (row: HistoryRow): boolean =>
    row.__openclaw?.id === before || runStartedBy(row) === before;

  const { rows, info, sessionId } = yield* hold.pipe(
    Effect.andThen(readHistory(connection, key, { scope, until: isTarget })),
    Effect.filterOrFail(
      (history) => !isBusy(history),
      () => busySession(key),
    ),
    Effect.retry(whileFreeing),
  );
  const target = rows.find(isTarget);
  const entryId = target?.__openclaw?.id;
  if (entryId === undefined) return yield* noMessage(before);
  if (target?.role !== "user") return yield* invalid("before", "expected the id of a user's message");
  // Its result would wake the agent in a conversation that never started it.
  if (yield* hasOpenTask(connection, key, scope)) return yield* busySession(key);

  const runIds = rows.flatMap((row) => runStartedBy(row) ?? []).filter(isOwnRunId);
  const lastCheck = Effect.gen(function* () {
    // Once their rows are gone, only these notes keep the runs' keys from running again.
    for (const runId of runIds) yield* writeNotes(host, { runId, sessionKey: key }, { rewound: true }, scope);
    yield* hold;
    const now = yield* readState(connection, key, scope);
    if (isBusy(now) || now.sessionId !== sessionId || now.info.activeLeafEntryId !== info.activeLeafEntryId)
      return yield* busySession(key);
  });
  return yield* cutSession(connection, { key, info, entryId }, lastCheck);
}, Effect.scoped);
