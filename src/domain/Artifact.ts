import * as Schema from "effect/Schema";

/** Describes something that a run made. It need not be a local file: get its bytes from `Artifacts`. */
export const ArtifactSummary = Schema.Struct({
  id: Schema.String,
  type: Schema.Literal(
    "file",
    "patch",
    "diff",
    "log",
    "media",
    "screenshot",
    "trajectory",
    "pull_request",
    "workspace",
  ),
  createdAt: Schema.String,
  runId: Schema.optional(Schema.String),
  sessionId: Schema.optional(Schema.String),
  title: Schema.optional(Schema.String),
  mimeType: Schema.optional(Schema.String),
  sizeBytes: Schema.optional(Schema.Number),
  expiresAt: Schema.optional(Schema.String),
  /** The changed files that a patch lacks. Absent when it is whole. */
  omittedFiles: Schema.optional(Schema.Array(Schema.String)),
}).annotations({ identifier: "ArtifactSummary" });
export interface ArtifactSummary extends Schema.Schema.Type<typeof ArtifactSummary> {}
