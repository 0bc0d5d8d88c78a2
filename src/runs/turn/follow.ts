import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type { GatewayError } from "../../domain/errors.js";
import { abortTurn } from "../live/stops.js";
import type { Watch } from "../live/Watch.js";
import { type Ending, restarted } from "../record/verdict.js";
import { askForOutcome, type Background, canAskForOutcome, reconcile, type Sighting } from "./reconcile.js";

const longPollMs = 300_000;
const firstPauseMs = 100;
const longestPauseMs = { running: 2_000, crashed: 2_000, queued: 10_000 };
/** How long a restarted Gateway gets to resume a turn, so that the successor can be stopped. */
const successorPatienceMs = 60_000;
/** The Gateway attaches a reply's files after the run's last frame, at about a second each. */
const filesPatienceMs = 300_000;
/** A message that the Gateway takes for a command starts no run, and may send no frame. */
const startPatienceMs = 5_000;

export interface TurnEnd extends Omit<Sighting, "verdict"> {
  /** `absent` when the Gateway has no trace of the turn. */
  readonly ending: Ending | "absent" | "forgotten";
}

/** A turn that runs, with no sign of ending. Its frames or the Gateway's report will say when that changes. */
const isSteady = ({ run, signs: { lifecycle, wait } }: Watch): boolean =>
  !run.stop.cause && !lifecycle && (wait === undefined || wait.status === "timeout") && wait?.endedAt == null;

/** Returns when the Gateway reports the turn's outcome, or after `ms`. */
const reportWithin = (watch: Watch, ms: number): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const hasReport = (): boolean => watch.signs.wait?.endedAt != null;
    if (hasReport() || !canAskForOutcome(watch)) return yield* Effect.sleep(ms);
    yield* askForOutcome(watch, ms);
    // For a turn that waits in a queue, the Gateway may answer at once.
    if (!hasReport() && watch.signs.wait?.status !== "timeout") yield* Effect.sleep(firstPauseMs);
  });

/** Returns when the frames call for a look. The Gateway gets a moment to report an ending, which says more. */
const signOfChange = (watch: Watch): Effect.Effect<void> =>
  Effect.raceFirst(
    watch.alarm.await,
    Effect.andThen(
      Effect.raceFirst(watch.ending.await, watch.run.stop.asked),
      Effect.sleep(canAskForOutcome(watch) ? 3_000 : 250),
    ),
  );

/** An abort that overtook its run is not remembered. */
const abortAgain = ({ run }: Watch): Effect.Effect<void> =>
  Effect.forEach(
    new Set([run.turns.id, run.turns.wireId]),
    (id) => Effect.ignore(abortTurn(run.site.connection, run.subject.sessionKey, id)),
    { discard: true },
  );

/** Follows a turn to its end. Frames give events early; only the transcript, read at the end and after each gap, is trusted. */
export const followTurn = (watch: Watch, background: Background): Effect.Effect<TurnEnd, GatewayError> =>
  Effect.gen(function* () {
    let state: "running" | "queued" | "crashed" = "running";
    let pauseMs = firstPauseMs;
    let startPauseMs = startPatienceMs;
    let crashedAt: number | undefined;
    let endedAt: number | undefined;

    const nextPause = (): number => {
      if (state === "running" && isSteady(watch)) {
        if (watch.signs.began || watch.run.joined) return longPollMs;
        startPauseMs *= 2;
        return Math.min(startPauseMs / 2, longPollMs);
      }
      const ms = pauseMs;
      pauseMs = Math.min(ms * 2, longestPauseMs[state]);
      return ms;
    };
    const untilWorthALook = Effect.suspend(() => {
      if (watch.behind) return Effect.void;
      const pause = state === "running" ? reportWithin(watch, nextPause()) : Effect.sleep(nextPause());
      return Effect.raceFirst(signOfChange(watch), pause);
    });

    while (true) {
      yield* untilWorthALook;
      if (watch.failure) return yield* watch.failure;
      const now = yield* Clock.currentTimeMillis;
      endedAt = watch.signs.lifecycle && (endedAt ?? now);
      const seen = yield* reconcile(watch, {
        ...background,
        filesMayCome: now - (endedAt ?? now) < filesPatienceMs,
      });
      if (seen === undefined) continue;
      if (typeof seen.verdict === "object" || seen.verdict === "absent" || seen.verdict === "forgotten")
        return { ...seen, ending: seen.verdict };

      state = seen.verdict;
      watch.run.story.tell("run.created", {}, { recovered: watch.run.joined });
      yield* Deferred.succeed(watch.run.underWay, undefined);
      if (state === "crashed") {
        crashedAt ??= now;
        if (now - crashedAt > successorPatienceMs) return { ...seen, ending: restarted };
      } else {
        crashedAt = undefined;
        if (watch.run.stop.cause) yield* abortAgain(watch);
      }
    }
  });
