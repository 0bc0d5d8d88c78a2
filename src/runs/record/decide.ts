// The one place that says what to do next about a run. It has no I/O and no clock.
import { wording } from "../../companion/protocol.js";
import { isOwnRunId, steerOf, turnIdOf } from "../../domain/ids.js";
import { endings, unwrapError } from "../../gateway/phrases.js";
import { storedAt, textOf } from "../../resources/rows.js";
import { isOpenTask } from "../../resources/tasks.js";
import { type Known, namesChild, type StoredRun, type Work, wakeMs } from "./attribute.js";
import type { SentTurn, Turn } from "./turns.js";
import {
  byRows,
  cancelled,
  completed,
  type Ending,
  failed,
  restarted,
  type Verdict,
  yields,
} from "./verdict.js";

/** A run as one reading of the Gateway shows it. */
export interface Snapshot extends Known, StoredRun {
  readonly runId: string;
  /** The run's prompt, or its latest repair. */
  readonly sent: SentTurn;
  readonly verdict: Verdict;
  /** The turn that the end of a command causes may not come until it is asked for. */
  readonly holdsWakes?: boolean | undefined;
}

/** What the client that decides knows, and may do. */
export interface Standpoint {
  readonly isStarter: boolean;
  /** For how long it has seen the Gateway leave the run alone. A client that reads the run only once cannot say. */
  readonly quietMs?: number | undefined;
  /** It answers for the run, and so stops what a bad ending leaves going. */
  readonly mayStop: boolean;
  readonly stopAsked: boolean;
  /** It has stopped the run's sub-agents and commands, or there are none to stop. */
  readonly swept: boolean;
  /** It has aborted a turn that the run's work caused. */
  readonly stoppedContinuation: boolean;
  /** For how long each reading has shown the same. */
  readonly unchangedMs: number;
  /** The run ids of the sub-agents whose results it has, or whose sessions are gone. */
  readonly childrenRead: ReadonlySet<string>;
  /** The steers that it sent or saw waiting, and that have no row yet. */
  readonly unreadSteers: ReadonlyArray<string>;
  readonly isSendingSteer: boolean;
  /** The commands for which it has asked for a wake, and whether it has heard a turn begin since. */
  readonly wakes: ReadonlyMap<string, boolean>;
  /** Why the answer does not fit the output schema, if it has one, and how often it may be sent back. */
  readonly misfit?: { readonly errors: ReadonlyArray<string>; readonly retries: number } | undefined;
}

/** The standpoint of a client that reads a run once. Anything but `finish` tells it that the run has to be followed. */
export const onlooker = ({ successor }: Snapshot, childrenRead: ReadonlySet<string>): Standpoint => ({
  isStarter: false,
  mayStop: successor?.active === true,
  stopAsked: false,
  swept: false,
  stoppedContinuation: false,
  unchangedMs: 0,
  childrenRead,
  unreadSteers: [],
  isSendingSteer: false,
  wakes: new Map(),
});

export type NextStep =
  /** `quiet` says that the Gateway has stopped working on the run. */
  | { readonly action: "wait"; readonly quiet?: boolean }
  /** `sweep` also stops the run's sub-agents and commands. */
  | { readonly action: "abort"; readonly ids: ReadonlyArray<string>; readonly sweep: boolean }
  | { readonly action: "wake"; readonly commands: ReadonlyArray<string> }
  | { readonly action: "repair"; readonly turnId: string; readonly errors: ReadonlyArray<string> }
  | { readonly action: "finish"; readonly ending: Ending | "absent" | "forgotten" };

/** How long to wait for each thing that should come, but that nothing promises. */
const patienceMs = {
  /** A restarted Gateway resuming a turn, which must then be stopped. */
  successor: 60_000,
  steerRow: 5_000,
  steerAnswer: 10_000,
  childResult: 10_000,
  announcement: 30_000,
  startersNote: 5_000,
  /** A wake that was held back. The Gateway runs five a minute when it is asked to. */
  heldWake: 90_000,
};

