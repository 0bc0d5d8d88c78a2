import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import { storedAt } from "../events/rows.js";
import type { AgentWaitResult, HistoryRow } from "../protocol/generated/types.js";
import { readTurn, type StoredTurn } from "./history.js";
import { abortTurn, despiteLostReplies } from "./stops.js";
import { classify, type Ending, restarted, type Verdict } from "./verdict.js";
import type { Watch } from "./Watch.js";

const longPollMs = 300_000;
/** How long the Gateway gets to report an ending after its last frame. */
const settleMs = 3_000;
/** How long a restarted Gateway gets to resume a turn, so that the successor can be stopped. */
const successorPatienceMs = 60_000;

export interface TurnEnd {
  /** `absent` when the Gateway has no trace of the turn. */
  readonly ending: Ending | "absent";
  readonly turn: StoredTurn;
  /** The ids of the run's stored messages. */
  readonly stored: ReadonlySet<string>;
}

export interface Following {
  /** The rows of the run's earlier turns. */
  readonly earlier: ReadonlyArray<ReadonlyArray<HistoryRow>>;
  /** The time, by this client's clock, before which the turn cannot have timed out. */
  readonly noTimeoutBefore: number;
  /** Called each time that the turn is found to be still going. */
  readonly onGoing: () => void;
}

/** Follows a turn to its end. Frames give events early; only the transcript, read at the end and after each gap, is trusted. */
export const followTurn = (watch: Watch, following: Following): Effect.Effect<TurnEnd, GatewayError> =>
  Effect.gen(function* () {
    const { run, turn: signs } = watch;
    const { connection } = run.site;
    const { subject, story, scope } = run;
    let wait: AgentWaitResult | undefined;

    // The Gateway wants the write scope even for this.
    const canWait = scope === "agent.run";
    const ask = (timeoutMs: number): Effect.Effect<void, GatewayError> =>
      connection
        .call(
          "agent.wait",
          { runId: signs.wireId, timeoutMs },
          { scope, longPoll: true, timeoutMs: timeoutMs + 60_000 },
        )
        .pipe(
          despiteLostReplies,
          Effect.andThen((reply) => {
            wait = reply;
          }),
        );

    /** Tool events go only to the socket that started a run. Any other gets them with the Gateway-wide subscription. */
    const resubscribe = Effect.all(
      [watch.subscribe, despiteLostReplies(connection.call("sessions.subscribe", {}, { scope }))],
      { concurrency: 2 },
    ).pipe(
      Effect.tap(() => (canWait ? ask(0) : Effect.void)),
      Effect.flatMap(([{ approvalReplay }]) =>
        despiteLostReplies(watch.requests.read(approvalReplay?.approvals ?? [])),
      ),
    );

    const look = Effect.gen(function* () {
      yield* watch.alarm.close;
      const { gaps, behind } = watch;
      // What was reported before the read vouches for the rows being complete; what comes during it does not.
      const standing = behind ? yield* resubscribe : undefined;
      const { lifecycle } = signs;
      const turn = yield* despiteLostReplies(readTurn(connection, subject.sessionKey, signs.id, scope));
      if (watch.gaps > gaps) return undefined;
      subject.sessionId ??= turn.history.sessionId;

      const unknownId =
        turn.prompt && !turn.next && (turn.history.inFlightRunId ?? (signs.displaced && signs.lastOther));
      const wireId = turn.rows.find((row) => row.__openclaw?.runId)?.__openclaw?.runId ?? unknownId;
      if (wireId && wireId !== signs.wireId && !signs.began) {
        Object.assign(signs, { wireId, displaced: false, lifecycle: undefined });
        wait = undefined;
        watch.gap();
        return undefined;
      }

      const mayHaveTimedOut = (yield* Clock.currentTimeMillis) >= following.noTimeoutBefore;
      const verdict: Verdict = classify({
        turnId: signs.id,
        wireId: signs.wireId,
        turn,
        lifecycle,
        wait,
        mayHaveTimedOut,
      });
      const origin = { recovered: behind };
      if (verdict === "queued") {
        signs.displaced = true;
        story.tell("run.queued", { waitingFor: "session" }, origin);
      } else if (turn.prompt && (turn.rows.length > 0 || turn.history.info.status !== "queued")) {
        if (behind || turn.rows.length > 0)
          story.tell("run.started", { startedAt: storedAt(turn.prompt) }, origin);
      }
      // While frames flow, they are ahead of the rows, and retelling has nothing to add until the end.
      if (!behind && (verdict === "running" || verdict === "queued"))
        return { verdict, turn, stored: new Set<string>() };
      if (standing) watch.requests.tellEndings(standing, origin);
      const stored = run.narrator.retell([...following.earlier, turn.rows], origin);
      if (standing && verdict === "running") watch.requests.tellOpen(standing, signs.wireId, origin);
      for (const observer of run.observers) turn.rows.forEach((row) => void observer.row?.(row));
      watch.mend(gaps);
      run.endedUnheard = behind;
      return { verdict, turn, stored };
    });

    let verdict: Verdict = "running";
    let crashedSince: number | undefined;
    for (let pauseMs = 100; ; ) {
      if (!watch.behind) {
        // Without an outcome to wait for, the Gateway answers at once, so the pause has to be ours.
        const polling =
          verdict !== "running" || run.stopCause || signs.lifecycle || (wait && wait.status !== "timeout");
        const pause = Effect.sleep(polling ? pauseMs : longPollMs);
        const reported = canWait && verdict === "running" ? ask(polling ? pauseMs : longPollMs) : Effect.void;
        const outcome = Effect.suspend(() => (wait?.endedAt != null || !polling ? Effect.void : pause));
        yield* Effect.raceFirst(
          Effect.raceFirst(
            watch.alarm.await,
            Effect.andThen(watch.ending.await, Effect.sleep(canWait ? settleMs : 250)),
          ),
          canWait && verdict === "running" && wait?.endedAt == null
            ? Effect.andThen(reported, outcome)
            : pause,
        );
        if (polling) pauseMs = Math.min(pauseMs * 2, verdict === "queued" ? 10_000 : 2_000);
      }
      if (watch.failure) return yield* watch.failure;
      const seen = yield* look;
      if (seen === undefined) continue;
      verdict = seen.verdict;
      if (typeof verdict === "object" || verdict === "absent") return { ...seen, ending: verdict };
      following.onGoing();
      const now = yield* Clock.currentTimeMillis;
      crashedSince = verdict === "crashed" ? (crashedSince ?? now) : undefined;
      if (now - (crashedSince ?? now) > successorPatienceMs) return { ...seen, ending: restarted };
      // An abort that overtook its run is not remembered.
      if (run.stopCause && verdict !== "crashed") {
        const ids = new Set([signs.id, signs.wireId]);
        yield* Effect.forEach(ids, (id) => Effect.ignore(abortTurn(connection, subject.sessionKey, id)));
      }
    }
  });
