import * as Schema from "effect/Schema";

const optionalString = Schema.optional(Schema.String);

/** An agent as the Gateway has it configured. */
export const AgentSummary = Schema.Struct({
  id: Schema.String,
  /** Runs that name no agent go to this one. */
  isDefault: Schema.Boolean,
  name: optionalString,
  /** A folder on the Gateway's host. */
  workspace: optionalString,
  /** As `provider/id`. */
  model: optionalString,
  runtime: optionalString,
  /** The permission mode of a session that has none of its own. */
  defaultPermissionMode: optionalString,
}).annotations({ identifier: "AgentSummary" });
export interface AgentSummary extends Schema.Schema.Type<typeof AgentSummary> {}
