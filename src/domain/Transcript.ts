import type { ApprovalSummary } from "./Approval.js";
import type { ArtifactSummary } from "./Artifact.js";
import type { OpenClawEvent } from "./Event.js";
import { isTerminal } from "./isTerminal.js";
import type { QuestionSummary } from "./Question.js";
import type { RunResult, RunStatus } from "./RunResult.js";
import { storedAnswers } from "./storedAnswers.js";
import type { TaskSummary } from "./Task.js";

/** Something that the agent said or thought. */
export interface TranscriptMessage {
  /** `user` is a person's message: a steer or, in a conversation, a prompt. */
  readonly kind: "message" | "thinking" | "user";
  readonly id: string;
  readonly text: string;
  /** The text is the Gateway's stored copy, and may be masked. */
  readonly masked?: true | undefined;
  /** A steer that the Gateway has and that the agent has yet to read. Only a conversation's history shows those. */
  readonly waiting?: true | undefined;
}

/** A tool call as it stands. `output` is its progress, its result or its error. */
export interface TranscriptToolCall {
  readonly kind: "tool";
  readonly id: string;
  readonly toolName: string;
  readonly args: unknown;
  readonly status: "running" | "completed" | "failed";
  readonly output: string;
  readonly exitCode?: number | undefined;
  readonly parentToolCallId?: string | undefined;
  /** For a call that asked a person questions: the answers, by each question's id. */
  readonly answers?: Readonly<Record<string, ReadonlyArray<string>>> | undefined;
}

/** One entry of a run's timeline. */
export type TranscriptItem = TranscriptMessage | TranscriptToolCall;

/** A run as its events so far describe it. */
export interface Transcript {
  readonly status: "pending" | "queued" | "running" | Exclude<RunStatus, "accepted">;
  /** Messages, thoughts and tool calls, in the order that they began. */
  readonly items: ReadonlyArray<TranscriptItem>;
  readonly messages: ReadonlyArray<TranscriptMessage>;
  readonly toolCalls: ReadonlyArray<TranscriptToolCall>;
  /** The approvals that are open. */
  readonly approvals: ReadonlyArray<ApprovalSummary>;
  /** The questions that are open. */
  readonly questions: ReadonlyArray<QuestionSummary>;
  readonly artifacts: ReadonlyArray<ArtifactSummary>;
  /** Its sub-agents and long commands. */
  readonly tasks: ReadonlyArray<TaskSummary>;
  readonly result?: RunResult | undefined;
  /** The id of the last event, to resume after. */
  readonly cursor?: string | undefined;
}

const empty: Transcript = {
  status: "pending",
  items: [],
  messages: [],
  toolCalls: [],
  approvals: [],
  questions: [],
  artifacts: [],
  tasks: [],
};

const put = <A extends { readonly id: string }>(list: ReadonlyArray<A>, item: A): ReadonlyArray<A> => {
  const at = list.findLastIndex(({ id }) => id === item.id);
  return at < 0 ? [...list, item] : list.with(at, item);
};

const without = <A extends { readonly id: string }>(list: ReadonlyArray<A>, id: string): ReadonlyArray<A> =>
  list.filter((item) => item.id !== id);

const textOf = ({ items }: Transcript, id: string): string =>
  items.findLast((item): item is TranscriptMessage => item.id === id)?.text ?? "";

const withMessage = (
  { items, messages }: Transcript,
  id: string,
  text: string,
  masked?: true,
): Partial<Transcript> => {
  // An empty replacement withdraws text that the Gateway did not keep.
  if (text === "") return { items: without(items, id), messages: without(messages, id) };
  const message = { kind: "message", id, text, ...(masked && { masked }) } as const;
  return { items: put(items, message), messages: put(messages, message) };
};

const withTool = ({ items, toolCalls }: Transcript, call: TranscriptToolCall): Partial<Transcript> => ({
  items: put(items, call),
  toolCalls: put(toolCalls, call),
});

