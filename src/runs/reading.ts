// Reads what the Gateway and the companion keep of a run, and writes the run's notes. `record/` makes sense of it.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { PlacedTool } from "../companion/protocol.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import { steerOf } from "../domain/ids.js";
import type { RunRef } from "../domain/RunResult.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { callCompanion } from "../resources/companion.js";
import { type History, readHistory, readState } from "../resources/history.js";
import { runStartedBy } from "../resources/rows.js";
import { mayHoldWake, type TaskRow, tasksOf } from "../resources/tasks.js";
import type { SessionHost } from "../sessions/create.js";
import { attribute } from "./record/attribute.js";
import type { Snapshot } from "./record/decide.js";
import { companionKey, forCompanion, labelWith, notesOf, type RunNotes } from "./record/notes.js";
import { type SentTurn, sentTurn, splitTurns, type Turn } from "./record/turns.js";
import { classify, type Evidence, isOutcome } from "./record/verdict.js";

/** A session's rows from one message on. */
export const readSince = (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
  scope: AppScope,
): Effect.Effect<History, GatewayError> =>
  readHistory(connection, sessionKey, { scope, until: (row) => runStartedBy(row) === runId });

export const readTurn = (
  connection: ConnectionService,
  sessionKey: string,
  id: string,
  scope: AppScope,
): Effect.Effect<SentTurn, GatewayError> =>
  Effect.map(readSince(connection, { runId: id, sessionKey }, scope), (history) =>
    sentTurn(history, splitTurns(history), id),
  );

/** What the companion keeps of a session. */
export interface Kept {
  readonly tools: ReadonlyArray<PlacedTool>;
  readonly endings: Readonly<Record<string, string>>;
}

export const nothingKept: Kept = { tools: [], endings: {} };

