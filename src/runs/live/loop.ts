// The one loop of a live run: it reads the Gateway, decides, and acts.

import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { GatewayError, OutcomeUnknown, SessionBusy } from "../../domain/errors.js";
import { isOwnRunId } from "../../domain/ids.js";
import { stripMarks } from "../../domain/marks.js";
import { textOf } from "../../resources/rows.js";
import { wakeNow } from "../../resources/tasks.js";
import type { ActiveRun } from "../ActiveRun.js";
import { readAnswer, repairPrompt } from "../output/repair.js";
import { decide, type NextStep, type Snapshot, type Standpoint } from "../record/decide.js";
import type { RunNotes } from "../record/notes.js";
import { cancelled, type Ending, failed, notStarted, timedOut } from "../record/verdict.js";
import type { Plan } from "../start/params.js";
import { encodePrompt } from "../start/prompt.js";
import { type Sending, sendTurn } from "../start/send.js";
import { askForReport, look, type Sighting, subscribeToTools } from "./look.js";
import { abortTurn, stopBackgroundWork } from "./Stop.js";
import type { Watch } from "./Watch.js";

const longPollMs = 300_000;
const firstPauseMs = 100;
/** The Gateway attaches a reply's files after the turn's last frame, at about a second each. */
const filesPatienceMs = 300_000;
/** A message that the Gateway takes for a command starts no turn, and may send no frame. */
const startPatienceMs = 5_000;
const defaultOutputRetries = 2;

export interface LoopEnd extends Sighting {
  readonly ending: Ending | "absent" | "forgotten";
  /** This client followed the run until it ended. */
  readonly wasLive?: true;
  /** This client sent its prompt. */
  readonly isStarter?: boolean;
}

/** Returns when it is worth looking again at a turn that is going. `unchangedMs` is how long it has looked the same. */
const whileRunning = (
  watch: Watch,
  pauseMs: number,
  unchangedMs: number,
): Effect.Effect<void, GatewayError> => {
  const { run } = watch;
  const canAsk = run.scope === "agent.run";
  const hasReport = (): boolean => watch.signs.wait?.endedAt != null;
  // With no sign of an ending, the turn's frames or the Gateway's report will say when that changes.
  const isSteady = ({ lifecycle, wait } = watch.signs): boolean =>
    !run.stop.cause && !lifecycle && !hasReport() && (wait?.status ?? "timeout") === "timeout";
  const awaitsStart = !watch.signs.began && !run.joined;
  const steadyMs = awaitsStart ? Math.min(startPatienceMs + unchangedMs, longPollMs) : longPollMs;
  const ms = isSteady() ? steadyMs : pauseMs;
  const report =
    hasReport() || !canAsk
      ? Effect.sleep(ms)
      : // For a turn that waits in a queue, the Gateway may answer at once.
        Effect.andThen(askForReport(watch, ms), () =>
          hasReport() || watch.signs.wait?.status === "timeout" ? Effect.void : Effect.sleep(firstPauseMs),
        );
  // After the last frame, the Gateway gets a moment to report the ending, which says more.
  const lastFrame = Effect.andThen(
    Effect.raceFirst(watch.ending.await, run.stop.asked),
    Effect.sleep(canAsk ? 3_000 : 250),
  );
  // A turn that has begun in the meantime needs no look to say so.
  return Effect.andThen(Effect.raceFirst(lastFrame, report), () =>
    awaitsStart && watch.signs.began && isSteady() ? whileRunning(watch, pauseMs, unchangedMs) : Effect.void,
  );
};

/** The Gateway took the message and has no trace of it: it answered by itself, or it went down first. */
const vanished = ({ signs: { notice } }: Watch): Ending =>
  notice
    ? notStarted(textOf(notice))
    : failed("not_started", "The Gateway accepted the run but never began it. It may have restarted.", true);

/** The parts of a reading whose change starts each wait anew. */
const fingerprintOf = ({ sent: { history }, tasks, verdict }: Snapshot, { steering }: ActiveRun): string =>
  JSON.stringify([
    typeof verdict === "string" && verdict,
    history.rows.at(-1)?.__openclaw?.id,
    history.inFlightRunId,
    history.pending?.total,
    tasks.map(({ status, deliveryStatus }) => [status, deliveryStatus]),
    steering.unread,
    steering.isSending,
  ]);

