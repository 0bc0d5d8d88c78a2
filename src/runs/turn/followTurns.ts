import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { GatewayError, NotFound, OutcomeUnknown, SessionBusy } from "../../domain/errors.js";
import { isOwnRunId } from "../../domain/ids.js";
import { stripMarks } from "../../domain/marks.js";
import { noRun } from "../../gateway/notFound.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { textOf } from "../../resources/rows.js";
import { abortTurn, stopBackgroundWork } from "../live/stops.js";
import type { Watch } from "../live/Watch.js";
import { readAnswer, repairPrompt } from "../output/repair.js";
import { cancelled, type Ending, failed, notStarted } from "../record/verdict.js";
import type { Sent } from "../start/begin.js";
import type { Plan } from "../start/params.js";
import { encodePrompt } from "../start/prompt.js";
import { leftHistory, sendTurn } from "../start/send.js";
import type { WireMode } from "../start/session.js";
import { followTurn, type TurnEnd } from "./follow.js";
import { defaultCommandWaitMs, followWork, type WorkEnd } from "./followWork.js";
import { nextStep, type Step } from "./nextStep.js";
import { reportedReply } from "./reconcile.js";
import { followTasks } from "./tasks.js";

/** What a run's turns came to. */
export interface Outcome {
  readonly ending: Ending;
  readonly rows: ReadonlyArray<HistoryRow>;
  readonly prompt?: HistoryRow | undefined;
  /** The Gateway keeps other words of the last message than the model wrote, or none. */
  readonly rewritten?: boolean | undefined;
  /** The JSON that the run's output schema accepted. */
  readonly json?: unknown;
  /** A successor called tools before it was stopped. */
  readonly successorActed?: boolean;
  /** The ending was read from the transcript after a gap. */
  readonly recovered?: boolean;
}

/** The Gateway took the message and has no trace of it: it answered by itself, or it went down first. */
const vanished = ({ signs: { notice } }: Watch): Ending =>
  notice
    ? notStarted(textOf(notice))
    : failed("not_started", "The Gateway accepted the run but never began it. It may have restarted.", true);

/** Nothing of a run that ended badly may go on: neither a restarted Gateway's successor nor its background work. */
const stopRemains = ({ run }: Watch, { status, successor }: Ending): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const { connection } = run.site;
    const responsible = run.handlers.current !== undefined || run.stop.cause !== undefined;
    if (run.scope !== "agent.run") return;
    const stopsSuccessor = successor !== undefined && (responsible || isOwnRunId(run.ref.runId));
    // Where the abort is refused, the successor's own task still stops it.
    if (stopsSuccessor) yield* Effect.ignore(abortTurn(connection, run.ref.sessionKey, successor));
    const leftWork = responsible && status !== "completed" && run.story.tools.size > 0;
    if (stopsSuccessor || leftWork) yield* stopBackgroundWork(connection, run.ref);
  });

const answerOf = ({ run }: Watch, { stored }: TurnEnd) => run.narrator.wordingOf([...stored].at(-1) ?? "");

const conclude = (
  watch: Watch,
  end: TurnEnd,
  ending: Ending,
  rest: Partial<Outcome>,
): Effect.Effect<Outcome, GatewayError> => {
  const { narrator, story, turns } = watch.run;
  const { history, next } = end.turn;
  const successorRows = ending.successor && next ? history.rows.slice(history.rows.indexOf(next)) : [];
  const runtime = history.info.agentRuntime?.id ?? "openclaw";
  if (runtime !== "openclaw" && story.tools.size > 0)
    watch.run.warn(
      `This run used the ${runtime} runtime, whose requests may name no command or not reach the handler. Only the built-in runtime is tested.`,
    );
  narrator.settle(end.stored, ending.status !== "completed");
  story.closeAll();
  return Effect.as(stopRemains(watch, ending), {
    ...rest,
    ending,
    rows: turns.ended.flatMap(({ rows }) => rows),
    rewritten: answerOf(watch, end)?.rewritten,
    successorActed: successorRows.some(({ stopReason }) => stopReason === "toolUse"),
    recovered: end.recovered,
  });
};

