import type { ApprovalOutcome, ApprovalSummary } from "../domain/Approval.js";
import type { EventData, EventType, OpenClawEvent } from "../domain/Event.js";
import type { QuestionSummary } from "../domain/Question.js";
import type { Origin } from "./entries.js";
import type { Emit } from "./Journal.js";

export interface ToldMessage {
  readonly id: string;
  text: string;
  /** Whether the last word on it was an `assistant.message`. */
  whole: boolean;
  masked?: true | undefined;
}

export interface ToldTool {
  readonly started: EventData<"tool.call.started">;
  open: boolean;
  /** Its output so far, kept only while it is open. */
  progress: string;
  error?: string;
}

export interface ToldApproval {
  readonly summary: ApprovalSummary;
  status?: ApprovalOutcome;
  reason?: string | undefined;
}

type Fact = { [Type in EventType]: { readonly type: Type; readonly data: EventData<Type> } }[EventType];

/**
 * What a run's stream has said so far. Every event of a run passes through `tell`, which is what keeps
 * the stream well-formed: `run.created` first, nothing twice, nothing closed that is not open.
 */
export class Story {
  created = false;
  queued = false;
  started: EventData<"run.started"> | undefined;
  ended = false;
  readonly messages = new Map<string, ToldMessage>();
  readonly thoughts = new Map<string, string>();
  readonly tools = new Map<string, ToldTool>();
  readonly approvals = new Map<string, ToldApproval>();
  readonly questions = new Map<string, { readonly summary: QuestionSummary; open: boolean }>();
  private readonly artifacts = new Set<string>();

  /** `told` is what an earlier process already said of this run. */
  constructor(
    private readonly emit: Emit,
    told: ReadonlyArray<OpenClawEvent> = [],
  ) {
    for (const event of told) this.admit(event);
  }

  readonly tell: Emit = (type, data, origin) => {
    if (!this.created && type !== "run.created")
      this.tell("run.created", {}, { recovered: origin?.recovered });
    if (this.admit({ type, data } as Fact)) this.emit(type, data, origin);
  };

  message(id: string): ToldMessage {
    let message = this.messages.get(id);
    if (message === undefined) {
      message = { id, text: "", whole: false };
      this.messages.set(id, message);
    }
    return message;
  }

  moveLast(messageId: string): void {
    const message = this.message(messageId);
    this.messages.delete(messageId);
    this.messages.set(messageId, message);
  }

  /** The hot path: `tell` for a piece of a message that is already at hand. */
  extend(message: ToldMessage, delta: string, origin: Origin | undefined): void {
    if (delta === "" || this.ended) return;
    message.text += delta;
    message.whole = false;
    this.emit("assistant.delta", { messageId: message.id, delta }, origin);
  }

  get openApprovals(): ReadonlyArray<ApprovalSummary> {
    return [...this.approvals.values()].flatMap(({ summary, status }) => (status ? [] : [summary]));
  }

  get openQuestions(): ReadonlyArray<QuestionSummary> {
    return [...this.questions.values()].flatMap(({ summary, open }) => (open ? [summary] : []));
  }

  /** Closes what a turn's ending left open. The Gateway does so too, but only after the ending. */
  closeAll(): void {
    for (const { id } of this.openApprovals)
      this.tell("approval.resolved", { approvalId: id, status: "cancelled" });
    for (const { id } of this.openQuestions) this.tell("question.answered", { id, status: "cancelled" });
    for (const { started } of [...this.tools.values()].reverse()) {
      const { toolCallId, toolName } = started;
      this.tell("tool.call.failed", { toolCallId, toolName, error: "The run ended before this tool did." });
    }
  }

  /** Takes a fact in, and says whether it is news. */
  private admit({ type, data }: Fact): boolean {
    if (this.ended) return false;
    switch (type) {
      case "run.created":
        if (this.created) return false;
        this.created = true;
        return true;
      case "run.queued":
        if (this.queued || this.started) return false;
        this.queued = true;
        return true;
      case "run.started":
        if (this.started) return false;
        this.started = data;
        return true;
      case "run.completed":
      case "run.failed":
      case "run.cancelled":
      case "run.timed_out":
        this.ended = true;
        return true;
      case "assistant.delta": {
        const message = this.message(data.messageId);
        Object.assign(message, { text: message.text + data.delta, whole: false });
        return true;
      }
      case "assistant.message": {
        const message = this.message(data.messageId);
        if (
          message.text === data.text &&
          message.masked === data.masked &&
          (message.whole || data.text === "")
        )
          return false;
        Object.assign(message, { text: data.text, whole: true, masked: data.masked });
        return true;
      }
      case "thinking.delta":
        this.thoughts.set(data.messageId, (this.thoughts.get(data.messageId) ?? "") + data.delta);
        return data.delta !== "";
      case "tool.call.started":
        if (this.tools.has(data.toolCallId)) return false;
        this.tools.set(data.toolCallId, { started: data, open: true, progress: "" });
        return true;
      case "tool.call.delta": {
        const tool = this.tools.get(data.toolCallId);
        if (!tool?.open || data.delta === "") return false;
        tool.progress = data.replace ? data.delta : tool.progress + data.delta;
        return true;
      }
      case "tool.call.completed":
      case "tool.call.failed": {
        const tool = this.tools.get(data.toolCallId);
        if (!tool?.open) return false;
        Object.assign(tool, { open: false, progress: "" }, "error" in data && { error: data.error });
        return true;
      }
      case "approval.requested":
        if (this.approvals.has(data.id)) return false;
        this.approvals.set(data.id, { summary: data });
        return true;
      case "approval.resolved": {
        const approval = this.approvals.get(data.approvalId);
        if (approval === undefined || approval.status) return false;
        Object.assign(approval, { status: data.status, reason: data.reason });
        return true;
      }
      case "question.requested":
        if (this.questions.has(data.id)) return false;
        this.questions.set(data.id, { summary: data, open: true });
        return true;
      case "question.answered": {
        const question = this.questions.get(data.id);
        if (!question?.open) return false;
        question.open = false;
        return true;
      }
      case "artifact.created":
        return this.artifacts.size < this.artifacts.add(data.id).size;
      default:
        return true;
    }
  }
}