/** What is wrong with the last answer by the run's output schema, once the Gateway has stopped writing. */
const misfitOf = (
  run: ActiveRun,
  { stored }: Sighting,
  isStarter: boolean,
): Effect.Effect<Standpoint["misfit"]> => {
  const { output, outputRetries = defaultOutputRetries } = run.handlers.current ?? {};
  if (output === undefined || stored === undefined) return Effect.succeed(undefined);
  const answer = run.narrator.wordingOf([...stored].at(-1) ?? "") ?? { text: "" };
  // A client that did not hear the answer cannot judge it by a masked copy, and leaves the run as it is.
  if (answer.masked && !isStarter) return Effect.succeed(undefined);
  return Effect.match(readAnswer(output, { ...answer, text: stripMarks(answer.text) }), {
    onFailure: (errors) => ({ errors, retries: outputRetries }),
    onSuccess: () => undefined,
  });
};

const sendRepair = Effect.fnUntraced(function* (
  watch: Watch,
  { turnId, errors }: Extract<NextStep, { action: "repair" }>,
  { sent }: Snapshot,
  settings: Pick<Sending, "attachments" | "thinking" | "timeoutMs">,
): Effect.fn.Return<boolean, GatewayError | OutcomeUnknown | SessionBusy> {
  const { site, subject, meter, binding } = watch.run;
  // A restart since the last turn has lost the binding.
  if (binding && !(yield* binding.renew)) return false;
  const { permissionMode = null, activeLeafEntryId = null } = sent.history.info;
  const message = yield* encodePrompt(site.connection, subject.agentId, repairPrompt(errors));
  const guards = {
    expectedPermissionMode: binding?.gated ? null : permissionMode,
    expectedLeafEntryId: activeLeafEntryId,
  } as Partial<Sending>;
  watch.beginTurn(turnId);
  meter.announce();
  return (yield* sendTurn(watch, { ...settings, ...guards, message }, {})) !== "stopped";
});

