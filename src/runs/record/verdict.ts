import { wording } from "../../companion/protocol.js";
import type { RunResult, RunStatus, SDKError } from "../../domain/RunResult.js";
import { endings, phrases } from "../../gateway/phrases.js";
import type { AgentEventData, AgentWaitResult } from "../../protocol/generated/types.js";
import { deliversFiles, isPartialAnswer, textOf } from "../../resources/rows.js";
import { isRecovery, leftTrace, type SentTurn } from "./turns.js";

/** How a turn ended. */
export interface Ending extends Pick<RunResult, "startedAt" | "endedAt"> {
  readonly status: Exclude<RunStatus, "accepted">;
  /** Its `retryable` says only whether the cause may pass. Side effects are weighed later. */
  readonly error?: SDKError | undefined;
  /** A restarted Gateway began to carry this very turn on, although it may have been over. */
  readonly resumed?: true;
}

/** `crashed`: the Gateway went down in the turn, and is about to resume it. `absent`: it knows no such turn.
 * `forgotten`: the turn ran, and has left the session's history. */
export type Verdict = Ending | "running" | "queued" | "crashed" | "absent" | "forgotten";

export interface Evidence {
  /** The id that its frames carry. It differs when the turn lost a race for its session. */
  readonly wireId: string;
  readonly turn: SentTurn;
  /** The first `end` or `error` phase. */
  readonly lifecycle?: AgentEventData | undefined;
  readonly wait?: AgentWaitResult | undefined;
  /** This client sent the turn, and heard the agent at work in it. */
  readonly witnessed?: boolean;
  /** The reply names files, and the Gateway may still be attaching them. */
  readonly awaitsFiles?: boolean;
  /** The Gateway has been up for at least this long, so it will report any turn that ended since. */
  readonly uptimeMs?: number;
  /** False when it is known that the turn's time limit has not passed. */
  readonly mayHaveTimedOut?: boolean;
  /** True when it is known that it has. */
  readonly pastTimeLimit?: boolean;
}

export const failed = (code: SDKError["code"], message: string, retryable = false): Ending => ({
  status: "failed",
  error: { code, message, retryable },
});

export const cancelled: Ending = {
  status: "cancelled",
  error: { code: "cancelled", message: "The run was cancelled.", retryable: false },
};

export const timedOut: Ending = {
  status: "timed_out",
  error: {
    code: "timed_out",
    message: "The run passed its time limit. Raise `timeout`, or ask for less.",
    retryable: true,
  },
};

export const restarted = failed(
  "gateway_restarted",
  "The Gateway restarted before the run could finish.",
  true,
);

export const companionLost = failed(
  "companion_lost",
  "The Gateway's companion plugin lost the run, so the run was stopped.",
  true,
);

export const completed: Ending = { status: "completed" };
const cutShort = failed("cut_short", "The run ended without an answer, and the Gateway does not say why.");
const emptyReply = failed("empty_reply", "The model gave no answer. Reword the prompt.");

const truncated = failed(
  "truncated",
  "The answer was cut off at the model's token limit. Ask for less, or raise the model's maxTokens.",
);
const isPassing = (cause: string): boolean => endings.passing.test(cause) || phrases.superseded.test(cause);

const modelError = (message = "The model failed.", cause = message): Ending =>
  message.includes(wording.unbound) ? companionLost : failed("model_error", message, isPassing(cause));

export const notStarted = (notice: string): Ending =>
  failed("not_started", `The Gateway answered without running the agent: ${notice}`, isPassing(notice));

const isCutOff = ({ rows }: SentTurn): boolean => rows.at(-1)?.stopReason === "length";

/**
 * Whether a turn's end is final. An error that is not marked as settled ends only one attempt, and the Gateway may try
 * again.
 */
export const isFinal = (data: AgentEventData): boolean =>
  data.phase === "end" || data.executionSettled === true || data.aborted === true;

