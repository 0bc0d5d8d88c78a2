import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  LimitExceeded,
  OutputInvalid,
  RunBlocked,
  RunCancelled,
  type RunError,
  RunFailed,
  RunTimedOut,
} from "../domain/errors.js";
import type { CompletedRun, RunResult } from "../domain/RunResult.js";
import type { OutputSchema } from "../domain/shape.js";
import { present } from "../domain/values.js";
import type { ActiveRun } from "./ActiveRun.js";
import { readAnswer } from "./output/repair.js";
import { effectsOf } from "./story/effects.js";

/** The result of a run that is still going. */
export const resultSoFar = ({ subject, story, children }: ActiveRun): RunResult => {
  const { denials, sideEffects } = effectsOf(story, children.results);
  return present({
    runId: subject.runId,
    status: "accepted",
    sessionId: subject.sessionId,
    sessionKey: subject.sessionKey,
    startedAt: story.started?.startedAt,
    denials,
    sideEffects,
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

const blocked = (result: RunResult): RunBlocked => {
  const { toolName = "a tool", cause } = result.denials.at(-1) ?? {};
  const message = `The run changed nothing, and ended after its call of ${toolName} was not allowed (${cause}). \`result.denials\` says why. Allow the call, or catch RunBlocked and read the answer from its \`result\`.`;
  return new RunBlocked({ result, message, retryable: false });
};

/** A completed result, with its output decoded, or the error that stands for any other ending. */
export const orRunError = <A>(
  result: RunResult,
  schema: OutputSchema<A> | undefined,
): Effect.Effect<CompletedRun<A>, RunError> =>
  Effect.gen(function* () {
    if (result.blocked) return yield* blocked(result);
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
