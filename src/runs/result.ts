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
import { present } from "../domain/values.js";
import { effectsOf } from "../events/effects.js";
import { usageOf } from "../events/rows.js";
import type { ActiveRun } from "./ActiveRun.js";
import { isUnpriced, passedLimit } from "./limits.js";
import { noPrices } from "./model.js";
import { type OutputSchema, readAnswer } from "./output.js";
import type { Plan, RunLimits } from "./params.js";
import type { Outcome } from "./turns.js";
import { type Ending, failed, timedOut } from "./verdict.js";
import { warningsOf } from "./warnings.js";

/** The result of a run that is still going. */
export const resultSoFar = ({ subject, story }: ActiveRun): RunResult =>
  present({
    runId: subject.runId,
    status: "accepted",
    sessionId: subject.sessionId,
    sessionKey: subject.sessionKey,
    startedAt: story.started?.startedAt,
    ...effectsOf(story),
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
  const own = stopped && run.stopCause === "timeout" ? { ...ending, ...timedOut } : ending;
  if (own.error?.code !== "timed_out" || plan === undefined || run.joined) return own;
  // A bare number is milliseconds, which surprises those who meant seconds.
  const message = own.error.message.replace("time limit", `$& of ${Duration.format(plan.timeoutMs)}`);
  return { ...own, error: { ...own.error, message } };
};

export const resultOf = (run: ActiveRun, outcome: Outcome, plan: Plan | undefined): RunResult => {
  const { runId } = run.subject;
  const usage = usageOf(outcome.rows);
  const limit = plan?.limits && !run.joined ? passedLimit(run, plan.limits, usage) : undefined;
  const unpriced = !run.joined && limit === undefined && isUnpriced(plan?.limits, usage);
  const ending = unpriced ? { ...outcome.ending, ...failed("unpriced", noPrices) } : outcome.ending;
  const { status, error, startedAt, endedAt } = withOwnCause(run, ending, limit, plan);
  const warnings = warningsOf(outcome, run.joined ? undefined : plan, run.story).map(run.clean);
  const messages = [...run.story.messages.values()].flatMap(
    ({ id, text, masked }): Array<Message> =>
      text === "" ? [] : [{ id, role: "assistant", text, runId, ...(masked && { masked }) }],
  );
  const soFar = resultSoFar(run);
  const sideEffects = outcome.successorActed ? "possible" : soFar.sideEffects;
  // Trying a key again would only join the same failure.
  const canRerun = sideEffects === "none" && !run.joined && plan?.idempotencyKey === undefined;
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
    error: error && { ...error, message: run.clean(error.message), retryable: error.retryable && canRerun },
    sideEffects,
    warnings: warnings.length > 0 ? warnings : undefined,
  });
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
