import * as Schema from "effect/Schema";
import { ApprovalOutcome, ApprovalSummary, Decision } from "./Approval.js";
import { ArtifactSummary } from "./Artifact.js";
import { QuestionSummary } from "./Question.js";
import { RunResult } from "./RunResult.js";
import { TaskSummary } from "./Task.js";

const optionalString = Schema.optional(Schema.String);

const envelope = {
  version: Schema.Literal(1),
  /** A cursor: `events({ after: id })` gives what came later. */
  id: Schema.String,
  ts: Schema.Number,
  runId: optionalString,
  sessionId: optionalString,
  sessionKey: optionalString,
  taskId: optionalString,
  agentId: optionalString,
  /** The event was rebuilt from the transcript, not heard as it happened. */
  recovered: Schema.optional(Schema.Literal(true)),
  /** The Gateway's own payload, if the client asked for `raw`. */
  raw: Schema.optional(Schema.Unknown),
};

const event = <const Type extends string, Data extends Schema.Schema.Any>(type: Type, data: Data) =>
  Schema.Struct({ ...envelope, type: Schema.Literal(type), data });

const TextDelta = Schema.Struct({ messageId: Schema.String, delta: Schema.String });
const toolCall = { toolCallId: Schema.String, toolName: Schema.String };
const SessionChange = Schema.Struct({ sessionKey: Schema.String, reason: optionalString });

const dataByType = {
  /** The prompt is there for a run that this SDK started in a session of the caller's naming. */
  "run.created": Schema.Struct({ input: optionalString }),
  "run.queued": Schema.Struct({ waitingFor: Schema.Literal("session", "runtime") }),
  "run.started": Schema.Struct({ startedAt: Schema.optional(Schema.Number) }),
  /** The agent read a message that was added to the run. If it is told late, `after` names the item before it. */
  "run.steered": Schema.Struct({
    id: Schema.String,
    input: Schema.String,
    after: Schema.optional(Schema.String),
  }),
  "run.completed": RunResult,
  "run.failed": RunResult,
  "run.cancelled": RunResult,
  "run.timed_out": RunResult,
  "assistant.delta": TextDelta,
  /** Replaces all earlier text of that message. */
  "assistant.message": Schema.Struct({
    messageId: Schema.String,
    text: Schema.String,
    /** The text is the Gateway's stored copy, and may be masked. */
    masked: Schema.optional(Schema.Literal(true)),
  }),
  "thinking.delta": TextDelta,
  "tool.call.started": Schema.Struct({
    ...toolCall,
    args: Schema.optional(Schema.Unknown),
    /** Set on a tool that the agent called through another one. */
    parentToolCallId: optionalString,
    /** Set on a tool of the app's own. */
    source: Schema.optional(Schema.Literal("app")),
    readOnly: Schema.optional(Schema.Boolean),
  }),
  /** More output, or with `replace`, all of it anew. */
  "tool.call.delta": Schema.Struct({
    ...toolCall,
    delta: Schema.String,
    replace: Schema.optional(Schema.Literal(true)),
  }),
  /** A command that exits with another code than 0 still completes. */
  "tool.call.completed": Schema.Struct({
    ...toolCall,
    output: Schema.String,
    exitCode: Schema.optional(Schema.Number),
    /** The command goes on as a task, and `task.updated` tells its end. */
    running: Schema.optional(Schema.Literal(true)),
  }),
  "tool.call.failed": Schema.Struct({ ...toolCall, error: Schema.String }),
  "approval.requested": Schema.Struct({ ...ApprovalSummary.fields, approvalId: Schema.String }),
  "approval.resolved": Schema.Struct({
    approvalId: Schema.String,
    status: ApprovalOutcome,
    decision: Schema.optional(Decision),
    /** The reason that this client's handler gave. */
    reason: optionalString,
  }),
  "question.requested": QuestionSummary,
  "question.answered": Schema.Struct({
    id: Schema.String,
    status: Schema.Literal("answered", "cancelled", "expired"),
    /** By `questionId`, without the secret ones. */
    answers: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Array(Schema.String) })),
  }),
  "artifact.created": ArtifactSummary,
  "artifact.updated": ArtifactSummary,
  "session.created": SessionChange,
  "session.updated": SessionChange,
  "session.compacted": SessionChange,
  "task.updated": TaskSummary,
  "git.branch": Schema.Struct({ branch: Schema.String, baseRef: optionalString }),
  "git.diff": Schema.Struct({
    files: Schema.Array(
      Schema.Struct({
        path: Schema.String,
        status: Schema.String,
        additions: Schema.optional(Schema.Number),
        deletions: Schema.optional(Schema.Number),
      }),
    ),
  }),
  "git.pr": Schema.Struct({
    url: Schema.String,
    number: Schema.optional(Schema.Number),
    title: optionalString,
    state: optionalString,
    branch: optionalString,
  }),
};

/** One of the 28 event types. */
export type EventType = keyof typeof dataByType;

export const eventTypes = Object.keys(dataByType) as ReadonlyArray<EventType>;

/** The `data` of one type of event. */
export type EventData<Type extends EventType> = (typeof dataByType)[Type]["Type"];

/** The event of one type. */
export interface EventOf<Type extends EventType> extends Schema.Struct.Type<typeof envelope> {
  readonly type: Type;
  readonly data: EventData<Type>;
}

/** Something that happened on the Gateway. Switch on `type` to narrow `data`. */
export type OpenClawEvent = { [Type in EventType]: EventOf<Type> }[EventType];

/** The Schema of an event, which is plain JSON. */
export const OpenClawEvent = Schema.suspend(
  () =>
    // The table pairs each type with its data, which `map` cannot carry in its types.
    Schema.Union(
      ...eventTypes.map((type) => event(type, dataByType[type])),
    ) as unknown as Schema.Schema<OpenClawEvent>,
).annotations({ identifier: "OpenClawEvent" });

/** The last event of a run. Its `data` is the result. */
export type TerminalEvent = Extract<
  OpenClawEvent,
  { readonly type: "run.completed" | "run.failed" | "run.cancelled" | "run.timed_out" }
>;
