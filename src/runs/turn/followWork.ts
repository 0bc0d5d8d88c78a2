import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { withoutAdditions } from "../../domain/additions.js";
import type { GatewayError } from "../../domain/errors.js";
import { isOwnRunId, runIdOfTurn, steerOf } from "../../domain/ids.js";
import { endings } from "../../gateway/phrases.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { isRecovery, readTurn, type StoredTurn } from "../../resources/history.js";
import { runStartedBy, storedAt, textOf } from "../../resources/rows.js";
import { isOpenTask } from "../../resources/tasks.js";
import type { ActiveRun } from "../ActiveRun.js";
import { abortTurn, stopBackgroundWork } from "../live/stops.js";
import type { Watch } from "../live/Watch.js";
import { byRows, cancelled, completed, type Ending, failed, restarted, yields } from "../record/verdict.js";
import type { TurnRows } from "../story/Narrator.js";
import type { TurnEnd } from "./follow.js";
import { reportedReply, resubscribe } from "./reconcile.js";
import { namesChild, type Sequel, sequelsOf } from "./sequels.js";
import { type OwnTask, readOwnTasks } from "./tasks.js";

export const defaultCommandWaitMs = 300_000;
/** Nothing says whether a command that has ended will wake the agent. When it does, it takes up to 5 seconds. */
const wakeMs = 8_000;
/** How long to wait for what should be there: a sent steer, its answer, an ended child's transcript, a turn that no task announces. */
const patienceMs = { steer: 5_000, answer: 10_000, child: 10_000, announcement: 30_000 };

/** A turn, with all the work that it caused. */
export interface WorkEnd extends TurnEnd {
  readonly sequels: ReadonlyArray<TurnRows>;
}

const millis = (time: number | string | undefined): number => +new Date(time ?? 0);

const steerRows = ({ subject }: ActiveRun, { history }: StoredTurn): ReadonlyArray<HistoryRow> =>
  history.rows.filter((row) => steerOf(runStartedBy(row))?.runId === subject.runId);

/** Whether the transcript has a steer that no turn has taken in. */
const hasUnmarkedSteer = (run: ActiveRun, turn: StoredTurn): boolean =>
  steerRows(run, turn).some((row) => !row.__openclaw?.steerTargetRunId);

const queuedSteers = ({ subject }: ActiveRun, { history }: StoredTurn): ReadonlyArray<string> =>
  history.pending?.items.flatMap(({ runId, state }) =>
    runId && state === "queued" && steerOf(runId)?.runId === subject.runId ? [runId] : [],
  ) ?? [];

/** Tells the steers that the transcript has. The Gateway is done with those that a turn has taken in. */
const noteSteers = (run: ActiveRun, turn: StoredTurn, recovered: boolean): void => {
  for (const row of steerRows(run, turn)) {
    const id = runStartedBy(row) as string;
    if (!steerOf(id)?.isNote)
      run.story.tell("run.steered", { id, input: withoutAdditions(run.clean(textOf(row))) }, { recovered });
    if (row.__openclaw?.steerTargetRunId) run.steers.settle(id);
  }
};

const endingOf = (
  turn: StoredTurn,
  sequels: ReadonlyArray<Sequel>,
  tasks: ReadonlyArray<OwnTask>,
): Ending => {
  const last = sequels.findLast(({ rows, notice }) => rows.length > 0 || notice);
  const wasCancelled = ({ work, row }: OwnTask): boolean =>
    work.kind === "subagent" &&
    row?.status === "cancelled" &&
    millis(row.endedAt) >= storedAt((last ?? turn).rows.at(-1) ?? { role: "" });
  const cutOff = tasks.filter(wasCancelled);
  if (cutOff.length > 0)
    return cutOff.some(({ row }) => endings.taskCrashed.test(row?.error ?? "")) ? restarted : cancelled;
  const unheard = tasks.find(
    ({ work, row }) =>
      row?.deliveryStatus === "failed" && !sequels.some(({ id }) => id?.includes(work.runId)),
  );
  if (unheard)
    return failed(
      "model_error",
      `The agent could not go on after a sub-agent. ${unheard.row?.error ?? ""}`.trim(),
    );
  if (yields((last ?? turn).rows))
    return failed("cut_short", "The agent waited for its sub-agents, and the Gateway did not let it go on.");
  const ending = last ? byRows(last) : completed;
  // With nothing to add, the agent keeps silent, and its earlier answer stands.
  return ending.error?.code === "empty_reply" ? completed : ending;
};

