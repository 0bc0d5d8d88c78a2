import { blockedHostsIn } from "../../companion/network.js";
import type { ApprovalOutcome, ApprovalSummary } from "../../domain/Approval.js";
import type { EventData, EventType, OpenClawEvent } from "../../domain/Event.js";
import { agentOf } from "../../domain/ids.js";
import type { QuestionSummary } from "../../domain/Question.js";
import type { RunRef } from "../../domain/RunResult.js";
import type { TaskSummary } from "../../domain/Task.js";
import type { Origin } from "../../events/entries.js";
import type { Emit, MemoryJournal } from "../../events/Journal.js";
import type { Log } from "../../events/Log.js";
import { hasEnded } from "../../resources/tasks.js";
import { type LeftGoing, leftGoing } from "./leftGoing.js";

export interface ToldMessage {
  readonly id: string;
  text: string;
  /** Whether its latest event was an `assistant.message`, which has its whole text. */
  whole: boolean;
  masked?: true | undefined;
}

export interface ToldTool {
  readonly started: EventData<"tool.call.started">;
  open: boolean;
  /** Its output so far, kept only while it is open. */
  progress: string;
  error?: string;
  /** The hosts that the sandbox kept its command from. */
  blockedHosts?: ReadonlyArray<string>;
}

export interface ToldApproval {
  readonly summary: ApprovalSummary;
  status?: ApprovalOutcome;
  reason?: string | undefined;
}

interface ToldQuestion {
  readonly summary: QuestionSummary;
  open: boolean;
}

export interface RunSubject {
  readonly runId: string;
  sessionKey: string;
  agentId: string | undefined;
  sessionId: string | undefined;
}

type View<Told> = ReadonlyMap<string, Readonly<Told>>;
type Listener = (event: OpenClawEvent) => void;
type Fact = { [Type in EventType]: { readonly type: Type; readonly data: EventData<Type> } }[EventType];

const addIfNew = (ids: Set<string>, id: string): boolean => {
  const isNew = !ids.has(id);
  ids.add(id);
  return isNew;
};

/**
 * What a run's stream has said so far. Every event of a run passes through `tell`, which is what keeps
 * the stream well-formed: `run.created` first, nothing twice, nothing closed that is not open.
 */
export class Story {
  readonly #subject: RunSubject;
  #input: string | undefined;
  #created = false;
  #queued = false;
  #started: EventData<"run.started"> | undefined;
  #ended = false;
  readonly #messages = new Map<string, ToldMessage>();
  readonly #thoughts = new Map<string, string>();
  readonly #tools = new Map<string, ToldTool>();
  readonly #approvals = new Map<string, ToldApproval>();
  readonly #questions = new Map<string, ToldQuestion>();
  readonly #artifacts = new Set<string>();
  readonly #steers = new Set<string>();
  readonly #tasks = new Map<string, TaskSummary>();
  readonly #work = new Map<string, LeftGoing>();
  readonly #listeners = new Set<Listener>();
  readonly #recorders = new Set<Listener>();

  readonly messages: View<ToldMessage> = this.#messages;
  readonly thoughts: ReadonlyMap<string, string> = this.#thoughts;
  readonly tools: View<ToldTool> = this.#tools;
  readonly approvals: View<ToldApproval> = this.#approvals;
  readonly steers: ReadonlySet<string> = this.#steers;
  readonly tasks: View<TaskSummary> = this.#tasks;
  /** The sub-agents and long commands, by the id of the tool call that started each. */
  readonly work: View<LeftGoing> = this.#work;
  readonly questions: View<ToldQuestion> = this.#questions;

  /** `told` is what an earlier process already said of this run. */
  constructor(
    { runId, sessionKey }: RunRef,
    private readonly journal: MemoryJournal,
    readonly log: Log,
    told: ReadonlyArray<OpenClawEvent> = [],
  ) {
    this.#subject = { runId, sessionKey, agentId: agentOf(sessionKey), sessionId: undefined };
    for (const event of told) this.admit(event);
  }

  /** The run, session and agent that the events are about. */
  get subject(): Readonly<RunSubject> {
    return this.#subject;
  }

  get created(): boolean {
    return this.#created;
  }

  get queued(): boolean {
    return this.#queued;
  }

  get started(): EventData<"run.started"> | undefined {
    return this.#started;
  }

