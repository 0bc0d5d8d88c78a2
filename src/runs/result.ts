import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  LimitExceeded,
  OutputInvalid,
  RunCancelled,
  type RunError,
  RunFailed,
  RunTimedOut,
} from "../domain/errors.js";
import type { CompletedRun, Message, RunResult } from "../domain/RunResult.js";
import type { OutputSchema } from "../domain/shape.js";
import { present } from "../domain/values.js";
import { usageOf } from "../resources/rows.js";
import { hasEnded } from "../resources/tasks.js";
import type { ActiveRun } from "./ActiveRun.js";
import { isUnpriced, passedLimit } from "./limits/enforce.js";
import { readAnswer } from "./output/repair.js";
import { type Ending, failed, timedOut } from "./record/verdict.js";
import { isWorthRetrying } from "./retry.js";
import { noPrices } from "./start/model.js";
import type { Plan, RunLimits } from "./start/params.js";
import { effectsOf } from "./story/effects.js";
import type { Outcome } from "./turn/followTurns.js";
import { warningsOf } from "./warnings.js";

/** The result of a run that is still going. */
export const resultSoFar = ({ subject, story, children }: ActiveRun): RunResult =>
  present({
    runId: subject.runId,
    status: "accepted",
    sessionId: subject.sessionId,
    sessionKey: subject.sessionKey,
    startedAt: story.started?.startedAt,
    ...effectsOf(story, children.results),
  });

/** To the Gateway, every stop that the SDK asks for is a cancel. */
const withOwnCause = (
  run: ActiveRun,
  ending: Ending,
  limit: keyof RunLimits | undefined,
  plan?: Plan,
): Ending => {
  if (limit !== undefined) {
    const message = `The run passed its limit of ${plan?.limits?.[limit]} ${limit}. Raise \`limits.${limit}\`, or ask for less.`;
    return {
      ...ending,
      status: "failed",
      error: { code: "limit_exceeded", message, limit, retryable: false },
    };
  }
  const stopped = ending.status === "cancelled" || ending.error?.code === "cut_short";
  const spent = stopped && run.stop.cause === "budget" ? plan?.ledger?.exhausted : undefined;
  if (spent)
    return { ...ending, status: "failed", error: { code: "limit_exceeded", ...spent, retryable: false } };
  if (run.stop.cause === "unbound" && stopped)
    return {
      ...ending,
      ...failed("companion_lost", "The Gateway's companion plugin went away, so the run was stopped.", true),
    };
  if (run.stop.cause === "closed" && !run.turns.everSent)
    return failed(
      "not_started",
      "The client closed while the run waited for its session, so it was never sent.",
    );
  const own = stopped && run.stop.cause === "timeout" ? { ...ending, ...timedOut } : ending;
  if (own.error?.code !== "timed_out" || plan === undefined || run.joined) return own;
  // A bare number is milliseconds, which surprises those who meant seconds.
  const message = own.error.message.replace("time limit", `$& of ${Duration.format(plan.timeoutMs)}`);
  return { ...own, error: { ...own.error, message } };
};

export const resultOf = (run: ActiveRun, outcome: Outcome, plan: Plan | undefined): RunResult => {
  const { runId } = run.subject;
  const usage = run.meter.withChildren(usageOf(outcome.rows));
  const limit = plan?.limits && !run.joined ? passedLimit(run, plan.limits, usage) : undefined;
  const unpriced = !run.joined && limit === undefined && isUnpriced(plan?.limits, usage);
  const ending = unpriced ? { ...outcome.ending, ...failed("unpriced", noPrices) } : outcome.ending;
  const { status, error, startedAt, endedAt } = withOwnCause(run, ending, limit, plan);
  const warnings = [...run.warnings, ...warningsOf(outcome, run.joined ? undefined : plan, run.story)].map(
    run.clean,
  );
  const messages = [...run.story.messages.values()].flatMap(
    ({ id, text, masked }): Array<Message> =>
      text === "" ? [] : [{ id, role: "assistant", text, runId, ...(masked && { masked }) }],
  );
  const soFar = resultSoFar(run);
  const sideEffects = outcome.successorActed ? "possible" : soFar.sideEffects;
  const retryable = isWorthRetrying(
    run,
    plan,
    { status, sideEffects },
    { passing: error?.retryable ?? false, promptStored: outcome.prompt !== undefined },
  );
  const running = [...run.story.tasks.values()].filter((task) => !hasEnded(task));
  const hasOutput = status === "completed" || messages.length > 0;
  return present({
    ...soFar,
    status,
    startedAt: run.joined ? (startedAt ?? soFar.startedAt) : (soFar.startedAt ?? startedAt),
    endedAt,
    output: hasOutput
      ? present({ text: messages.at(-1)?.text ?? "", messages, value: outcome.json })
      : undefined,
    usage,
    tasks: running.length > 0 ? running : undefined,
    error: error && { ...error, message: run.clean(error.message), retryable },
    sideEffects,
    warnings: warnings.length > 0 ? warnings : undefined,
  });
};

/** A result as events carry it. A value that holds a secret is left out, and its text no longer decodes. */
export const withoutSecrets = (run: ActiveRun, result: RunResult): RunResult => {
  if (result.output?.value === undefined) return result;
  const { value, ...output } = result.output;
  const json = JSON.stringify(value);
  if (run.redactContent(json) === json) return result;
  return {
    ...result,
    output: { ...output, messages: output.messages?.map((one) => ({ ...one, masked: true as const })) },
  };
};

/** A completed result, with its output decoded, or the error that stands for any other ending. */
export const orRunError = <A>(
  result: RunResult,
  schema: OutputSchema<A> | undefined,
): Effect.Effect<CompletedRun<A>, RunError> =>
  Effect.gen(function* () {
    const { status, error, output } = result;
    const text = output?.text ?? "";
    // The value was taken from the model's own text, before any redaction.
    const answer =
      output?.value === undefined
        ? (output?.messages?.at(-1) ?? { text })
        : { text: JSON.stringify(output.value) };
    const decoded = schema && (status === "completed" || error?.code === "output_invalid");
    const value = decoded ? yield* Effect.either(readAnswer(schema, answer)) : undefined;
    if (status === "completed" && (value === undefined || Either.isRight(value))) {
      return (
        value ? { ...result, output: { ...output, value: value.right.value } } : result
      ) as CompletedRun<A>;
    }
    const errors = value && Either.isLeft(value) ? value.left : [];
    const message = error?.message ?? `The answer does not fit the output schema: ${errors.join("; ")}`;
    const fields = { result, message, retryable: error?.retryable ?? false };
    if (status === "cancelled") return yield* new RunCancelled(fields);
    if (status === "timed_out") return yield* new RunTimedOut(fields);
    if (error?.limit) return yield* new LimitExceeded({ ...fields, limit: error.limit });
    if (error === undefined || error.code === "output_invalid")
      return yield* new OutputInvalid({ ...fields, text, errors });
    return yield* new RunFailed(fields);
  });

/** How a run's fiber ends. */
export interface Conclusion {
  readonly result: RunResult;
  /** The ending was read from a record, and not heard. */
  readonly recovered?: boolean | undefined;
  /** The Gateway holds nothing of the run, so its key is still free. */
  readonly traceless?: boolean | undefined;
}
