import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { type Call, toolMs } from "../companion/protocol.js";
import type { ApprovalAnswer, ApprovalOutcome, ApprovalSummary, Decision } from "../domain/Approval.js";
import type { GatewayError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { Answers } from "../domain/Question.js";
import { backoff } from "../gateway/backoff.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { Result } from "../protocol/methods.js";
import { approvalOutcome, decisionOf } from "./approvals.js";
import { callCompanion, heldApproval } from "./companion.js";

const wireKinds = { tool: "exec", plugin: "plugin", system: "system-agent" } as const;

/** How an approval ended. */
export interface Resolution {
  readonly status: ApprovalOutcome;
  readonly decision?: Decision | undefined;
  readonly reason?: string | undefined;
}

/** A request for approval, with the way to answer it. */
export interface Answerable {
  readonly summary: ApprovalSummary;
  /** The companion passes a denial's reason to the model, and reports a request's end by itself. The Gateway does neither. */
  readonly heldBy: "gateway" | "companion";
  /** The first answer wins, and `applied` says whether this was it. */
  readonly answer: (
    answer: ApprovalAnswer & { readonly decision: Decision },
  ) => Effect.Effect<Resolution & { readonly applied: boolean }, GatewayError>;
}

/** The Gateway would take a decision that it did not offer as a denial, so none is sent. */
const answerable = (
  summary: ApprovalSummary,
  heldBy: Answerable["heldBy"],
  send: Answerable["answer"],
): Answerable => ({
  summary,
  heldBy,
  answer: (answer) =>
    answer.decision === "deny" || summary.decisions.includes(answer.decision)
      ? send(answer)
      : Effect.fail(invalid("decision", `this request offers only ${summary.decisions.join(", ")}`)),
});

export const gatewayApproval = (connection: ConnectionService, summary: ApprovalSummary): Answerable =>
  answerable(summary, "gateway", ({ decision }) =>
    Effect.map(
      connection.call("approval.resolve", { id: summary.id, kind: wireKinds[summary.kind], decision }),
      // The reply to an answer is never pending.
      ({ applied, approval }) => ({
        applied,
        status: approvalOutcome(approval) as ApprovalOutcome,
        decision: decisionOf(approval),
      }),
    ),
  );

export const companionApproval = (connection: ConnectionService, call: Call): Answerable =>
  answerable(heldApproval(call), "companion", ({ decision, reason, inside }) => {
    const params = { id: call.id, allow: decision !== "deny", reason: reason?.slice(0, 10_000), inside };
    return Effect.map(
      callCompanion(connection, "decide", params, "approval.respond"),
      ({ applied, ending }) => ({
        applied,
        status: ending.status,
        reason: ending.reason,
      }),
    );
  });

/** Repeats a call through outages and lost replies, for as long as anything could still be waiting for it. */
export const untilAcknowledged = <A>(call: Effect.Effect<A, GatewayError>): Effect.Effect<A, GatewayError> =>
  Effect.retry(call, {
    schedule: Schedule.upTo(backoff, toolMs),
    while: (error) => error._tag === "ConnectionFailed" && error.retryable,
  });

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