/**
 * Whether a reply to `agent.wait` tells how a turn ended. A `timeout` without `endedAt` only ends the wait, and a bare
 * `ok` is also given when nothing ran.
 */
export const isOutcome = ({ status, endedAt, terminalReply }: AgentWaitResult): boolean =>
  status !== "pending" && endedAt != null && (status !== "ok" || terminalReply !== undefined);

/** A run that was refused or stopped before its start has no reply, not even an empty one. */
export const ranModel = (report: Pick<AgentEventData, "terminalReply"> | undefined): boolean =>
  report?.terminalReply !== undefined;

/**
 * The Gateway reports success when the time limit strikes during a tool call. The only sign is that the turn ends with
 * that call.
 */
const endsInTool = ({ rows }: SentTurn): boolean => {
  const last = rows.at(-1);
  return last?.role === "toolResult" ? last.isError === true : last?.stopReason === "toolUse";
};

const byReport = (report: AgentEventData, evidence: Evidence): Ending => {
  const { turn, mayHaveTimedOut = true } = evidence;
  const { stopReason, livenessState } = report;
  // A message that interrupts the run is also reported as a restart.
  if (stopReason === "restart") return turn.next ? cancelled : restarted;
  if (stopReason === "rpc") return cancelled;
  if (report.timeoutPhase !== undefined || report.status === "timeout" || stopReason === "timeout")
    return timedOut;
  if (stopReason === "aborted" || report.status === "cancelled") return cancelled;
  if (report.phase === "error" || report.status === "error") {
    if (stopReason === "length" || isCutOff(turn)) return truncated;
    // The Gateway also says "abandoned" when the model's provider refused the request.
    if (livenessState === "abandoned" && !report.errorObservation && turn.rows.at(-1)?.stopReason !== "error")
      return emptyReply;
    return modelError(report.error, report.errorObservation?.failoverReason);
  }
  const brokenOff =
    (stopReason === "toolUse" && livenessState === "paused") ||
    (report.terminalReply?.disposition === "empty" && endsInTool(turn));
  if (brokenOff && !report.yielded) return mayHaveTimedOut ? timedOut : cutShort;
  return stopReason === "length" || isCutOff(turn) ? truncated : completed;
};

/** The agent ended its turn to wait for its sub-agents. */
export const yields = (rows: SentTurn["rows"]): boolean =>
  rows.at(-1)?.toolName === "sessions_yield" && !rows.at(-1)?.isError;

export const byRows = ({ rows, notice }: Pick<SentTurn, "rows" | "notice">): Ending => {
  const last = rows.at(-1);
  if (notice?.role === "custom" && last?.role !== "assistant") return modelError(textOf(notice));
  if (notice && last === undefined) return notStarted(textOf(notice));
  if (last?.stopReason === "length") return truncated;
  if (last?.role !== "assistant" || last.stopReason === "toolUse") return cutShort;
  if (last.openclawAbort) return cancelled;
  if (last.stopReason === "aborted") return timedOut;
  if (last.stopReason === "error")
    return modelError(last.errorMessage ?? (isPartialAnswer(last) ? undefined : textOf(last)));
  return textOf(last) === "" ? emptyReply : completed;
};

/**
 * Judges a turn by its session's status. That status is about the session's last turn, and is wrong for an empty answer
 * and for a time limit during a tool call.
 */
const bySession = ({ turn, mayHaveTimedOut = true }: Evidence): Ending => {
  const { status, lastRunError } = turn.history.info;
  const stored = byRows(turn);
  if (status === "timeout") return timedOut;
  if (status === "failed") return modelError(lastRunError ?? undefined);
  if (status === "killed") return stored === emptyReply ? stored : cancelled;
  if (status !== "done" || stored !== cutShort) return stored;
  if (!endsInTool(turn)) return completed;
  return mayHaveTimedOut ? timedOut : cutShort;
};

const attachingMs = 30_000;

