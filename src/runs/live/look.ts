// One look at a live run: it reads the Gateway, and tells what the frames did not.
import * as Effect from "effect/Effect";
import type { GatewayError } from "../../domain/errors.js";
import { steerOf } from "../../domain/ids.js";
import { storedAt } from "../../resources/rows.js";
import { nothingKept, readKept, readSnapshot, type TurnEvidence } from "../reading.js";
import type { Snapshot } from "../record/decide.js";
import { retell, rowsOf, steerIdOf, tellSteer, tellTasks } from "../record/replay.js";
import { isSameId, type Turn } from "../record/turns.js";
import type { Ending } from "../record/verdict.js";
import type { Standing } from "../story/Requests.js";
import type { Watch } from "./Watch.js";

/** Gives the Gateway up to `timeoutMs` to report the turn's outcome. It wants the write scope even for this. */
export const askForReport = (watch: Watch, timeoutMs: number): Effect.Effect<void, GatewayError> => {
  const { site, scope, turns } = watch.run;
  const { wireId } = turns;
  const call = site.connection.call(
    "agent.wait",
    { runId: wireId, timeoutMs },
    { scope, longPoll: true, timeoutMs: timeoutMs + 60_000 },
  );
  return Effect.map(call, (reply) => void (turns.wireId === wireId && watch.noteReport(reply)));
};

/** Tool events go only to the socket that started a turn. Any other needs this subscription, which has no end. */
export const subscribeToTools = ({ run: { site, scope } }: Watch): Effect.Effect<unknown, GatewayError> =>
  site.connection.call("sessions.subscribe", {}, { scope });

/** Renews the subscriptions after a gap, and reads what the transcript does not hold. */
const resubscribe = Effect.fnUntraced(function* (watch: Watch): Effect.fn.Return<Standing, GatewayError> {
  const { approvalReplay } = yield* Effect.zipLeft(watch.subscribe, subscribeToTools(watch), {
    concurrent: true,
  });
  if (watch.run.scope === "agent.run") yield* askForReport(watch, 0);
  return yield* watch.run.requests.read(approvalReplay?.approvals ?? []);
});

/** Moves to a repair that another process sent, or to the id under which a turn really runs. Says whether it did. */
const followSentTurn = (watch: Watch, { sent }: Snapshot): boolean => {
  const { turns } = watch.run;
  if (sent.id !== turns.id) {
    const wasHeard = watch.hasHeardStartOf(sent.id);
    watch.beginTurn(sent.id);
    if (!wasHeard) watch.gap();
    return true;
  }
  // A turn that had to wait, and then ended without a row, shows its id only in its frames.
  const wireId =
    sent.wireId ?? (watch.signs.displaced && sent.prompt && !sent.next ? watch.lastOther : undefined);
  if (watch.signs.began || wireId === undefined || isSameId(wireId, turns.wireId)) return false;
  watch.followUnder(wireId);
  return true;
};

/** Tells, in order, the turns after the one whose frames have been told so far. */
const followLaterTurns = (watch: Watch, { turns, sent }: Snapshot, followed: Set<string>): void => {
  const idOf = ({ active, wireId, sentAs }: Turn): string | undefined =>
    (active && !steerOf(sent.history.inFlightRunId) ? sent.history.inFlightRunId : undefined) ??
    wireId ??
    sentAs;
  const from = turns.findIndex(({ sentAs }) => sentAs === sent.id) + 1;
  for (const [at, turn] of turns.entries()) {
    const id = idOf(turn);
    if (at < from || id === undefined || [...followed].some((one) => isSameId(id, one))) continue;
    // A steer that has no answer yet is a turn of its own only if one was heard to start, or may have been missed.
    if (!turn.wireId && !watch.hasHeardStartOf(id) && !(turn.active && watch.behind)) continue;
    if (!watch.behind) {
      retell(watch.run, turns.slice(0, at), {});
      if (turn.prompt) tellSteer(watch.run, turn.prompt);
    }
    watch.continueUnder(id);
    followed.add(watch.run.turns.speaking);
  }
};

export interface Sighting {
  readonly snapshot: Snapshot;
  /** It was read after a gap. */
  readonly recovered: boolean;
  /** The ids of the run's stored messages, once the Gateway has stopped writing them. */
  readonly stored?: ReadonlySet<string>;
}

/**
 * Gives nothing if what it read is already out of date. `settled` is the verdict on the sent turn, once there has been
 * one: the Gateway's evidence for it fades as the session goes on. `followed` has the ids of the later turns told so far.
 */
export const look = Effect.fnUntraced(function* (
  watch: Watch,
  { isStarter, ...timing }: Omit<TurnEvidence, "id"> & { readonly isStarter: boolean },
  settled: Ending | undefined,
  followed: Set<string>,
): Effect.fn.Return<Sighting | undefined, GatewayError> {
  yield* watch.alarm.close;
  const { run, gaps, behind } = watch;
  const { site, ref, scope, story, turns, requests } = run;
  const standing = behind ? yield* resubscribe(watch) : undefined;
  const kept = isStarter ? nothingKept : yield* readKept(site, ref.sessionKey, scope);
  run.narrator.nameTools(kept.tools);
  // Taken before the read: only an ending that was reported by then proves that the rows are complete.
  const { lifecycle, wait, spoke, namedFiles } = watch.signs;
  const heard = {
    ...timing,
    id: turns.id,
    wireId: turns.wireId,
    lifecycle,
    wait,
    witnessed: spoke && isStarter,
    awaitsFiles: timing.awaitsFiles === true && namedFiles && !run.stop.cause,
  };
  const read = yield* readSnapshot(site.connection, ref, { scope, kept, heard, workKnown: story.work.size });
  if (watch.gaps > gaps) return undefined;
  story.identify(read.sent.history.sessionId);
  if (followSentTurn(watch, read)) return undefined;

  const snapshot = { ...read, verdict: settled ?? read.verdict };
  const { verdict, sent } = snapshot;
  const origin = { recovered: behind };
  if (verdict === "queued") {
    watch.noteDisplaced();
    story.tell("run.queued", { waitingFor: "session" }, origin);
  } else if (sent.prompt && (sent.rows.length > 0 || (behind && sent.history.info.status !== "queued"))) {
    story.tell("run.started", { startedAt: storedAt(sent.prompt) }, origin);
  }
  if (typeof verdict === "object") followLaterTurns(watch, snapshot, followed);
  if (watch.gaps > gaps) return undefined;
  run.steering.see(snapshot);
  for (const row of rowsOf(snapshot)) run.meter.add(row);

  // While frames flow, they are ahead of the rows, and retelling has nothing to add.
  const isFlowing =
    verdict === "running" ||
    verdict === "queued" ||
    snapshot.turns.some((turn) => turn.active && turn.sentAs !== sent.id);
  if (standing) requests.tellEndings(standing, origin);
  // A newer Gateway under load sends no frame for a steer's row.
  const missedSteer = snapshot.turns.some(({ rowsAndSteers }) =>
    rowsAndSteers.flatMap((row) => steerIdOf(row, ref.runId) ?? []).some((id) => !story.steers.has(id)),
  );
  const stored = behind || missedSteer || !isFlowing ? retell(run, snapshot.turns, origin) : undefined;
  if (standing && isFlowing) requests.tellOpen(standing, turns.speaking, origin);
  tellTasks(run, snapshot);
  watch.mend(gaps);
  return { snapshot, ...origin, ...(stored && !isFlowing && { stored }) };
});