export const readKept = (
  { connection, capabilities }: SessionHost,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<Kept, GatewayError> =>
  Effect.flatMap(capabilities(scope), ({ companion }) =>
    companion ? callCompanion(connection, "status", { sessionKey }, scope) : Effect.succeed(nothingKept),
  ).pipe(
    // The plugin has gone since, and a run can be read without it.
    Effect.catchIf(
      (error) => error._tag !== "ConnectionFailed" && !error.retryable,
      () => Effect.succeed(nothingKept),
    ),
  );

/**
 * Stores a note with the companion, or else in the session's label. Gives what then stands: the first ending wins.
 * A caller that knows the session's id and label passes them as `known`, which saves reading them.
 */
export const writeNotes = Effect.fnUntraced(function* (
  { connection, capabilities }: SessionHost,
  { runId, sessionKey }: RunRef,
  notes: RunNotes,
  scope: AppScope = "agent.run",
  known?: Pick<History, "info" | "sessionId">,
): Effect.fn.Return<RunNotes, GatewayError> {
  if ((yield* capabilities(scope)).companion) {
    const [key, text] = [companionKey(runId, notes), forCompanion(notes)];
    const { ending } = yield* callCompanion(
      connection,
      "record",
      { sessionKey, runId: key, ending: text },
      scope,
    );
    return ending === text ? notes : notesOf(runId, { [key]: ending }, undefined);
  }
  const { info, sessionId } = known ?? (yield* readState(connection, sessionKey, scope));
  const earlier = notesOf(runId, {}, info.autoLabel);
  if (earlier.ending) return earlier;
  const autoLabel = labelWith(info.autoLabel, runId, notes);
  if (autoLabel !== undefined && sessionId !== undefined)
    yield* connection.call(
      "sessions.patch",
      { key: sessionKey, expectedSessionId: sessionId, autoLabel },
      { scope },
    );
  return notes;
});

/** One reading of a session, which serves for all of its runs. */
export interface SessionReading {
  readonly history: History;
  readonly turns: ReadonlyArray<Turn>;
  readonly tasks: ReadonlyArray<TaskRow>;
  readonly kept: Kept;
  readonly now: number;
}

export const sessionReading = (
  history: History,
  kept: Kept,
  tasks: ReadonlyArray<TaskRow>,
): Effect.Effect<SessionReading> =>
  Effect.map(Clock.currentTimeMillis, (clock) => ({
    history,
    turns: splitTurns(history),
    tasks,
    kept,
    now: history.info.snapshotAt ?? clock,
  }));

/** What a client knows of the turn with this id, besides what is stored. A run's starter also knows its rules. */
export type TurnEvidence = Partial<Omit<Evidence, "turn">> &
  Pick<RunNotes, "rules"> & {
    readonly id: string;
    /** When this client sent the run, by its own clock, and with what time limit. */
    readonly timeLimit?: { readonly from: number; readonly ms: number } | undefined;
  };

const timingAt = (
  now: number,
  { timeLimit }: TurnEvidence,
): Pick<Evidence, "mayHaveTimedOut" | "pastTimeLimit"> | undefined =>
  timeLimit && {
    // The Gateway's clock may have started a little before ours.
    mayHaveTimedOut: now >= timeLimit.from + timeLimit.ms / 2 - 1000,
    pastTimeLimit: now >= timeLimit.from + timeLimit.ms,
  };

export const snapshotOf = (
  { history, turns, tasks, kept, now }: SessionReading,
  runId: string,
  heard: TurnEvidence,
): Snapshot => {
  const { rules = heard.rules, ending } = notesOf(runId, kept.endings, history.info.autoLabel);
  const known = { tasks, now, notes: { rules, ending } };
  const run = attribute(turns, runId, known);
  const stored = run.turns.flatMap(({ sentAs }) => (sentAs === undefined || steerOf(sentAs) ? [] : [sentAs]));
  // A repair that this client has just sent may have no row yet.
  const sent = sentTurn(history, turns, stored.includes(heard.id) ? (stored.at(-1) as string) : heard.id);
  const verdict = classify({
    wireId: sent.wireId ?? sent.id,
    ...(sent.id === heard.id && heard),
    turn: sent,
  });
  return { ...known, ...run, runId, sent, verdict };
};

/** Reads a run until the parts of the reading agree. `workKnown` counts the sub-agents and commands that it is known to have. */
export const readSnapshot = Effect.fnUntraced(function* (
  connection: ConnectionService,
  ref: RunRef,
  {
    scope,
    kept,
    heard,
    workKnown,
  }: {
    readonly scope: AppScope;
    readonly kept: Kept;
    readonly heard: TurnEvidence;
    readonly workKnown: number;
  },
): Effect.fn.Return<Snapshot, GatewayError> {
  // A reply's rows can be older than the session's state in it. An earlier report, or reading, vouches for the last row.
  let isVouchedFor = heard.wait !== undefined && isOutcome(heard.wait);
  const { uptimeMs } = connection.hello().snapshot;
  for (let count = workKnown; ; isVouchedFor = true) {
    // In this order: a task stays open until the turn that it causes has begun.
    const tasks = count > 0 ? yield* tasksOf(connection, ref.sessionKey, scope) : [];
    const holdsWakes = yield* mayHoldWake(connection, ref.sessionKey, tasks, scope);
    const reading = yield* sessionReading(yield* readSince(connection, ref, scope), kept, tasks);
    // A reading takes a minute if a reply is lost, so the time limit is judged after it.
    const timing = timingAt(yield* Clock.currentTimeMillis, heard);
    const snapshot = { ...snapshotOf(reading, ref.runId, { ...heard, ...timing, uptimeMs }), holdsWakes };
    const { verdict, work, sent, notes } = snapshot;
    const isGoing = verdict === "running" || verdict === "queued" || verdict === "crashed";
    if (notes.ending || (work.length <= count && (isGoing || isVouchedFor || sent.next))) return snapshot;
    count = Math.max(count, work.length);
  }
});
