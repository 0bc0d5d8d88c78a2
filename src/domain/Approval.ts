import * as Schema from "effect/Schema";

/** An answer to an approval. `allow-always` holds for the whole agent, in every session. */
export const Decision = Schema.Literal("allow-once", "allow-always", "deny");
export type Decision = typeof Decision.Type;

/** How an approval ended. */
export const ApprovalOutcome = Schema.Literal("granted", "denied", "expired", "cancelled");
export type ApprovalOutcome = typeof ApprovalOutcome.Type;

/** A request for permission to act. */
export const ApprovalSummary = Schema.Struct({
  id: Schema.String,
  runId: Schema.optional(Schema.String),
  sessionId: Schema.optional(Schema.String),
  sessionKey: Schema.optional(Schema.String),
  /** `tool` is a tool's call, such as `exec` for a shell command; `plugin` is whatever a plugin asks about, and `system` a change to the Gateway. */
  kind: Schema.Literal("tool", "plugin", "system"),
  summary: Schema.String,
  toolName: Schema.optional(Schema.String),
  toolCallId: Schema.optional(Schema.String),
  /** What a plugin wants to do, in its own words. */
  action: Schema.optional(Schema.String),
  command: Schema.optional(Schema.String),
  cwd: Schema.optional(Schema.String),
  /** The names of variables that the agent sets for the command, without their showing in it. */
  envKeys: Schema.optional(Schema.Array(Schema.String)),
  /** With the companion: the call's exact arguments. */
  args: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
  /** With the companion: the real paths of the files that it names, of the run's folder and of the agent's workspace. */
  paths: Schema.optional(Schema.Array(Schema.String)),
  folder: Schema.optional(Schema.String),
  workspace: Schema.optional(Schema.String),
  /** The command will run in the run's sandbox. */
  sandboxed: Schema.optional(Schema.Literal(true)),
  /** Set when a sub-agent asks. */
  childSessionKey: Schema.optional(Schema.String),
  /** The Gateway hid or cut part of the command, so it can only be denied. */
  masked: Schema.optional(Schema.Literal(true)),
  /** The Gateway rates few requests, and `unknown` does not mean safe. */
  risk: Schema.Literal("low", "medium", "high", "unknown"),
  decisions: Schema.Array(Decision),
  /** Milliseconds since the epoch, by the Gateway's clock. */
  expiresAt: Schema.optional(Schema.Number),
  /** Whether `allow-always` is on offer. */
  reusable: Schema.Boolean,
}).annotations({ identifier: "ApprovalSummary" });
export interface ApprovalSummary extends Schema.Schema.Type<typeof ApprovalSummary> {}

/** What an approval handler decides. `ask-user` leaves the request open for a person. */
export interface ApprovalAnswer {
  readonly decision: Decision | "ask-user";
  /** Kept in the event and span. The model reads that of a denial. */
  readonly reason?: string | undefined;
  /** @internal The paths that a rule took to be in the run's folder. */
  readonly inside?: ReadonlyArray<string> | undefined;
}

/** The optional note on an answer. */
export interface AnswerOptions {
  readonly reason?: string | undefined;
}

/** A request as a handler gets it. The handler returns the value of one of these methods. */
export interface ApprovalRequest extends ApprovalSummary {
  approveOnce(options?: AnswerOptions): ApprovalAnswer;
  /** Holds for the whole agent, in every session. Where it is not on offer, it approves once. */
  approveAlways(options?: AnswerOptions): ApprovalAnswer;
  deny(options?: AnswerOptions): ApprovalAnswer;
  /** Leaves the request open, for a person to answer through `Approvals`. */
  askUser(options?: AnswerOptions): ApprovalAnswer;
}

const answer =
  (decision: ApprovalAnswer["decision"]) =>
  (options?: AnswerOptions): ApprovalAnswer => ({ decision, reason: options?.reason });

export const approvalRequest = (summary: ApprovalSummary): ApprovalRequest => ({
  ...summary,
  approveOnce: answer("allow-once"),
  approveAlways: answer("allow-always"),
  deny: answer("deny"),
  askUser: answer("ask-user"),
});