const wait: NextStep = { action: "wait" };
const finish = (ending: Ending | "absent" | "forgotten"): NextStep => ({ action: "finish", ending });

/** The turns after the latest message that the run sent for itself. */
const turnsAfter = ({ turns, sent }: Snapshot): ReadonlyArray<Turn> =>
  turns.slice(turns.findIndex(({ sentAs }) => sentAs === sent.id) + 1);

const lastStoredAt = ({ turns }: Snapshot): number =>
  Math.max(
    0,
    ...turns.map(({ rows, notice, prompt }) => storedAt(rows.at(-1) ?? notice ?? prompt ?? { role: "" })),
  );

/** The run's steers that have no row, in one state: `queued`, or `interrupted` by a crash. */
export const pendingSteers = ({ runId, sent }: Snapshot, wanted: string): ReadonlyArray<string> =>
  sent.history.pending?.items.flatMap(({ runId: id, state }) =>
    id && state === wanted && steerOf(id)?.runId === runId ? [id] : [],
  ) ?? [];

/** The ending of a run that cannot complete any more. The Gateway would repeat a failed turn for many minutes. */
const breakdown = (snapshot: Snapshot, own: Ending): Ending | undefined => {
  const later = turnsAfter(snapshot);
  const lostSteer = pendingSteers(snapshot, "interrupted").some((id) => !steerOf(id)?.isNote);
  if (snapshot.successor) return own.resumed && later.length === 0 && !lostSteer ? own : restarted;
  // A Gateway that shuts down refuses to abort, so a turn that lost its app ends with the model's apology.
  const lostApp = snapshot.turns.some(({ rows }) =>
    rows.some((row) => row.isError && unwrapError(textOf(row)).startsWith(wording.restarting)),
  );
  if (lostApp) return restarted;
  if (own.status !== "completed") return own;
  if (lostSteer) return restarted;
  const broken = later.find(
    ({ active, notice, rows }) =>
      !active && (notice || rows.at(-1)?.stopReason === "error" || rows.at(-1)?.openclawAbort),
  );
  return broken && byRows(broken);
};

/** Whether the agent heard of the end of a piece of work in this turn. */
const answers = (turn: Turn, work: Work): boolean => {
  const namesItsCause = turn.wireId?.startsWith("announce:") && !turn.wireId.includes("…");
  if (namesItsCause) return namesChild(turn, work);
  return (
    !turn.prompt && turn.rows[0] !== undefined && storedAt(turn.rows[0]) >= (work.endedAt ?? work.startedAt)
  );
};

/** Since when the Gateway has been free to begin the turn that a piece of work causes. */
const quietSince = (snapshot: Snapshot, endedAt: number): number => Math.max(endedAt, lastStoredAt(snapshot));

/** Whether the run has to wait for a piece of work, or for the turn that it may still cause. */
const isAwaited = (work: Work, snapshot: Snapshot, client: Standpoint, givenUp: boolean): boolean => {
  const { task, endedAt, deadline } = work;
  const { now, turns, nextPrompt, sent, holdsWakes } = snapshot;
  const causedTurn = turns.some((turn) => answers(turn, work));
  const dueWithin = (ms: number): boolean =>
    !causedTurn && now < quietSince(snapshot, endedAt ?? work.startedAt) + ms;

  if (work.kind === "exec") {
    if (givenUp || !work.awaited || task === undefined || task.status === "cancelled") return false;
    if (endedAt === undefined || endedAt > deadline) return now < deadline;
    // A turn in which the agent keeps silent may leave no row.
    if (holdsWakes) return !client.wakes.get(work.runId) && dueWithin(patienceMs.heldWake);
    // A command that failed is sure to wake the agent, however late on a busy Gateway.
    return dueWithin(task.status === "failed" ? patienceMs.announcement : wakeMs);
  }
  if (task && endedAt === undefined && isOpenTask(task)) return true;
  if (!client.childrenRead.has(work.runId) && client.unchangedMs < patienceMs.childResult) return true;
  const saysIfReported = task?.deliveryStatus !== undefined;
  const patient = client.unchangedMs < patienceMs.announcement;
  if (!givenUp) return saysIfReported ? isOpenTask(task) : patient && dueWithin(patienceMs.announcement);
  // The Gateway announces a cancelled sub-agent too, up to half a minute later, and that turn must be stopped.
  const mayReport = saysIfReported ? isOpenTask(task) : nextPrompt !== undefined;
  const othersAtWork = sent.history.info.hasActiveRun === true;
  return (
    client.mayStop &&
    task?.status === "cancelled" &&
    mayReport &&
    !client.stoppedContinuation &&
    !causedTurn &&
    (patient || othersAtWork)
  );
};