/** A turn that broke off for no stated reason, after this client asked to stop it, was stopped. */
const endingOf = (watch: Watch, { ending }: WorkEnd): Ending => {
  const isUnexplained = typeof ending !== "object" || ending.error?.code === "cut_short";
  if (isUnexplained && watch.run.stop.cause) return cancelled;
  return typeof ending === "object" ? ending : vanished(watch);
};

/**
 * Follows a run through its turns: the first, and one more for each answer that is sent back for its shape.
 * `sent` is absent if somebody else sent the first, and `plan` if this client was not asked to run it.
 */
export const followTurns = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan | undefined,
  sent: Sent | undefined,
): Effect.fn.Return<Outcome, GatewayError | NotFound | OutcomeUnknown | SessionBusy, Scope.Scope> {
  const { run } = watch;
  const { runId, agentId } = run.subject;
  const timeoutMs = sent && plan?.timeoutMs;
  const began = yield* Clock.currentTimeMillis;
  // The Gateway's clock started a little before ours.
  const background = {
    noTimeoutBefore: (sent?.at ?? began) + (timeoutMs ?? 0) / 2 - 1000,
    limitAt: sent && timeoutMs && sent.at + timeoutMs,
  };
  let prompt: HistoryRow | undefined;

  yield* followTasks(run, () => watch.alarm.unsafeOpen());
  for (let count = 1; ; count++) {
    const first = yield* followTurn(watch, background);
    const own = { rows: first.turn.rows, reported: reportedReply(watch) };
    prompt ??= first.turn.prompt;
    if (first.ending === "forgotten") return yield* leftHistory(run.ref);
    if (first.ending === "absent" && run.joined && !run.story.created) return yield* noRun(runId);

    let end: WorkEnd;
    let step: Step;
    let leftMs: number | undefined;
    // A steer can come up to the last moment.
    do {
      end = yield* followWork(watch, first, own, plan?.waitForCommands ?? defaultCommandWaitMs);
      const { output: schema, outputRetries } = run.handlers.current ?? {};
      const answer = answerOf(watch, end) ?? { text: "" };
      leftMs = timeoutMs && timeoutMs - ((yield* Clock.currentTimeMillis) - began);
      step = nextStep({
        runId,
        count,
        ending: endingOf(watch, end),
        next: end.turn.next,
        output:
          schema && (yield* Effect.either(readAnswer(schema, { ...answer, text: stripMarks(answer.text) }))),
        outputRetries,
        maySend: plan !== undefined || (yield* Deferred.isDone(run.underWay)),
        leftMs,
      });
    } while (
      step._tag === "finish" &&
      step.ending.status === "completed" &&
      !step.ending.successor &&
      !run.steers.isEmpty
    );
    for (const turn of [own, ...end.sequels]) run.turns.end(turn);
    if (step._tag === "finish") run.steers.close();
    if (step._tag === "finish") return yield* conclude(watch, end, step.ending, { prompt, json: step.json });

    if (step._tag === "adopt") {
      watch.beginTurn(step.turnId);
      run.markSent();
      watch.gap();
      continue;
    }
    const { info } = end.turn.history;
    const sending = {
      attachments: plan?.copies,
      thinking: plan?.thinking,
      message: yield* encodePrompt(run.site.connection, agentId, repairPrompt(step.errors)),
      timeoutMs: leftMs,
      expectedPermissionMode: (info.permissionMode ?? null) as WireMode,
      expectedLeafEntryId: info.activeLeafEntryId ?? null,
    };
    watch.beginTurn(step.turnId);
    run.meter.announce();
    if (!(yield* sendTurn(watch, sending, {}))) return yield* conclude(watch, end, cancelled, { prompt });
  }
});
