import * as Schema from "effect/Schema";

/** Compare it with `true` or `false`: the string is truthy. */
const Flag = Schema.Literal(true, false, "unknown");

/** Where a tool comes from. */
export const ToolSource = Schema.Literal("openclaw", "mcp", "plugin", "channel", "runtime", "app", "unknown");
export type ToolSource = typeof ToolSource.Type;

/** A tool that an agent may have. What the Gateway does not tell is `"unknown"`. */
export const ToolSummary = Schema.Struct({
  name: Schema.String,
  label: Schema.String,
  description: Schema.String,
  source: ToolSource,
  pluginId: Schema.optional(Schema.String),
  mcpServer: Schema.optional(Schema.String),
  /** A summary of its parameters. No Gateway gives one yet. */
  schema: Schema.Union(
    Schema.Literal("unknown"),
    Schema.Record({ key: Schema.String, value: Schema.Unknown }),
  ),
  /** `ask` a handler, `review` by a model that may then ask, `deny` or `allow` without asking. */
  approvalPolicy: Schema.Literal("ask", "review", "deny", "allow", "unknown"),
  /** Commands on the Gateway's own allowlist run unasked even so. */
  requiresApproval: Flag,
  /** The runtimes that it works in. No Gateway tells yet. */
  runtimeCompatibility: Schema.Literal("unknown"),
  /** The Gateway has it, but does not offer it in this session. */
  hidden: Flag,
  readOnly: Flag,
  canWrite: Flag,
  /** It reaches the files, processes or devices of the Gateway's host or of a node. */
  actsOnHost: Flag,
  risk: Schema.Literal("low", "medium", "high", "unknown"),
}).annotations({ identifier: "ToolSummary" });
export interface ToolSummary extends Schema.Schema.Type<typeof ToolSummary> {}

/** The tools of one session, as they stood when they were read. */
export interface ToolSpace {
  list(): ReadonlyArray<ToolSummary>;
  get(name: string): ToolSummary | undefined;
  /** The Gateway's warnings, such as that an MCP server's tools show only after a run. */
  readonly notices: ReadonlyArray<string>;
}

/** What a tool that was called directly gave. */
export interface ToolResult {
  readonly toolName: string;
  readonly source: ToolSource;
  /** The text parts of `output`. */
  readonly text: string;
  /** The tool's own result, usually `{ content, details }`. */
  readonly output: unknown;
}
