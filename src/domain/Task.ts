import * as Schema from "effect/Schema";

/** Where a task stands. `unknown` is a status of a newer Gateway. */
export const TaskStatus = Schema.Literal(
  "queued",
  "running",
  "completed",
  "failed",
  "cancelled",
  "timed_out",
  "unknown",
);
export type TaskStatus = typeof TaskStatus.Type;

/** Background work on the Gateway, such as a command that a run left running, or a sub-agent. */
export const TaskSummary = Schema.Struct({
  id: Schema.String,
  status: TaskStatus,
  kind: Schema.optional(Schema.String),
  title: Schema.optional(Schema.String),
  agentId: Schema.optional(Schema.String),
  sessionKey: Schema.optional(Schema.String),
  childSessionKey: Schema.optional(Schema.String),
  /** The id of the task's own work, not of the run that started it. */
  runId: Schema.optional(Schema.String),
  createdAt: Schema.optional(Schema.Union(Schema.Number, Schema.String)),
  endedAt: Schema.optional(Schema.Union(Schema.Number, Schema.String)),
  error: Schema.optional(Schema.String),
}).annotations({ identifier: "TaskSummary" });
export interface TaskSummary extends Schema.Schema.Type<typeof TaskSummary> {}