/** Follows a run to its end. `sent` is absent if somebody else sent its prompt, and `plan` if this client only found it. */
export const followRun = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan | undefined,
  sent: { readonly at: number; readonly rules: RunNotes["rules"] } | undefined,
): Effect.fn.Return<LoopEnd, GatewayError | OutcomeUnknown | SessionBusy, Scope.Scope> {
  const { run } = watch;
  const { site, story, stop, steering } = run;
  const isStarter = sent !== undefined;
  const timeoutMs = sent && plan?.timeoutMs;
  const began = yield* Clock.currentTimeMillis;
  const followed = new Set<string>();
  /** For each command whose wake was asked for, how many other turns had begun by then. */
  const startsAtWake = new Map<string, number>();
  let settled: { readonly id: string; readonly verdict: Ending } | undefined;
  let last = { fingerprint: "", since: began, verdict: "running" as Snapshot["verdict"], stopAsked: false };
  let lastFrameAt: number | undefined;
  let quietSince: number | undefined;
  let [swept, stoppedContinuation, pauseMs, looksAtOnce] = [false, false, firstPauseMs, false];

  const followChild = yield* run.children.follower(() => watch.alarm.unsafeOpen());
  story.listen(({ type, data }) => {
    const work = type === "tool.call.completed" && story.work.get(data.toolCallId);
    if (!work) return;
    if (story.work.size === 1) site.inBackground(subscribeToTools(watch));
    followChild(work);
    watch.alarm.unsafeOpen();
  });
  story.work.forEach(followChild);
  // The frames of a quick start can come with the reply to the send, before anything listens.
  if (story.work.size > 0) {
    site.inBackground(subscribeToTools(watch));
    watch.alarm.unsafeOpen();
  }

  while (true) {
    if (!watch.behind && !looksAtOnce) {
      const unchangedMs = (yield* Clock.currentTimeMillis) - last.since;
      const pause =
        last.verdict === "running"
          ? whileRunning(watch, pauseMs, unchangedMs)
          : Effect.raceFirst(Effect.sleep(pauseMs), last.stopAsked ? Effect.never : stop.asked);
      yield* Effect.raceFirst(watch.alarm.await, pause);
      pauseMs = Math.min(pauseMs * 2, last.verdict === "queued" ? 10_000 : 2_000);
    }
    if (watch.failure) return yield* watch.failure;

    const now = yield* Clock.currentTimeMillis;
    lastFrameAt = watch.signs.lifecycle && (lastFrameAt ?? now);
    const timing = {
      isStarter,
      rules: sent?.rules,
      timeLimit: sent && plan && { from: sent.at, ms: plan.timeoutMs },
      awaitsFiles: now - (lastFrameAt ?? now) < filesPatienceMs,
    };
    const wakes = new Map([...startsAtWake].map(([id, starts]) => [id, watch.otherStarts > starts]));
    const seen = yield* look(
      watch,
      timing,
      settled?.id === run.turns.id ? settled.verdict : undefined,
      followed,
    );
    looksAtOnce = seen === undefined;
    if (seen === undefined) continue;
    const { snapshot } = seen;
    const { verdict, successor } = snapshot;
    if (typeof verdict === "object") settled = { id: run.turns.id, verdict };
    if (verdict === "queued" && plan?.ifBusy === "fail" && isStarter && !story.started) stop.ask("busy");
    const misfit = yield* misfitOf(run, seen, isStarter);

    const fingerprint = fingerprintOf(snapshot, run);
    if (fingerprint !== last.fingerprint) [pauseMs, quietSince] = [firstPauseMs, undefined];
    last = {
      fingerprint,
      since: fingerprint === last.fingerprint ? last.since : now,
      verdict,
      stopAsked: stop.cause !== undefined,
    };
    const decision = decide(snapshot, {
      isStarter,
      quietMs: now - (quietSince ?? now),
      // Any client stops the turn in which a restarted Gateway carries a run of the SDK's on by itself.
      mayStop:
        run.isInCharge ||
        (run.scope === "agent.run" && successor !== undefined && isOwnRunId(snapshot.runId)),
      stopAsked: last.stopAsked,
      swept: swept || (story.tools.size === 0 && successor === undefined),
      stoppedContinuation,
      unchangedMs: now - last.since,
      childrenRead: run.children.read,
      unreadSteers: steering.unread,
      isSendingSteer: steering.isSending,
      wakes,
      misfit,
    });

    const end = (ending: LoopEnd["ending"]): LoopEnd => {
      steering.close();
      return { ...seen, ending, isStarter, wasLive: true };
    };
    if (decision.action === "finish") {
      const wasTaken = decision.ending === "absent" && (isStarter || story.created);
      return end(wasTaken ? vanished(watch) : decision.ending);
    }
    story.tell("run.created", {}, { recovered: !isStarter });
    yield* Deferred.succeed(run.underWay, undefined);
    quietSince = decision.action === "wait" && decision.quiet ? (quietSince ?? now) : undefined;
    if (quietSince !== undefined) run.halted.unsafeOpen();
    if (decision.action === "abort") {
      steering.close();
      for (const id of decision.ids) yield* Effect.ignore(abortTurn(site.connection, run.ref.sessionKey, id));
      if (decision.sweep) yield* stopBackgroundWork(site.connection, run.ref);
      stoppedContinuation ||= followed.has(decision.ids.at(-1) ?? "");
      swept ||= decision.sweep;
      looksAtOnce = decision.sweep;
    }
    if (decision.action === "wake") {
      for (const id of decision.commands) startsAtWake.set(id, watch.otherStarts);
      yield* Effect.ignore(wakeNow(site.connection, run.ref.sessionKey));
    }
    if (decision.action === "repair") {
      const leftMs = timeoutMs && timeoutMs - (now - began);
      if (leftMs !== undefined && leftMs <= 0) return end(timedOut);
      const settings = {
        attachments: (run.outgoing ?? plan)?.copies,
        thinking: plan?.thinking,
        timeoutMs: leftMs,
      };
      if (!(yield* sendRepair(watch, decision, snapshot, settings))) return end(cancelled);
      last = { ...last, verdict: "running" };
    }
  }
});