/**
 * The Gateway calls a session done before it attaches the reply's files, and the rows show no sign of them meanwhile.
 * Only its report of the turn comes afterwards, so a turn that has just ended without one is not over yet.
 */
const mayBeAttaching = ({ turn, wireId, wait, uptimeMs = 0 }: Evidence): boolean => {
  const { status, endedAt, snapshotAt } = turn.history.info;
  const isUnreported = wait?.status === "timeout" && wait.endedAt == null && wireId === turn.id;
  if (!isUnreported || status !== "done" || endedAt == null || snapshotAt == null) return false;
  return Math.max(0, snapshotAt - endedAt) < Math.min(attachingMs, uptimeMs);
};

const standingOf = (evidence: Evidence): Verdict => {
  const { turn, wireId, lifecycle } = evidence;
  const turnId = turn.id;
  const { info, inFlightRunId, pending } = turn.history;
  const wait = evidence.wait && isOutcome(evidence.wait) ? evidence.wait : undefined;
  const report = lifecycle && (isFinal(lifecycle) || wait) ? lifecycle : wait;
  const idle = !info.hasActiveRun;

  if (isRecovery(turn.next))
    return { ...(byRows(turn) === completed ? completed : restarted), resumed: true };
  // A turn that waits for its sub-agents is over, although later turns can make its session read as running or killed.
  if (yields(turn.rows) && inFlightRunId !== wireId)
    return { ...completed, startedAt: report?.startedAt ?? undefined };
  if (turn.prompt && !turn.next && idle && info.status === "running") {
    if (report === undefined || report.stopReason === "restart") return "crashed";
  }
  // The last frame can come a moment before the last row.
  if (report && !wait && inFlightRunId === wireId) return "running";
  if (report && !wait && evidence.awaitsFiles && !deliversFiles(turn.rows)) return "running";
  if (!turn.prompt && !turn.pending && !evidence.witnessed && inFlightRunId !== turnId) {
    if (ranModel(report) || leftTrace(turn)) return "forgotten";
  }
  if (report) {
    const { startedAt = wait?.startedAt, endedAt } = report;
    return {
      ...byReport(report, evidence),
      startedAt: startedAt ?? undefined,
      endedAt: endedAt ?? undefined,
    };
  }
  if (turn.prompt === undefined) {
    if (turn.pending?.state === "cancelled") return cancelled;
    if (turn.pending?.state === "interrupted") return restarted;
    if (inFlightRunId === turnId) return "running";
    // Only the newest of the waiting messages are listed.
    return turn.pending || (!idle && pending && pending.total > pending.items.length) ? "queued" : "absent";
  }
  if (turn.next) return inFlightRunId === wireId ? "running" : byRows(turn);
  if (!idle) return "running";
  if (info.lastRunId !== wireId && info.lastRunId !== turnId) return byRows(turn);
  if (mayBeAttaching(evidence)) return "running";
  return {
    ...bySession(evidence),
    startedAt: info.startedAt ?? undefined,
    endedAt: info.endedAt ?? undefined,
  };
};

/**
 * On a node, a time limit or a cancel can show only as an error of the worker that the Gateway stopped. That error may
 * come from the turn's report, from its session or from its rows.
 */
const withWorkersEnd = (ending: Ending, { mayHaveTimedOut = true, pastTimeLimit }: Evidence): Ending => {
  const error = ending.error?.code === "model_error" ? ending.error.message : "";
  if (endings.workerCancelled.test(error)) return { ...ending, ...(mayHaveTimedOut ? timedOut : cancelled) };
  return pastTimeLimit && endings.workerDied.test(error) ? { ...ending, ...timedOut } : ending;
};

/** The one place that decides where a turn stands. The Gateway's `status` fields alone would often be wrong. */
export const classify = (evidence: Evidence): Verdict => {
  const verdict = standingOf(evidence);
  return typeof verdict === "string" ? verdict : withWorkersEnd(verdict, evidence);
};
