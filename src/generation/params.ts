import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import type * as Duration from "effect/Duration";
import * as Schema from "effect/Schema";
import { mostInstructionChars } from "../companion/protocol.js";
import { decodeInput, Millis, Name } from "../domain/input.js";
import type { Usage } from "../domain/RunResult.js";
import { AnySchema, type OutputSchema } from "../domain/shape.js";

/** What to ask a model. */
export interface GenerateParams<A = undefined> {
  /** The prompt. The model reads it exactly as it is. */
  readonly input: string;
  /** The whole system prompt. By default there is none. */
  readonly instructions?: string | undefined;
  /** Asks for JSON of this shape, and gives it decoded as `value`. */
  readonly output?: OutputSchema<A> | undefined;
  /** How often an answer that does not fit `output` is sent back. The default is 2. */
  readonly outputRetries?: number | undefined;
  /** As `provider/id`, or an alias. The default is the agent's model. */
  readonly model?: string | undefined;
  /** The agent whose models and credentials are used. Nothing else of it reaches the model. */
  readonly agentId?: string | undefined;
  /** From 0 to 2. A model that has no such setting ignores it. */
  readonly temperature?: number | undefined;
  /** An answer that reaches this length is cut off, which is an error. */
  readonly maxOutputTokens?: number | undefined;
  /** The limit for the answer and its repairs, without time in the client's queue. The default is 10 minutes. */
  readonly timeout?: Duration.DurationInput | undefined;
  /** For 30 days, the same key gives the same answer without calling the model. A failure is not kept. */
  readonly idempotencyKey?: string | undefined;
}

/** A model's whole answer. `A` is what the `output` schema decodes to. */
export interface Generation<A = undefined> {
  readonly text: string;
  readonly value: A;
  /** What the answer and its repairs used, when they were first made. */
  readonly usage: Usage;
}

const Settings = Schema.Struct({
  input: Schema.String.pipe(Schema.pattern(/[^\s\p{Cc}]/u, { message: () => "the prompt is empty" })),
  instructions: Schema.optional(
    Schema.String.pipe(
      Schema.pattern(/\S/, { message: () => "they are empty" }),
      Schema.maxLength(mostInstructionChars, {
        message: () => `they are longer than ${mostInstructionChars} characters`,
      }),
    ),
  ),
  output: Schema.optional(AnySchema),
  outputRetries: Schema.optional(Schema.Int.pipe(Schema.between(0, 100))),
  model: Schema.optional(Name),
  agentId: Schema.optional(Name),
  temperature: Schema.optional(Schema.Number.pipe(Schema.between(0, 2))),
  maxOutputTokens: Schema.optional(Schema.Int.pipe(Schema.positive())),
  timeout: Schema.optional(Millis.pipe(Schema.positive({ message: () => "must be longer than 0" }))),
  idempotencyKey: Schema.optional(
    Schema.String.pipe(Schema.minLength(1, { message: () => "must not be empty" })),
  ),
});
export type Settings = typeof Settings.Type;
export const decodeSettings = decodeInput(Settings, "params");

const hash = (parts: ReadonlyArray<unknown>): string => bytesToHex(sha256(JSON.stringify(parts)));

/**
 * Where the answer of one turn is stored, and what tells its request from another. Later releases derive both anew, so
 * the digest has only the caller's own words. A stored answer that no longer fits `output` is repaired like a new one.
 */
export const storageKey = (
  { idempotencyKey, input, instructions, model }: Settings,
  turn: number,
): { readonly id: string; readonly digest: string } | undefined =>
  idempotencyKey === undefined
    ? undefined
    : { id: hash([idempotencyKey, turn]), digest: hash([input, instructions, model]) };