/** How a run ended whose turns and work are all over, and of which no turn failed. */
const endingOfWork = (snapshot: Snapshot, stopAsked: boolean): Ending => {
  const { work, sent, turns } = snapshot;
  const later = turnsAfter(snapshot);
  const last = later.findLast(({ rows }) => rows.length > 0);
  const isHeardOf = (one: Work): boolean =>
    one.task?.status !== "cancelled" && turns.some((turn) => answers(turn, one));
  const hadMoreToDo =
    yields((last ?? sent).rows) ||
    later.some(({ rows }) => rows.at(-1)?.stopReason !== "stop") ||
    work.some((one) => one.awaited && !isHeardOf(one));
  if (stopAsked && hadMoreToDo) return cancelled;
  const children = work.filter(({ kind }) => kind === "subagent");
  const isUnreported = (child: Work): boolean => !turns.some((turn) => namesChild(turn, child));
  const stopped = children.filter(({ task }) => task?.status === "cancelled");
  const isLastEvent = ({ endedAt = 0 }: Work): boolean => endedAt >= lastStoredAt(snapshot);
  // The agent may have stopped a sub-agent itself and gone on. It knows of a crash only if it was told.
  const crashed = stopped.filter(({ task }) => endings.taskCrashed.test(task?.error ?? ""));
  if (crashed.some((child) => isLastEvent(child) || isUnreported(child))) return restarted;
  if (stopped.some(isLastEvent)) return cancelled;
  const unheard = children.find((child) => child.task?.deliveryStatus === "failed" && isUnreported(child));
  if (unheard)
    return failed(
      "model_error",
      `The agent could not go on after a sub-agent. ${unheard.task?.error ?? ""}`.trim(),
    );
  if (yields((last ?? sent).rows))
    return failed("cut_short", "The agent waited for its sub-agents, and the Gateway did not let it go on.");
  const ending = last ? byRows(last) : completed;
  // With nothing to add, the agent keeps silent, and its earlier answer stands.
  return ending.error?.code === "empty_reply" ? completed : ending;
};

/** What follows once the Gateway has done all that it will do for the run so far. */
const afterWork = (snapshot: Snapshot, client: Standpoint, ending: Ending): NextStep => {
  const { runId, notes, now, turns, work, nextPrompt, successor } = snapshot;
  // To the Gateway, a stop for a limit is a cancel and an answer of the wrong shape a success. Only the starter knows.
  // It may also be about to stop the run's commands, or have stopped a later turn before that turn stored a row.
  const hadWork = work.some(({ awaited, endedAt }) => awaited || endedAt === undefined);
  const mayBeStopped = ending.status === "cancelled" || ending.status === "timed_out" || hadWork;
  const starterMayDiffer = notes.rules !== undefined || (mayBeStopped && isOwnRunId(runId));
  const endedAt = Math.max(
    lastStoredAt(snapshot),
    +new Date(ending.endedAt ?? 0),
    ...work.map((one) => one.endedAt ?? (one.deadline <= now ? one.deadline : 0)),
  );
  const isFresh = (client.quietMs ?? now - endedAt) < patienceMs.startersNote;
  if (!client.isStarter && !client.stopAsked && starterMayDiffer && isFresh)
    return { action: "wait", quiet: true };

  if (ending.status !== "completed" || successor || client.misfit === undefined) return finish(ending);
  const { errors, retries } = client.misfit;
  const answersGiven = turns.filter(({ sentAs }) => sentAs && !steerOf(sentAs)).length;
  // Once somebody else has spoken in the session, a correction would be out of place.
  if (answersGiven <= retries && !nextPrompt)
    return { action: "repair", turnId: turnIdOf(runId, answersGiven), errors };
  const message = `The answer does not fit the output schema: ${errors.join("; ")}`;
  return finish({ ...ending, ...failed("output_invalid", message, true) });
};

