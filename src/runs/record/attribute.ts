// The one place that says which of a session's turns, sub-agents and commands belong to a run.
import { isOwnRunId } from "../../domain/ids.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { blocksOf, storedAt, textOf } from "../../resources/rows.js";
import type { TaskRow } from "../../resources/tasks.js";
import { commandSeenToEnd, type LeftGoing, leftGoing, taskOf } from "../story/leftGoing.js";
import { type RunNotes, shortId } from "./notes.js";
import { isRecovery, runIdOf, type Turn } from "./turns.js";

const defaultCommandWaitMs = 300_000;
/** Nothing says whether a command that has ended will wake the agent. When it does, it takes up to 5 seconds. */
export const wakeMs = 8_000;
/** A turn's first row is stored only when its first model call has ended, which can take this long. */
const firstCallMs = 300_000;

/** A sub-agent or a long command. */
export type Work = LeftGoing & {
  readonly startedAt: number;
  /** When the run stops waiting for it. A run waits for a sub-agent without a limit. */
  readonly deadline: number;
  /** Absent once the Gateway has forgotten it, and where the Gateway does not list such work. */
  readonly task: TaskRow | undefined;
  readonly endedAt: number | undefined;
};

export interface StoredRun {
  /** Its prompt's turn, and then its repairs, late steers and continuations, in order. */
  readonly turns: ReadonlyArray<Turn>;
  readonly work: ReadonlyArray<Work>;
  /** The first turn that another message began after the run's prompt. */
  readonly nextPrompt: Turn | undefined;
  /** The turn in which a restarted Gateway carries the run on by itself. */
  readonly successor: Turn | undefined;
}

export interface Known {
  readonly tasks: ReadonlyArray<TaskRow>;
  readonly notes: RunNotes;
  /** By the Gateway's clock. */
  readonly now: number;
}

export const millis = (time: number | string): number => +new Date(time);

/**
 * The name under which a run's note lists a continuation. It is made from a row's id, because the turn's own id may be
 * masked.
 */
export const keyOf = ({ rows, notice }: Turn): string => shortId((rows[0] ?? notice)?.__openclaw?.id ?? "");

export const namesChild = ({ wireId }: Turn, { runId }: Work): boolean => wireId?.includes(runId) === true;

/** A stored result lacks its call's arguments, so the two are paired by the call's id. */
const workIn = (rows: ReadonlyArray<HistoryRow>, { tasks, notes }: Known): ReadonlyArray<Work> => {
  const calls = new Map(rows.flatMap(blocksOf).map((block) => [block.id, block]));
  const results = rows.flatMap((row) =>
    [row, ...blocksOf(row)].flatMap((result) => {
      const call =
        result.toolCallId === undefined || result.isError ? undefined : calls.get(result.toolCallId);
      return call ? { row, call: [call.name ?? "", call.arguments, textOf(result)] as const } : [];
    }),
  );
  const seenToEnd = new Set(results.map(({ call }) => commandSeenToEnd(...call)));
  return results.flatMap(({ row, call }) => {
    const left = leftGoing(...call);
    if (!left) return [];
    const [task, startedAt] = [taskOf(left, tasks), storedAt(row)];
    const waitMs = left.kind === "exec" ? (notes.rules?.waitForCommands ?? defaultCommandWaitMs) : Infinity;
    const endedAt = task?.endedAt === undefined ? undefined : millis(task.endedAt);
    const awaited = left.awaited && !seenToEnd.has(left.runId);
    return { ...left, awaited, task, startedAt, endedAt, deadline: startedAt + waitMs };
  });
};

/** Whether a piece of work can be the cause of a turn that the Gateway began at this time. */
const mayHaveCaused = ({ kind, awaited, task, endedAt, deadline }: Work, beganAt: number): boolean => {
  if (!awaited) return false;
  if (task === undefined) return beganAt <= deadline + wakeMs;
  if (endedAt === undefined || endedAt > Math.min(beganAt, deadline)) return false;
  return kind === "subagent" || (task.status !== "cancelled" && beganAt <= deadline + firstCallMs);
};

/** Whether the run's work caused a turn that no message began. Only a sub-agent's announcement says so itself. */
const isContinuation = (turn: Turn, { turns, work, nextPrompt }: StoredRun, now: number): boolean => {
  if (work.some((one) => one.kind === "subagent" && namesChild(turn, one))) return true;
  const isAnnouncement = turn.wireId?.startsWith("announce:") === true;
  if (isAnnouncement && !turn.wireId?.includes("…")) return false;
  const [first] = turn.rows;
  return work.some((one) => {
    if (!mayHaveCaused(one, first ? storedAt(first) : now)) return false;
    if (one.kind === "exec") return !isAnnouncement && nextPrompt === undefined;
    // An announcement that had to wait for the session runs under a random id.
    const isAnnounced = turns.some((earlier) => namesChild(earlier, one));
    return !isAnnounced && !first?.__openclaw?.turnBoundary && (!nextPrompt || one.task !== undefined);
  });
};

/** Picks a run's part out of its session's turns. Once the run's ending is noted, the note lists its continuations. */
export const attribute = (session: ReadonlyArray<Turn>, runId: string, known: Known): StoredRun => {
  const listed = known.notes.ending && (known.notes.ending.continuations ?? []);
  const [turns, work]: [Array<Turn>, Array<Work>] = [[], []];
  let nextPrompt: Turn | undefined;
  let successor: Turn | undefined;
  const isOwn = (turn: Turn): boolean => {
    const id = turn.sentAs ?? turn.wireId;
    if (id === undefined || turn.prompt || isOwnRunId(runIdOf(id))) return runIdOf(id ?? "") === runId;
    return (
      listed?.includes(keyOf(turn)) ?? isContinuation(turn, { turns, work, nextPrompt, successor }, known.now)
    );
  };

  const from = session.findLastIndex(({ sentAs }) => sentAs === runId);
  for (const turn of from < 0 ? [] : session.slice(from)) {
    if (turns.length === 0 || isOwn(turn)) {
      turns.push(turn);
      work.push(...workIn(turn.rows, known));
    } else if (isRecovery(turn) && nextPrompt === undefined) {
      successor = turn;
      break;
    } else if (turn.prompt) nextPrompt ??= turn;
  }
  return { turns, work, nextPrompt, successor };
};

/**
 * Whether a run started a task. A tool that was broken off has stored no result that names its task, so a task that
 * began while the run had the session counts too.
 */
export const ownsTask = ({ turns: [first], work, nextPrompt }: StoredRun, task: TaskRow): boolean => {
  const createdAt = millis(task.createdAt ?? 0);
  const isAfter = (turn: Turn | undefined): boolean =>
    turn?.prompt !== undefined && createdAt >= storedAt(turn.prompt);
  return work.some((one) => one.task?.id === task.id) || (isAfter(first) && !isAfter(nextPrompt));
};
