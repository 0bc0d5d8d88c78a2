import * as Schema from "effect/Schema";
import { ArtifactSummary } from "./Artifact.js";
import { TaskSummary } from "./Task.js";

/** Names a run in any process. Store this, not the id alone, for a run in a session of your choosing. */
export const RunRef = Schema.Struct({ runId: Schema.String, sessionKey: Schema.String }).annotations({
  identifier: "RunRef",
});
export interface RunRef extends Schema.Schema.Type<typeof RunRef> {}

/** `accepted` is no ending: a wait reached its deadline while the run goes on. */
export const RunStatus = Schema.Literal("accepted", "completed", "failed", "cancelled", "timed_out");
export type RunStatus = typeof RunStatus.Type;

/** What a run consumed, at least: the Gateway hides some model calls. A figure that the Gateway does not give is absent, never zero. */
export const Usage = Schema.Struct({
  inputTokens: Schema.optional(Schema.Number),
  outputTokens: Schema.optional(Schema.Number),
  totalTokens: Schema.optional(Schema.Number),
  /** Those of `inputTokens` that came from the provider's cache. */
  cacheReadTokens: Schema.optional(Schema.Number),
  /** Those of `inputTokens` that went into it. */
  cacheWriteTokens: Schema.optional(Schema.Number),
  costUsd: Schema.optional(Schema.Number),
}).annotations({ identifier: "Usage" });
export interface Usage extends Schema.Schema.Type<typeof Usage> {}

/** One message of a conversation. */
export const Message = Schema.Struct({
  id: Schema.String,
  role: Schema.Literal("user", "assistant", "tool", "system"),
  text: Schema.String,
  /** The text is the Gateway's stored copy, in which something that looked like a secret may be masked. */
  masked: Schema.optional(Schema.Literal(true)),
  runId: Schema.optional(Schema.String),
  toolName: Schema.optional(Schema.String),
  toolCallId: Schema.optional(Schema.String),
  /** Milliseconds since the epoch, by the Gateway's clock. */
  timestamp: Schema.optional(Schema.Number),
}).annotations({ identifier: "Message" });
export interface Message extends Schema.Schema.Type<typeof Message> {}

/** A tool call that was not allowed to run. The run goes on without it. */
export const Denial = Schema.Struct({
  /**
   * `denied` and `expired` are an approval's endings. The others asked nobody: `refused` by the
   * session's mode, `unattended` while no client was connected, `scope_missing` without `approval.respond`,
   * `masked` because the Gateway hid part of the command.
   */
  cause: Schema.Literal("denied", "expired", "refused", "unattended", "scope_missing", "masked"),
  message: Schema.String,
  toolName: Schema.optional(Schema.String),
  toolCallId: Schema.optional(Schema.String),
  approvalId: Schema.optional(Schema.String),
  command: Schema.optional(Schema.String),
  /** The host and port that the run's network policy blocked. A command that tried to reach it has still run. */
  host: Schema.optional(Schema.String),
  /** The handler's own reason. */
  reason: Schema.optional(Schema.String),
}).annotations({ identifier: "Denial" });
export interface Denial extends Schema.Schema.Type<typeof Denial> {}

/** Why a run did not complete. */
export const SDKError = Schema.Struct({
  code: Schema.Literal(
    "model_error",
    "empty_reply",
    "truncated",
    "gateway_restarted",
    "cut_short",
    "not_started",
    "cancelled",
    "timed_out",
    "output_invalid",
    "limit_exceeded",
    "unpriced",
    "unsupported",
    "companion_lost",
  ),
  message: Schema.String,
  /** Which limit, for `limit_exceeded`. */
  limit: Schema.optional(Schema.Literal("tokens", "costUsd", "toolCalls")),
  /** The cause should pass, and the run left no side effects. */
  retryable: Schema.Boolean,
}).annotations({ identifier: "SDKError" });
export interface SDKError extends Schema.Schema.Type<typeof SDKError> {}

/** What became of the place that a run was given. */
export const EnvironmentReport = Schema.Struct({
  provider: Schema.String,
  retained: Schema.Boolean,
  path: Schema.optional(Schema.String),
  branch: Schema.optional(Schema.String),
  /** The git ref that holds all of a released worktree's work, including what a patch lacks. */
  snapshotRef: Schema.optional(Schema.String),
}).annotations({ identifier: "EnvironmentReport" });
export interface EnvironmentReport extends Schema.Schema.Type<typeof EnvironmentReport> {}

const Instant = Schema.Union(Schema.Number, Schema.String);

/** The outcome of a run. */
export const RunResult = Schema.Struct({
  runId: Schema.String,
  status: RunStatus,
  sessionId: Schema.optional(Schema.String),
  sessionKey: Schema.optional(Schema.String),
  taskId: Schema.optional(Schema.String),
  startedAt: Schema.optional(Instant),
  endedAt: Schema.optional(Instant),
  output: Schema.optional(
    Schema.Struct({
      /** The whole last message. */
      text: Schema.optional(Schema.String),
      /** Everything that the agent said in this run, oldest first. */
      messages: Schema.optional(Schema.Array(Message)),
      /** The JSON that the `output` schema accepted. A `CompletedRun` has it decoded. */
      value: Schema.optional(Schema.Unknown),
    }),
  ),
  usage: Schema.optional(Usage),
  artifacts: Schema.optional(Schema.Array(ArtifactSummary)),
  error: Schema.optional(SDKError),
  /** Whether a tool that can write ran. */
  sideEffects: Schema.Literal("none", "possible"),
  denials: Schema.Array(Denial),
  /** The run completed, but it changed nothing and its last tool call was denied. So its task is probably not done. */
  blocked: Schema.optional(Schema.Literal(true)),
  /** The commands that it left running. */
  tasks: Schema.optional(Schema.Array(TaskSummary)),
  environment: Schema.optional(EnvironmentReport),
  /** What went wrong around the run without changing its status, such as a failed clean-up. */
  warnings: Schema.optional(Schema.Array(Schema.String)),
}).annotations({ identifier: "RunResult" });
export interface RunResult extends Schema.Schema.Type<typeof RunResult> {}

/** The result of a run that completed. `A` is what its `output` schema decodes to. */
export interface CompletedRun<A = undefined> extends RunResult {
  readonly status: "completed";
  readonly sessionKey: string;
  readonly output: { readonly text: string; readonly messages: ReadonlyArray<Message>; readonly value: A };
}
