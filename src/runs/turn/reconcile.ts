import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { GatewayError } from "../../domain/errors.js";
import { readTurn, type StoredTurn } from "../../resources/history.js";
import { deliversFiles, storedAt } from "../../resources/rows.js";
import type { Watch } from "../live/Watch.js";
import { classify, isOutcome, type Verdict } from "../record/verdict.js";
import type { Standing } from "../story/Requests.js";
import type { Heard } from "../story/wording.js";

/** What is known of a turn before its transcript is read. */
export interface Background {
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
  /** It was read from the transcript after a gap. */
  readonly recovered: boolean;
}

/** The Gateway wants the write scope even for `agent.wait`. */
export const canAskForOutcome = ({ run }: Watch): boolean => run.scope === "agent.run";

/** Gives the Gateway up to `timeoutMs` to report the turn's outcome, and notes what it says. */
export const askForOutcome = (watch: Watch, timeoutMs: number): Effect.Effect<void, GatewayError> => {
  const { site, scope, turns } = watch.run;
  const options = { scope, longPoll: true, timeoutMs: timeoutMs + 60_000 };
  const call = site.connection.call("agent.wait", { runId: turns.wireId, timeoutMs }, options);
  return Effect.map(call, (reply) => watch.noteReport(reply));
};

/** Renews the subscriptions after a gap, and reads what the transcript does not hold. */
export const resubscribe = (watch: Watch): Effect.Effect<Standing, GatewayError> =>
  Effect.gen(function* () {
    const { site, scope } = watch.run;
    // Tool events go only to the socket that started a run. Any other needs the Gateway-wide subscription.
    const toTools = site.connection.call("sessions.subscribe", {}, { scope });
    const { approvalReplay } = yield* Effect.zipLeft(watch.subscribe, toTools, { concurrent: true });
    if (canAskForOutcome(watch)) yield* askForOutcome(watch, 0);
    return yield* watch.run.requests.read(approvalReplay?.approvals ?? []);
  });

/** A turn that lost a race for its session runs under an id of the Gateway's choosing. */
const wireIdOf = ({ signs, run: { turns } }: Watch, { rows, prompt, next, history }: StoredTurn): string => {
  if (signs.began) return turns.wireId;
  const stored = rows.find((row) => row.__openclaw?.runId)?.__openclaw?.runId;
  const running = history.inFlightRunId ?? (signs.displaced ? signs.lastOther : undefined);
  return stored ?? (prompt && !next ? running : undefined) ?? turns.wireId;
};

const isOver = (verdict: Verdict): boolean =>
  typeof verdict === "object" || verdict === "absent" || verdict === "forgotten";

/** The Gateway cuts the reply in its report near this length, with an ellipsis. */
const reportedChars = 4000;

/** A turn's last message as the Gateway's report has it, which is not masked. */
export const reportedReply = ({ signs: { lifecycle, wait } }: Watch): Heard | undefined => {
  const text = (lifecycle?.terminalReply ?? wait?.terminalReply)?.text;
  if (text === undefined) return undefined;
  const cut = text.length > reportedChars && text.endsWith("…");
  return { text: (cut ? text.slice(0, -1) : text).replace(/^MEDIA:.*$/gm, "").trim(), cut, respaced: false };
};

const judge = (
  watch: Watch,
  { noTimeoutBefore, limitAt = Number.POSITIVE_INFINITY, filesMayCome = false }: Background,
): Effect.Effect<Pick<Sighting, "verdict" | "turn">, GatewayError> =>
  Effect.gen(function* () {
    const { site, subject, scope } = watch.run;
    // What was reported before the read vouches for the rows being complete; what comes during it does not.
    const { lifecycle, wait, spoke, namedFiles } = watch.signs;
    const { id: turnId, wireId } = watch.run.turns;
    const read = Effect.gen(function* () {
      const turn = yield* readTurn(site.connection, subject.sessionKey, turnId, scope);
      const now = yield* Clock.currentTimeMillis;
      const timing = { mayHaveTimedOut: now >= noTimeoutBefore, pastTimeLimit: now >= limitAt };
      const witnessed = spoke && !watch.run.joined;
      const awaitsFiles = namedFiles && filesMayCome && !watch.run.stop.cause && !deliversFiles(turn.rows);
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
export const reconcile = (
  watch: Watch,
  background: Background,
): Effect.Effect<Sighting | undefined, GatewayError> =>
  Effect.gen(function* () {
    yield* watch.alarm.close;
    const { run, gaps, behind } = watch;
    const { requests, turns } = run;
    const standing = behind ? yield* resubscribe(watch) : undefined;
    const { turn, verdict } = yield* judge(watch, background);
    if (watch.gaps > gaps) return undefined;
    run.story.identify(turn.history.sessionId);
    const wireId = wireIdOf(watch, turn);
    if (wireId !== turns.wireId) return void watch.followUnder(wireId);

    const origin = { recovered: behind };
    const hasBegun = turn.rows.length > 0 || (behind && turn.history.info.status !== "queued");
    if (verdict === "queued") {
      watch.noteDisplaced();
      run.story.tell("run.queued", { waitingFor: "session" }, origin);
    } else if (turn.prompt && hasBegun) {
      run.story.tell("run.started", { startedAt: storedAt(turn.prompt) }, origin);
    }
    // While frames flow, they are ahead of the rows, and retelling has nothing to add until the end.
    if (!behind && (verdict === "running" || verdict === "queued"))
      return { verdict, turn, stored: new Set(), ...origin };

    if (standing) requests.tellEndings(standing, origin);
    const stored = run.narrator.retell(
      [
        ...turns.ended,
        { rows: turn.rows, reported: typeof verdict === "object" ? reportedReply(watch) : undefined },
      ],
      origin,
    );
    if (standing && verdict === "running") requests.tellOpen(standing, wireId, origin);
    for (const row of turn.rows) run.meter.add(row);
    watch.mend(gaps);
    return { verdict, turn, stored, ...origin };
  });
