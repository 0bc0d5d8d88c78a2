import * as Schema from "effect/Schema";

const optionalString = Schema.optional(Schema.String);

/** How a session treats commands. `inherit` leaves it to the session or its agent, which may not ask at all. */
export const PermissionMode = Schema.Literal("guarded", "read-only", "workspace", "full", "inherit");
export type PermissionMode = typeof PermissionMode.Type;

/** A conversation with an agent, as it stood when it was read. */
export const SessionSummary = Schema.Struct({
  key: Schema.String,
  /** Names the transcript, and changes when the session is reset. Calls take the `key`. */
  sessionId: optionalString,
  agentId: optionalString,
  label: optionalString,
  /** As `provider/id`. */
  model: optionalString,
  /** Absent when the session follows its agent, which by default runs any command unasked. */
  permissionMode: optionalString,
  /** Whether a run is going on in it. */
  active: Schema.Boolean,
  archived: Schema.Boolean,
  /** How its last turn ended, in the Gateway's view. A run's own result is exact. */
  lastStatus: Schema.optional(Schema.Literal("completed", "failed", "cancelled", "timed_out")),
  /** Milliseconds since the epoch, by the Gateway's clock. */
  createdAt: Schema.optional(Schema.Number),
  updatedAt: Schema.optional(Schema.Number),
}).annotations({ identifier: "SessionSummary" });
export interface SessionSummary extends Schema.Schema.Type<typeof SessionSummary> {}

/** What compacting a session did. */
export interface Compaction {
  readonly compacted: boolean;
  /** Why nothing was compacted. */
  readonly reason?: string | undefined;
  /** What the model now has in place of the older messages. */
  readonly summary?: string | undefined;
  readonly tokensBefore?: number | undefined;
  readonly tokensAfter?: number | undefined;
  /** How many lines of the transcript `maxLines` left. */
  readonly kept?: number | undefined;
}

/** `none` lets a run reach the Gateway's other sessions, as far as the Gateway's own settings do. */
export type Isolation = "confined" | "none";

/** The modes that ask nobody can reach everything anyway. */
export const isConfined = (isolation: Isolation | undefined, mode: PermissionMode | undefined): boolean =>
  isolation !== "none" && mode !== "inherit" && mode !== "full";

/** What runs a session's model: the Gateway's own runtime `openclaw`, or another that the Gateway has. */
export type Runtime = "openclaw" | "codex" | "claude-cli" | (string & {});
