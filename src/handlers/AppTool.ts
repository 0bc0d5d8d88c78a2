import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { mostTools } from "../companion/protocol.js";
import { decodeInput } from "../domain/input.js";
import { AnySchema, type OutputSchema } from "../domain/shape.js";

/** A failure whose message the model may read. Any other is logged, and the model reads only that the tool failed. */
export class ToolFailure extends Schema.TaggedError<ToolFailure>()("ToolFailure", {
  message: Schema.String,
}) {}

/** A result that the model sees as a picture. */
export class ToolImage extends Data.Class<{ readonly bytes: Uint8Array; readonly mimeType: string }> {}

/** Which call this is. */
export interface ToolContext {
  /** The same when another process repeats the call. */
  readonly callId: string;
  readonly runId: string;
  readonly sessionKey: string;
}

/** What a tool is, but for its function. */
export interface AppToolOptions<A> {
  readonly name: string;
  readonly description: string;
  /** The schema of an object. */
  readonly parameters: OutputSchema<A>;
  /** Sends the call through the approval handler first. */
  readonly needsApproval?: boolean | ((args: A) => boolean) | undefined;
  /** It changes nothing, so the run's `sideEffects` stay `"none"`. */
  readonly readOnly?: boolean | undefined;
  /** A second run with the same `callId` does no harm. */
  readonly idempotent?: boolean | undefined;
}

/** A function of the app's that an agent can call. `R` are the services that it needs. */
export interface AppTool<R = never> {
  readonly _tag: "AppTool";
  readonly name: string;
  readonly description: string;
  readonly parameters: OutputSchema<unknown>;
  readonly readOnly: boolean;
  readonly idempotent: boolean;
  readonly needsApproval: (args: unknown) => boolean;
  readonly execute: (args: unknown, context: ToolContext) => Effect.Effect<unknown, unknown, R>;
}

/** A tool with any needs. */
export type AnyAppTool = AppTool<unknown>;

/** The services that these tools need. */
export type ServicesOf<Tool> = Tool extends AppTool<infer R> ? R : never;

const flag = Schema.optional(Schema.Boolean);
const checkOptions = decodeInput(
  Schema.Struct({
    name: Schema.String.pipe(
      Schema.pattern(/^[\w.-]{1,64}$/, {
        message: () => "expected up to 64 letters, digits, dots, dashes or underscores",
      }),
    ),
    description: Schema.String.pipe(Schema.maxLength(20_000)),
    parameters: AnySchema,
    execute: Schema.instanceOf(Function),
    needsApproval: Schema.optional(Schema.Union(Schema.Boolean, Schema.instanceOf(Function))),
    readOnly: flag,
    idempotent: flag,
  }),
  "tool",
);

export const AppTool = {
  /**
   * Makes a tool. Its function gives text, a `ToolImage`, an array with images among its items, or a value that the
   * model reads as JSON. A misspelt option throws `InvalidInput`.
   *
   * @example
   * import { AppTool } from "@openclaw/sdk";
   * import { Effect, Schema } from "effect";
   * const add = AppTool.make({
   *   name: "add",
   *   description: "Adds two numbers",
   *   parameters: Schema.Struct({ a: Schema.Number, b: Schema.Number }),
   *   readOnly: true,
   *   execute: ({ a, b }) => Effect.succeed(a + b),
   * });
   */
  make: <A, R = never>(
    options: AppToolOptions<A> & {
      readonly execute: (args: NoInfer<A>, context: ToolContext) => Effect.Effect<unknown, unknown, R>;
    },
  ): AppTool<R> => {
    const checked = Effect.runSync(Effect.either(checkOptions(options)));
    if (checked._tag === "Left") throw checked.left;
    const {
      name,
      description,
      parameters,
      needsApproval = false,
      readOnly = false,
      idempotent = false,
    } = options;
    return {
      _tag: "AppTool",
      name,
      description,
      parameters,
      readOnly,
      idempotent,
      needsApproval: (args) =>
        typeof needsApproval === "function" ? needsApproval(args as A) : needsApproval,
      execute: (args, context) => Effect.suspend(() => options.execute(args as A, context)),
    };
  },
};

/** The check for a `tools` option. */
export const AppTools = Schema.Array(
  Schema.declare((value): value is AnyAppTool => (value as AnyAppTool | undefined)?._tag === "AppTool", {
    identifier: "a tool from AppTool.make",
  }),
).pipe(
  Schema.maxItems(mostTools, { message: () => `a run takes at most ${mostTools} tools` }),
  Schema.filter(
    (tools) => new Set(tools.map(({ name }) => name)).size === tools.length || "two tools have the same name",
  ),
);
