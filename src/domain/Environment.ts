import * as Schema from "effect/Schema";

/** A machine that the Gateway can run sessions on: its own host, a paired node or a worker. */
export const EnvironmentSummary = Schema.Struct({
  id: Schema.String,
  /** Such as `local`, `node` or `worker`. */
  type: Schema.String,
  status: Schema.Literal("available", "unavailable", "starting", "stopping", "error", "unknown"),
  label: Schema.optional(Schema.String),
  platform: Schema.optional(Schema.String),
  /** Whether it can host sessions. */
  sessionHost: Schema.optional(Schema.Boolean),
  capabilities: Schema.Array(Schema.String),
  /** What went wrong with a worker. */
  error: Schema.optional(Schema.String),
}).annotations({ identifier: "EnvironmentSummary" });
export interface EnvironmentSummary extends Schema.Schema.Type<typeof EnvironmentSummary> {}