/** Follows the sub-agents, long commands and steers of a turn that has ended, and the turns that they cause. */
export const followWork = Effect.fnUntraced(function* (
  watch: Watch,
  end: TurnEnd,
  own: TurnRows,
  commandWaitMs: number,
): Effect.fn.Return<WorkEnd, GatewayError> {
  const { run } = watch;
  const {
    site: { connection },
    story,
    subject: { runId, sessionKey },
    steers,
  } = run;
  const { ending, turn: first } = end;
  noteSteers(run, first, end.recovered);
  const hasLateSteer = queuedSteers(run, first).length > 0 || hasUnmarkedSteer(run, first);
  if (
    typeof ending !== "object" ||
    ending.successor ||
    (story.work.size === 0 && steers.isEmpty && !hasLateSteer && !yields(first.rows))
  )
    return { ...end, sequels: [] };

  const turnId = runStartedBy(first.prompt ?? { role: "" }) ?? run.turns.id;
  const childIds = (): Array<string> =>
    [...story.work.values()].flatMap((work) => (work.kind === "subagent" ? [work.runId] : []));
  const mayStop = run.scope === "agent.run" && run.handlers.current !== undefined;
  let broken: Ending | undefined = ending.status === "completed" ? undefined : ending;
  const isGivenUp = (): boolean => run.stop.cause !== undefined || broken !== undefined;
  let othersSpoke = false;
  let awaitsWake = false;
  let isAnnouncing = false;
  const isOwn = (wireId: string, isWake: boolean): boolean =>
    namesChild(wireId, { childIds: childIds() }) ||
    steerOf(wireId)?.runId === runId ||
    (!othersSpoke && isWake && awaitsWake);
  watch.adopt(
    (event) =>
      isOwn(event.runId, event.isHeartbeat === true) ||
      (isAnnouncing &&
        !event.isHeartbeat &&
        !event.runId.startsWith("announce:") &&
        !isOwnRunId(runIdOfTurn(event.runId)) &&
        event.runId !== watch.lastSent),
  );
  // Only this subscription brings the tool events of a turn that this socket did not start.
  if (story.work.size > 0) yield* connection.call("sessions.subscribe", {}, { scope: run.scope });

  const firstSeen = new Map<string, number>();
  let stopped = false;
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 2, 2_000)) {
    yield* watch.alarm.close;
    if (watch.failure) return yield* watch.failure;
    const { gaps, behind } = watch;
    const standing = behind ? yield* resubscribe(watch) : undefined;
    if (isGivenUp() && !stopped && (mayStop || run.stop.cause)) {
      stopped = true;
      steers.close();
      for (const id of new Set([...steers.sent, ...queuedSteers(run, first)]))
        yield* Effect.ignore(abortTurn(connection, sessionKey, id));
      yield* stopBackgroundWork(connection, run.ref);
    }
    const [sentBefore, following] = [steers.waiting ? [] : [...steers.sent], run.turns.wireId];
    // In this order: a task is open until the turn that it causes has begun.
    const tasks = yield* readOwnTasks(run);
    const turn = yield* readTurn(connection, sessionKey, turnId, run.scope);
    if (watch.gaps > gaps || following !== run.turns.wireId) continue;
    const clock = yield* Clock.currentTimeMillis;
    const hasWaited = (what: string, ms: number): boolean => {
      if (!firstSeen.has(what)) firstSeen.set(what, clock);
      return clock - (firstSeen.get(what) as number) >= ms;
    };
    const { info, inFlightRunId } = turn.history;
    const now = info.snapshotAt ?? clock;
    const commands = tasks.flatMap(({ work, row }) =>
      work.kind === "exec" && work.awaited && row ? [row] : [],
    );
    const turnEndedAt = storedAt(first.rows.at(-1) ?? { role: "" });
    const wakeBy = ({ createdAt, endedAt }: (typeof commands)[number]): number =>
      endedAt !== undefined && millis(endedAt) <= millis(createdAt) + commandWaitMs
        ? Math.max(millis(endedAt), turnEndedAt) + wakeMs
        : millis(createdAt) + commandWaitMs;
    // A wake's first row is stored only when its first model call has ended.
    const wakesUntil = Math.max(
      0,
      ...commands
        .filter((row) => row.endedAt !== undefined && wakeBy(row) > millis(row.endedAt))
        .map((row) => wakeBy(row) + defaultCommandWaitMs),
    );
    const { sequels, next } = sequelsOf(turn, { runId, childIds: childIds(), wakesUntil });
    othersSpoke = next !== undefined;
    const hasWoken = (row: (typeof commands)[number]): boolean =>
      row.endedAt !== undefined &&
      sequels.some(
        ({ rows: [head] }) => head?.__openclaw?.turnBoundary && storedAt(head) >= millis(row.endedAt),
      );
    awaitsWake =
      !isGivenUp() &&
      commands.some((row) => row.status !== "cancelled" && now < wakeBy(row) && !hasWoken(row));
    isAnnouncing = tasks.some(({ row }) => row?.endedAt !== undefined && isOpenTask(row));
    const othersRun =
      next &&
      turn.history.rows.some(
        (row) => runStartedBy(row) === inFlightRunId && steerOf(inFlightRunId)?.runId !== runId,
      );
    // A steer that came too late for the turn runs after it, under a random id.
    const answersSteer = !next && hasUnmarkedSteer(run, turn);
    const isAtWork =
      info.hasActiveRun === true &&
      (inFlightRunId === undefined
        ? !othersSpoke
        : inFlightRunId === following ||
          isOwn(inFlightRunId, false) ||
          (!othersRun && !isOwnRunId(inFlightRunId) && (isAnnouncing || awaitsWake || answersSteer)));
    if (isAtWork && inFlightRunId && inFlightRunId !== following && inFlightRunId !== turnId) {
      // Its start was missed.
      watch.beginTurn(inFlightRunId);
      run.markSent();
      watch.gap();
      continue;
    }

    noteSteers(run, turn, behind);
    const told: Array<TurnRows> = sequels.map(({ id, rows }) => ({
      rows,
      reported: id === following && !isAtWork ? reportedReply(watch) : undefined,
    }));
    let stored: ReadonlySet<string> = end.stored;
    if (behind || !isAtWork) {
      const begun =
        isAtWork && inFlightRunId === following && !sequels.some(({ id }) => (id ?? following) === following)
          ? [{ rows: [] }]
          : [];
      if (standing) run.requests.tellEndings(standing, { recovered: true });
      stored = run.narrator.retell([...run.turns.ended, own, ...told, ...begun], { recovered: behind });
      if (standing) run.requests.tellOpen(standing, following, { recovered: true });
      watch.mend(gaps);
    }
    for (const row of sequels.flatMap(({ rows }) => rows)) run.meter.add(row);
    if (isAtWork && stopped && inFlightRunId)
      yield* Effect.ignore(abortTurn(connection, sessionKey, inFlightRunId));

    // The Gateway would repeat a turn that failed for many minutes, and calls one that was stopped from elsewhere pending.
    const latest = isAtWork
      ? undefined
      : sequels.find(
          ({ rows, notice }) => notice || rows.at(-1)?.stopReason === "error" || rows.at(-1)?.openclawAbort,
        );
    if (latest && !isGivenUp()) {
      broken = byRows(latest);
      continue;
    }
    const queued = queuedSteers(run, turn);
    const heard = new Set(steerRows(run, turn).map(runStartedBy));
    for (const id of sentBefore)
      if (
        !isAtWork &&
        !queued.includes(id) &&
        (stopped || heard.has(id) || hasWaited(id, patienceMs.steer))
      ) {
        if (!stopped && !heard.has(id) && steers.sent.has(id) && !steerOf(id)?.isNote)
          run.warn("The Gateway dropped a steer before the agent had read it.");
        steers.settle(id);
      }
    const othersAtWork = info.hasActiveRun === true && !isAtWork;
    const awaitsChild = ({ work, row }: OwnTask): boolean => {
      if (work.kind !== "subagent") return false;
      // Only a cancelled sub-agent that the Gateway has yet to announce can still cause a turn that must be stopped.
      const mayCause = stopped && row?.status === "cancelled" && following === turnId;
      if (
        row &&
        isOpenTask(row) &&
        (!isGivenUp() ||
          row.endedAt === undefined ||
          (mayCause && (othersAtWork || !hasWaited(`stop ${work.runId}`, patienceMs.announcement))))
      )
        return true;
      const result = run.children.results.get(work.runId);
      if (result === undefined && !row && stopped)
        run.site.inBackground(abortTurn(connection, work.ref.sessionKey, work.runId));
      if (result === undefined)
        return !hasWaited(work.runId, row || stopped ? patienceMs.child : Number.POSITIVE_INFINITY);
      return (
        !row &&
        !isGivenUp() &&
        !sequels.some(({ id }) => id?.includes(work.runId)) &&
        now - millis(result.endedAt ?? now) < patienceMs.announcement &&
        !hasWaited(`after ${work.runId}`, patienceMs.announcement)
      );
    };
    const lastSequel = sequels.at(-1);
    const awaitsAnswer =
      answersSteer &&
      !stopped &&
      lastSequel?.rows.length === 0 &&
      !lastSequel.notice &&
      !hasWaited(`answer ${sequels.length}`, patienceMs.answer);
    const goesOn =
      isAtWork ||
      awaitsAnswer ||
      awaitsWake ||
      queued.length > 0 ||
      !steers.isEmpty ||
      tasks.length < story.work.size ||
      tasks.some(awaitsChild);
    // The Gateway may take half a minute to begin the turn that a cancelled sub-agent causes, which is then aborted.
    if (
      stopped &&
      !isAtWork &&
      !tasks.some(({ row }) => row?.status === "running" && row.kind === "subagent")
    )
      run.halted.unsafeOpen();
    const successor = isRecovery(next) ? runStartedBy(next as HistoryRow) : undefined;
    if (!goesOn || successor) {
      watch.adopt(undefined);
      const last = sequels.at(-1)?.rows.at(-1);
      const wasCutOff =
        (following !== first.rows[0]?.__openclaw?.runId && following !== turnId) ||
        yields(first.rows) ||
        tasks.some(
          ({ work, row }) =>
            (work.kind === "subagent" || work.awaited) &&
            (!row || row.status === "cancelled" || isOpenTask(row)),
        );
      const outcome = successor
        ? { ...restarted, successor }
        : (broken ?? (run.stop.cause && wasCutOff ? cancelled : endingOf(first, sequels, tasks)));
      return {
        ...end,
        turn: { ...turn, next },
        stored,
        sequels: told,
        ending: { ...outcome, startedAt: ending.startedAt, endedAt: last ? storedAt(last) : ending.endedAt },
      };
    }
    const woken = yield* Effect.timeoutOption(
      stopped ? watch.alarm.await : Effect.raceFirst(watch.alarm.await, run.stop.asked),
      pauseMs,
    );
    if (woken._tag === "Some") pauseMs = 50;
  }
});
