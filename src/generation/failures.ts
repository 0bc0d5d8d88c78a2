import type { ModelOutcome } from "../companion/generation.js";
import type { Candidate } from "../confinement/models.js";
import {
  type GatewayError,
  LimitExceeded,
  type NotFound,
  OutputInvalid,
  RunFailed,
  RunTimedOut,
  Unsupported,
} from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { RunResult, SDKError, Usage } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { setupCommand } from "../resources/companion.js";

/** What `models.generate` can raise. The bad endings are those of a run, and their `result` has the usage. */
export type GenerateError =
  GatewayError | NotFound | Unsupported | RunFailed | RunTimedOut | LimitExceeded | OutputInvalid;

/** One call of `models.generate`, as far as it has come. */
export interface Progress {
  readonly id: string;
  usage: Usage | undefined;
}

const ending = (
  { id, usage }: Progress,
  error: SDKError,
): { readonly message: string; readonly retryable: boolean; readonly result: RunResult } => ({
  message: error.message,
  retryable: error.retryable,
  result: present({
    runId: id,
    status: error.code === "timed_out" ? "timed_out" : "failed",
    usage,
    error,
    sideEffects: "none",
    denials: [],
  }),
});

const unsupported = (message: string): Unsupported =>
  new Unsupported({ feature: "models.generate", message });

export const needsCompanion = (fault: string | undefined): Unsupported =>
  unsupported(
    `models.generate needs the companion plugin, ${fault ? `which cannot be used: ${fault}` : "which this Gateway does not have"}. Run \`${setupCommand}\` on the Gateway's machine, or use runs.run.`,
  );

export const onlyInRuns = ({ model, runtime }: Candidate): Unsupported =>
  unsupported(
    `The Gateway reaches ${model} through ${runtime}, which does not say when an answer was cut off, so models.generate cannot use it. Name another \`model\`, or use runs.run.`,
  );

export const timedOut = (progress: Progress): RunTimedOut =>
  new RunTimedOut(
    ending(progress, {
      code: "timed_out",
      message: "The model did not answer within the timeout.",
      retryable: true,
    }),
  );

export const overBudget = (
  progress: Progress,
  { limit, message }: { readonly limit: "tokens" | "costUsd"; readonly message: string },
): LimitExceeded =>
  new LimitExceeded({
    ...ending(progress, { code: "limit_exceeded", limit, message, retryable: false }),
    limit,
  });

export const doesNotFit = (
  progress: Progress,
  text: string,
  errors: ReadonlyArray<string>,
): OutputInvalid => {
  const message = `The answer does not fit the output schema: ${errors.join("; ")}`;
  return new OutputInvalid({
    ...ending(progress, { code: "output_invalid", message, retryable: true }),
    text,
    errors,
  });
};

/** The error for a model call that gave no whole answer. */
export const failureOf = (progress: Progress, outcome: ModelOutcome): GenerateError => {
  const failed = (code: SDKError["code"], retryable: boolean, message: string): RunFailed =>
    new RunFailed(ending(progress, { code, message, retryable }));
  switch (outcome.status) {
    case "truncated":
      return failed(
        "truncated",
        false,
        "The answer was cut off at the token limit. Raise maxOutputTokens, or ask for less.",
      );
    case "empty":
      return failed("empty_reply", true, "The model gave an empty answer.");
    case "timed-out":
      return timedOut(progress);
    case "stopped":
      return failed(
        "gateway_restarted",
        true,
        "The Gateway or its companion stopped before the answer came.",
      );
    case "other-request":
      return invalid("idempotencyKey", "it was already used with another input, instructions or model");
    case "unknown-model":
      return invalid(
        "model",
        `${outcome.reason.replace(/\.$/, "")}. models.list() gives the Gateway's models`,
      );
    case "forbidden":
      return unsupported(
        `The Gateway's config does not let the companion make this call: ${outcome.reason} \`${setupCommand}\` writes the settings that it needs.`,
      );
    case "unavailable":
      return failed("not_started", false, `The Gateway could not call the model: ${outcome.reason}`);
    default:
      return failed(
        "model_error",
        true,
        "The model's provider failed or refused, and the Gateway does not pass on why. If it happens again, send the same input with runs.run, whose error has the cause.",
      );
  }
};