export const decide = (snapshot: Snapshot, client: Standpoint): NextStep => {
  const { verdict, sent, turns, work, notes, successor } = snapshot;
  if (notes.ending)
    return finish(sent.prompt || notes.ending.status !== "completed" ? notes.ending : "forgotten");
  if (verdict === "crashed") return client.unchangedMs < patienceMs.successor ? wait : finish(restarted);
  // The Gateway forgets an abort that overtook its run, so each reading that finds the run going sends another.
  if (verdict === "running" || verdict === "queued")
    return client.stopAsked
      ? { action: "abort", ids: [...new Set([sent.id, sent.wireId ?? sent.id])], sweep: false }
      : wait;
  if (verdict === "forgotten") return finish(verdict);
  if (verdict === "absent") return finish(client.stopAsked ? cancelled : verdict);

  const broken = breakdown(snapshot, verdict);
  const givenUp = client.stopAsked || broken !== undefined;
  const queued = pendingSteers(snapshot, "queued");
  const active = turnsAfter(snapshot).filter((turn) => turn.active);
  if (givenUp && client.mayStop) {
    const going = [...active, ...(successor && !client.swept ? [successor] : [])];
    const inFlight = (turn: Turn): string =>
      (turn.active && sent.history.inFlightRunId) || (turn.sentAs ?? turn.wireId ?? "");
    // The steers come first, because one that still waits would start as a turn of its own.
    const ids = [...queued, ...going.map(inFlight)];
    if (ids.length > 0 || !client.swept) return { action: "abort", ids, sweep: !client.swept };
  }
  if (!successor) {
    const last = turns.at(-1);
    const isUnanswered = last !== undefined && steerOf(last.sentAs) && last.rows.length === 0 && !last.notice;
    const awaitsSteer =
      (client.unreadSteers.length > 0 && client.unchangedMs < patienceMs.steerRow) ||
      (isUnanswered &&
        Math.max(snapshot.now - lastStoredAt(snapshot), client.unchangedMs) < patienceMs.steerAnswer);
    if (active.length > 0 || queued.length > 0 || client.isSendingSteer || (awaitsSteer && !givenUp))
      return wait;
    const awaited = work.filter((one) => isAwaited(one, snapshot, client, givenUp));
    const commands = awaited
      .filter(
        (one) =>
          one.kind === "exec" && snapshot.now >= quietSince(snapshot, one.endedAt ?? snapshot.now) + wakeMs,
      )
      .flatMap(({ runId }) => (client.wakes.has(runId) ? [] : runId));
    if (snapshot.holdsWakes && client.mayStop && commands.length > 0) return { action: "wake", commands };
    if (awaited.length > 0)
      return { action: "wait", quiet: givenUp && awaited.every(({ task }) => task?.status !== "running") };
  }

  // A turn that broke off for no stated reason, after this client asked to stop it, was stopped.
  const ending =
    broken?.error?.code === "cut_short" && client.stopAsked
      ? cancelled
      : (broken ?? endingOfWork(snapshot, client.stopAsked));
  const endedAt = turnsAfter(snapshot).length === 0 ? verdict.endedAt : undefined;
  return afterWork(snapshot, client, {
    ...ending,
    startedAt: verdict.startedAt,
    endedAt: endedAt ?? (lastStoredAt(snapshot) || undefined),
  });
};

/** How a run ended, if one reading of its session is enough to say so. Its work would have to be looked up. */
export const endingIn = (snapshot: Snapshot): Ending | undefined => {
  if (!snapshot.notes.ending && snapshot.work.length > 0) return undefined;
  const step = decide(snapshot, onlooker(snapshot, new Set()));
  return step.action === "finish" && typeof step.ending === "object" ? step.ending : undefined;
};
