import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import type { TurnRows } from "../events/Narrator.js";
import { deliversFiles, storedAt } from "../events/rows.js";
import type { Heard } from "../events/wording.js";
import { readTurn, type StoredTurn } from "./history.js";
import type { Standing } from "./Requests.js";
import { despiteLostReplies } from "./stops.js";
import { classify, isOutcome, type Verdict } from "./verdict.js";
import type { Watch } from "./Watch.js";

/** What is known of a turn before its transcript is read. */
export interface Background {
  /** The rows of the run's earlier turns. */
  readonly earlier: ReadonlyArray<TurnRows>;
  /** The time, by this client's clock, before which the turn cannot have timed out. */
  readonly noTimeoutBefore: number;
  /** The time at which its limit passes, if this client knows the limit. */
  readonly limitAt: number | undefined;
  /** False once the Gateway has had time enough to attach a reply's files. */
  readonly filesMayCome?: boolean;
}

/** Where a turn stands. */
export interface Sighting {
  readonly verdict: Verdict;
  readonly turn: StoredTurn;
  /** The ids of the run's stored messages. */
  readonly stored: ReadonlySet<string>;
}

/** The Gateway wants the write scope even for `agent.wait`. */
export const canAskForOutcome = ({ run }: Watch): boolean => run.scope === "agent.run";

/** Gives the Gateway up to `timeoutMs` to report the turn's outcome, and notes what it says. */
export const askForOutcome = ({ run, turn }: Watch, timeoutMs: number): Effect.Effect<void, GatewayError> => {
  const options = { scope: run.scope, longPoll: true, timeoutMs: timeoutMs + 60_000 };
  const call = run.site.connection.call("agent.wait", { runId: turn.wireId, timeoutMs }, options);
  return Effect.map(despiteLostReplies(call), (reply) => {
    turn.wait = reply;
  });
};

/** Renews the subscriptions after a gap, and reads what the transcript does not hold. */
const resubscribe = (watch: Watch): Effect.Effect<Standing, GatewayError> =>
  Effect.gen(function* () {
    const { site, scope } = watch.run;
    // Tool events go only to the socket that started a run. Any other needs the Gateway-wide subscription.
    const toTools = despiteLostReplies(site.connection.call("sessions.subscribe", {}, { scope }));
    const { approvalReplay } = yield* Effect.zipLeft(watch.subscribe, toTools, { concurrent: true });
    if (canAskForOutcome(watch)) yield* askForOutcome(watch, 0);
    return yield* despiteLostReplies(watch.requests.read(approvalReplay?.approvals ?? []));
  });

/** A turn that lost a race for its session runs under an id of the Gateway's choosing. */
const wireIdOf = ({ turn: signs }: Watch, { rows, prompt, next, history }: StoredTurn): string => {
  if (signs.began) return signs.wireId;
  const stored = rows.find((row) => row.__openclaw?.runId)?.__openclaw?.runId;
  const running = history.inFlightRunId ?? (signs.displaced ? signs.lastOther : undefined);
  return stored ?? (prompt && !next ? running : undefined) ?? signs.wireId;
};

const isOver = (verdict: Verdict): boolean =>
  typeof verdict === "object" || verdict === "absent" || verdict === "forgotten";

/** The Gateway cuts the reply in its report near this length, with an ellipsis. */
const reportedChars = 4000;

/** A turn's last message as the Gateway's report has it, which is not masked. */
export const reportedReply = ({ turn: { lifecycle, wait } }: Watch): Heard | undefined => {
  const text = (lifecycle?.terminalReply ?? wait?.terminalReply)?.text;
  if (text === undefined) return undefined;
  const cut = text.length > reportedChars && text.endsWith("…");
  return { text: (cut ? text.slice(0, -1) : text).replace(/^MEDIA:.*$/gm, "").trim(), cut, respaced: false };
};

const judge = (
  watch: Watch,
  { noTimeoutBefore, limitAt = Number.POSITIVE_INFINITY, filesMayCome = false }: Background,
): Effect.Effect<Omit<Sighting, "stored">, GatewayError> =>
  Effect.gen(function* () {
    const { site, subject, scope } = watch.run;
    // What was reported before the read vouches for the rows being complete; what comes during it does not.
    const { id: turnId, wireId, lifecycle, wait, spoke, namedFiles } = watch.turn;
    const read = Effect.gen(function* () {
      const turn = yield* despiteLostReplies(readTurn(site.connection, subject.sessionKey, turnId, scope));
      const now = yield* Clock.currentTimeMillis;
      const timing = { mayHaveTimedOut: now >= noTimeoutBefore, pastTimeLimit: now >= limitAt };
      const witnessed = spoke && !watch.run.joined;
      const awaitsFiles = namedFiles && filesMayCome && !watch.run.stopCause && !deliversFiles(turn.rows);
      return {
        turn,
        verdict: classify({ turnId, wireId, turn, lifecycle, wait, witnessed, awaitsFiles, ...timing }),
      };
    });
    const first = yield* read;
    // A reply's rows can be older than the session state that comes with them, and so lack the last one.
    const vouchedFor = (wait && isOutcome(wait)) || first.turn.next;
    return isOver(first.verdict) && !vouchedFor ? yield* read : first;
  });

/**
 * Reads the transcript, decides where the turn stands, and tells what the frames did not.
 * It gives nothing if what it read is already out of date.
 */
export const look = (
  watch: Watch,
  background: Background,
): Effect.Effect<Sighting | undefined, GatewayError> =>
  Effect.gen(function* () {
    yield* watch.alarm.close;
    const { run, gaps, behind, requests, turn: signs } = watch;
    const standing = behind ? yield* resubscribe(watch) : undefined;
    const { turn, verdict } = yield* judge(watch, background);
    if (watch.gaps > gaps) return undefined;
    run.subject.sessionId ??= turn.history.sessionId;
    const wireId = wireIdOf(watch, turn);
    if (wireId !== signs.wireId) return void watch.followUnder(wireId);

    const origin = { recovered: behind };
    const hasBegun = turn.rows.length > 0 || (behind && turn.history.info.status !== "queued");
    if (verdict === "queued") {
      signs.displaced = true;
      run.story.tell("run.queued", { waitingFor: "session" }, origin);
    } else if (turn.prompt && hasBegun) {
      run.story.tell("run.started", { startedAt: storedAt(turn.prompt) }, origin);
    }
    // While frames flow, they are ahead of the rows, and retelling has nothing to add until the end.
    if (!behind && (verdict === "running" || verdict === "queued"))
      return { verdict, turn, stored: new Set() };

    if (standing) requests.tellEndings(standing, origin);
    const stored = run.narrator.retell(
      [
        ...background.earlier,
        { rows: turn.rows, reported: typeof verdict === "object" ? reportedReply(watch) : undefined },
      ],
      origin,
    );
    if (standing && verdict === "running") requests.tellOpen(standing, wireId, origin);
    for (const observer of run.observers) for (const row of turn.rows) observer.row?.(row);
    watch.mend(gaps);
    run.endedUnheard = behind;
    return { verdict, turn, stored };
  });