/** A command that outlasted its call ends with its task. */
const endedCommand = (state: Transcript, { runId = "", status, error }: TaskSummary): Partial<Transcript> => {
  const call = state.toolCalls.find(
    (one) =>
      one.status === "running" &&
      new RegExp(`\\(session ${runId.replace(/^exec:|[^\w-]/g, "")}[,)]`).test(one.output),
  );
  if (call === undefined || status === "running" || status === "queued") return {};
  const exitCode = status === "completed" ? 0 : Number(/exit code (\d+)/.exec(error ?? "")?.[1]);
  return withTool(
    state,
    Number.isNaN(exitCode)
      ? { ...call, status: "failed", output: error ?? status }
      : { ...call, status: "completed", exitCode },
  );
};

const changeBy = (state: Transcript, event: OpenClawEvent): Partial<Transcript> => {
  if (isTerminal(event)) return { status: event.data.status as Transcript["status"], result: event.data };
  const { type, data } = event;
  const call = (id: string, toolName: string): TranscriptToolCall =>
    state.toolCalls.findLast((known) => known.id === id) ?? {
      kind: "tool",
      id,
      toolName,
      args: undefined,
      status: "running",
      output: "",
    };
  switch (type) {
    case "run.queued":
      return { status: "queued" };
    case "run.started":
      return { status: "running" };
    case "run.steered": {
      const at = state.items.findLastIndex(({ id }) => id === data.after) + 1 || state.items.length;
      return { items: state.items.toSpliced(at, 0, { kind: "user", id: data.id, text: data.input }) };
    }
    case "task.updated":
      // A transcript that an earlier release stored has no such list.
      return { tasks: put(state.tasks ?? [], data), ...endedCommand(state, data) };
    case "assistant.delta":
      return withMessage(state, data.messageId, textOf(state, data.messageId) + data.delta);
    case "assistant.message":
      return withMessage(state, data.messageId, data.text, data.masked);
    case "thinking.delta": {
      const text = textOf(state, data.messageId) + data.delta;
      return { items: put(state.items, { kind: "thinking", id: data.messageId, text }) };
    }
    case "tool.call.started": {
      const { args, parentToolCallId } = data;
      return withTool(state, { ...call(data.toolCallId, data.toolName), args, parentToolCallId });
    }
    case "tool.call.delta": {
      const known = call(data.toolCallId, data.toolName);
      return withTool(state, { ...known, output: (data.replace ? "" : known.output) + data.delta });
    }
    case "tool.call.completed": {
      const { output, exitCode } = data;
      const known = call(data.toolCallId, data.toolName);
      const answers = storedAnswers(known.toolName, known.args, output);
      return withTool(state, {
        ...known,
        status: data.running ? "running" : "completed",
        output,
        exitCode,
        ...(answers && { answers }),
      });
    }
    case "tool.call.failed":
      return withTool(state, {
        ...call(data.toolCallId, data.toolName),
        status: "failed",
        output: data.error,
      });
    case "approval.requested":
      return { approvals: put(state.approvals, data) };
    case "approval.resolved":
      return { approvals: without(state.approvals, data.approvalId) };
    case "question.requested":
      return { questions: put(state.questions, data) };
    case "question.answered":
      return { questions: without(state.questions, data.id) };
    case "artifact.created":
    case "artifact.updated":
      return { artifacts: put(state.artifacts, data) };
    default:
      return {};
  }
};

const reduce = (state: Transcript, event: OpenClawEvent): Transcript => ({
  // A replay from the start, as after `onExpired: "restart"`, begins a new picture.
  ...(event.type === "run.created" ? empty : { ...state, ...changeBy(state, event) }),
  cursor: event.id,
});

/** The pure fold of one run's events, for any UI. */
export const Transcript: {
  readonly empty: Transcript;
  /** Gives a new transcript, and shares with the old one whatever did not change. */
  readonly reduce: (transcript: Transcript, event: OpenClawEvent) => Transcript;
  readonly fromEvents: (events: Iterable<OpenClawEvent>) => Transcript;
} = { empty, reduce, fromEvents: (events) => Array.from(events).reduce(reduce, empty) };

/** Adds waiting steers to the end of a run that is going, unless it has read them since. */
export const withWaitingSteers = <T extends Transcript>(
  transcript: T,
  steers: ReadonlyArray<TranscriptItem>,
): T => {
  const unread = steers.filter((steer) => !transcript.items.some(({ id }) => id === steer.id));
  return unread.length === 0 || transcript.result
    ? transcript
    : { ...transcript, items: [...transcript.items, ...unread] };
};
