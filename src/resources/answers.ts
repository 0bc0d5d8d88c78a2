import * as Effect from "effect/Effect";
import type { ApprovalSummary, Decision } from "../domain/Approval.js";
import type { GatewayError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { Answers } from "../domain/Question.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { Result } from "../protocol/methods.js";

const wireKinds = { tool: "exec", plugin: "plugin", system: "system-agent" } as const;

/** Answers an approval. The Gateway takes a decision that it did not offer as a denial, so none is sent. */
export const sendDecision = (
  connection: ConnectionService,
  { id, kind, decisions }: Pick<ApprovalSummary, "id" | "kind" | "decisions">,
  decision: Decision,
): Effect.Effect<Result<"approval.resolve">, GatewayError> =>
  decision === "deny" || decisions.includes(decision)
    ? connection.call("approval.resolve", { id, kind: wireKinds[kind], decision })
    : Effect.fail(invalid("decision", `this request offers only ${decisions.join(", ")}`));

/** Answers or cancels a question. An answer that does not fit leaves it open. */
export const sendAnswers = (
  connection: ConnectionService,
  id: string,
  answers: Answers | "cancel",
): Effect.Effect<Result<"question.resolve">, GatewayError> =>
  Effect.suspend(() => {
    if (answers === "cancel") return connection.call("question.resolve", { id, cancel: true });
    const lists = Object.entries(answers).map(([questionId, answer]) => [questionId, [answer].flat()]);
    return connection.call("question.resolve", { id, answers: { answers: Object.fromEntries(lists) } });
  }).pipe(
    Effect.mapError((error) =>
      error._tag === "RequestRefused" && error.reason === "QUESTION_INVALID_ANSWER"
        ? invalid(
            "answers",
            "give each question one answer by its questionId, or several for a multiple choice",
          )
        : error,
    ),
  );