  /** Only before the first event, for a run that turns out to be on another Gateway. */
  moveTo(sessionKey: string): void {
    Object.assign(this.#subject, { sessionKey, agentId: agentOf(sessionKey) });
  }

  /** The prompt as it was written, which the Gateway's copy may not be. */
  introduce(input: string): void {
    this.#input = input;
  }

  identify(sessionId: string | undefined): void {
    this.#subject.sessionId ??= sessionId;
  }

  /** Hears every event but the pieces of text. */
  listen(listener: Listener): void {
    this.#listeners.add(listener);
  }

  /** Hears every event, and before the listeners do. */
  record(recorder: Listener): void {
    this.#recorders.add(recorder);
  }

  readonly tell: Emit = (type, data, origin) => {
    if (!this.#created && type !== "run.created")
      this.tell("run.created", {}, { recovered: origin?.recovered });
    const told =
      type === "run.created" && this.#input !== undefined ? ({ input: this.#input } as typeof data) : data;
    if (this.admit({ type, data } as Fact)) this.emit(type, told, origin);
  };

  message(id: string): Readonly<ToldMessage> {
    let message = this.#messages.get(id);
    if (message === undefined) {
      message = { id, text: "", whole: false };
      this.#messages.set(id, message);
    }
    return message;
  }

  moveLast(messageId: string): void {
    const message = this.message(messageId);
    this.#messages.delete(messageId);
    this.#messages.set(messageId, message);
  }

  /** A faster `tell` for one more piece of an open message, which is what most events are. */
  extend(message: ToldMessage, delta: string, origin: Origin | undefined): void {
    if (delta === "" || this.#ended) return;
    message.text += delta;
    message.whole = false;
    this.emit("assistant.delta", { messageId: message.id, delta }, origin);
  }

  get openApprovals(): ReadonlyArray<ApprovalSummary> {
    return [...this.#approvals.values()].flatMap(({ summary, status }) => (status ? [] : [summary]));
  }

  get openQuestions(): ReadonlyArray<QuestionSummary> {
    return [...this.#questions.values()].flatMap(({ summary, open }) => (open ? [summary] : []));
  }

  /**
   * Closes the tool calls and requests that are still open. The Gateway closes them too, but only after the run's last
   * event.
   */
  closeAll(): void {
    for (const { id } of this.openApprovals)
      this.tell("approval.resolved", { approvalId: id, status: "cancelled" });
    for (const { id } of this.openQuestions) this.tell("question.answered", { id, status: "cancelled" });
    for (const { started } of [...this.#tools.values()].reverse()) {
      const { toolCallId, toolName } = started;
      this.tell("tool.call.failed", { toolCallId, toolName, error: "The run ended before this tool did." });
    }
  }

  private readonly emit: Emit = (type, data, origin) => {
    const { journal, log } = this;
    if (type === "assistant.delta" && origin === undefined) {
      // A piece becomes an event only if somebody asks for one.
      const piece = journal.appendPiece(log, this.#subject, data as EventData<"assistant.delta">);
      for (const recorder of this.#recorders) recorder(piece.event);
      return;
    }
    const event = journal.append(log, this.#subject, type, data, origin);
    for (const recorder of this.#recorders) recorder(event);
    if (type !== "assistant.delta") for (const listener of this.#listeners) listener(event);
  };

  /** Updates the story's state with an event. Returns false if the event repeats what was told, or is out of place. */
  private admit({ type, data }: Fact): boolean {
    if (this.#ended) return false;
    switch (type) {
      case "run.created":
        if (this.#created) return false;
        this.#created = true;
        return true;
      case "run.queued":
        if (this.#queued || this.#started) return false;
        this.#queued = true;
        return true;
      case "run.started":
        if (this.#started) return false;
        this.#started = data;
        return true;
      case "run.completed":
      case "run.failed":
      case "run.cancelled":
      case "run.timed_out":
        this.#ended = true;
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
        this.#thoughts.set(data.messageId, (this.#thoughts.get(data.messageId) ?? "") + data.delta);
        return data.delta !== "";
      case "tool.call.started":
        if (this.#tools.has(data.toolCallId)) return false;
        this.#tools.set(data.toolCallId, { started: data, open: true, progress: "" });
        return true;
      case "tool.call.delta": {
        const tool = this.#tools.get(data.toolCallId);
        if (!tool?.open || data.delta === "") return false;
        tool.progress = data.replace ? data.delta : tool.progress + data.delta;
        return true;
      }
      case "tool.call.completed":
      case "tool.call.failed": {
        const tool = this.#tools.get(data.toolCallId);
        if (!tool?.open) return false;
        Object.assign(tool, { open: false, progress: "" }, "error" in data && { error: data.error });
        const text = "error" in data ? data.error : data.output;
        if (/^(exec|process)$/.test(data.toolName) && text) tool.blockedHosts = blockedHostsIn(text);
        const work = "output" in data && leftGoing(data.toolName, tool.started.args, data.output);
        if (work) this.#work.set(data.toolCallId, work);
        return true;
      }
      case "approval.requested":
        if (this.#approvals.has(data.id)) return false;
        this.#approvals.set(data.id, { summary: data });
        return true;
      case "approval.resolved": {
        const approval = this.#approvals.get(data.approvalId);
        if (approval === undefined || approval.status) return false;
        Object.assign(approval, { status: data.status, reason: data.reason });
        return true;
      }
      case "question.requested":
        if (this.#questions.has(data.id)) return false;
        this.#questions.set(data.id, { summary: data, open: true });
        return true;
      case "question.answered": {
        const question = this.#questions.get(data.id);
        if (!question?.open) return false;
        question.open = false;
        return true;
      }
      case "run.steered":
        return addIfNew(this.#steers, data.id);
      case "task.updated": {
        const before = this.#tasks.get(data.id);
        if (before && (before.status === data.status || hasEnded(before))) return false;
        this.#tasks.set(data.id, data);
        return true;
      }
      case "artifact.created":
        return addIfNew(this.#artifacts, data.id);
      default:
        return true;
    }
  }
}
