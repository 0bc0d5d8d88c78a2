import type { ApprovalOutcome, ApprovalSummary, Decision } from "../domain/Approval.js";
import type { QuestionSummary } from "../domain/Question.js";
import type {
  ApprovalPresentation,
  ApprovalRequested,
  ApprovalSnapshot,
  QuestionRecord,
} from "../protocol/generated/types.js";

const allDecisions: ReadonlyArray<Decision> = ["allow-once", "allow-always", "deny"];

const riskBySeverity: Readonly<Record<string, ApprovalSummary["risk"]>> = {
  info: "low",
  warning: "medium",
  critical: "high",
};

/** `presentation` is the only place where a plugin's request lists its decisions. */
export const approvalSummary = (
  { id, request, approvalKind, expiresAtMs }: ApprovalRequested,
  presentation?: ApprovalPresentation,
): ApprovalSummary => {
  // The list methods leave the kind out.
  const isCommand =
    approvalKind === undefined ? typeof request.command === "string" : approvalKind === "exec";
  // A mask can hide a whole command, and no field tells it from the same characters as written.
  const masked = /\*\*\*|…/.test(request.command ?? "") || undefined;
  const offered = masked
    ? ["deny"]
    : (request.allowedDecisions ?? presentation?.allowedDecisions ?? ["allow-once", "deny"]);
  const flagged = (request.commandAnalysis?.riskKinds?.length ?? 0) > 0;
  // The Gateway adds this marker to every command of a leaf, over any value from the agent.
  // Its only effect is that the Gateway's CLI refuses to message other sessions.
  const envKeys = request.envKeys?.filter((name) => name !== "OPENCLAW_SUBAGENT_EXEC");
  return {
    id,
    runId: request.runId ?? undefined,
    sessionId: request.sessionId ?? undefined,
    sessionKey: request.sessionKey ?? undefined,
    kind: presentation?.kind === "system-agent" ? "system" : isCommand ? "tool" : "plugin",
    masked,
    summary: request.command ?? [request.title, request.description].filter(Boolean).join(": "),
    toolName: isCommand ? "exec" : (request.toolName ?? undefined),
    toolCallId: request.toolCallId ?? undefined,
    action: request.title ?? undefined,
    command: request.command ?? undefined,
    cwd: request.cwd ?? undefined,
    envKeys: envKeys?.length ? envKeys : undefined,
    risk: flagged ? "high" : (riskBySeverity[request.severity ?? ""] ?? "unknown"),
    decisions: allDecisions.filter((decision) => offered.includes(decision)),
    expiresAt: expiresAtMs,
    reusable: offered.includes("allow-always"),
  };
};

/** How an approval ended, or `undefined` while it is pending. */
export const approvalOutcome = (snapshot: ApprovalSnapshot): ApprovalOutcome | undefined => {
  if (snapshot.status === "pending") return undefined;
  return snapshot.status === "allowed" ? "granted" : snapshot.status;
};

export const decisionOf = (snapshot: ApprovalSnapshot): Decision | undefined =>
  allDecisions.find((decision) => "decision" in snapshot && snapshot.decision === decision);

export const questionSummary = (record: QuestionRecord): QuestionSummary => ({
  id: record.id,
  runId: record.runId,
  sessionKey: record.sessionKey,
  expiresAt: record.expiresAtMs,
  questions: record.questions.map((question) => ({
    questionId: question.questionId,
    header: question.header,
    question: question.question,
    options: question.options.map(({ label, description }) => ({ label, description })),
    multiSelect: question.multiSelect ?? false,
    secret: question.isSecret ?? false,
    optionsOnly: (question.options.length > 0 && !question.isOther) || undefined,
  })),
});

/** What can be told of a request that is not in the lists. */
export const fromSnapshot = (snapshot: ApprovalSnapshot): ApprovalRequested => {
  const { id, createdAtMs, expiresAtMs, presentation } = snapshot;
  const sessionKey = snapshot.status === "pending" ? snapshot.sourceSessionKey : snapshot.source?.sessionKey;
  const request = presentation.kind === "exec" ? { command: presentation.commandText } : presentation;
  return { id, createdAtMs, expiresAtMs, request: { ...request, sessionKey } };
};
