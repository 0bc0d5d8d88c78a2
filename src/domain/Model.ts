import * as Schema from "effect/Schema";

/** A model that the Gateway offers. */
export const ModelSummary = Schema.Struct({
  id: Schema.String,
  provider: Schema.String,
  /** `provider/id`: what a `model` parameter takes. */
  ref: Schema.String,
  name: Schema.String,
  contextWindow: Schema.optional(Schema.Number),
  reasoning: Schema.optional(Schema.Boolean),
  available: Schema.optional(Schema.Boolean),
  unavailableReason: Schema.optional(Schema.String),
}).annotations({ identifier: "ModelSummary" });
export interface ModelSummary extends Schema.Schema.Type<typeof ModelSummary> {}

/** Whether the Gateway can sign in to each model provider. */
export const ModelStatus = Schema.Struct({
  providers: Schema.Array(
    Schema.Struct({
      provider: Schema.String,
      displayName: Schema.optional(Schema.String),
      /** The Gateway's own word, such as `static` for a key that does not expire. */
      status: Schema.String,
      /** Milliseconds since the epoch, by the Gateway's clock. */
      expiresAt: Schema.optional(Schema.Number),
    }),
  ),
}).annotations({ identifier: "ModelStatus" });
export interface ModelStatus extends Schema.Schema.Type<typeof ModelStatus> {}
