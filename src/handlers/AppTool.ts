import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Encoding from "effect/Encoding";
import * as Schema from "effect/Schema";
import { type Content, mostTools, type ToolSpec } from "../companion/protocol.js";
import type { InvalidInput } from "../domain/errors.js";
import { decodeInput, invalid } from "../domain/input.js";
import { AnySchema, jsonSchemaOf, type OutputSchema } from "../domain/shape.js";

/** The Gateway cuts a longer result without saying so, for a model with a small context. */
const mostChars = 16_000;
const mostImageBytes = 5_000_000;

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
   * Makes a tool. Its function gives text, a `ToolImage`, or a value that the model reads as JSON. A misspelt option
   * throws `InvalidInput`.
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

export const specOf = ({
  name,
  description,
  parameters,
  readOnly,
}: AnyAppTool): Effect.Effect<ToolSpec, InvalidInput> =>
  Effect.flatMap(jsonSchemaOf(parameters, `tools.${name}.parameters`), (shape) => {
    // Effect describes an empty struct as any object or array, and a named schema by a reference.
    const named = (shape.$defs as Record<string, object> | undefined)?.[
      String(shape.$ref).replace("#/$defs/", "")
    ];
    const top: Record<string, unknown> =
      shape.$id === "/schemas/%7B%7D" || shape.$id === "/schemas/{}"
        ? { type: "object", properties: {} }
        : named
          ? { ...named, $defs: shape.$defs }
          : shape;
    return top.type === "object"
      ? Effect.succeed({ name, description, readOnly, parameters: top })
      : invalid(`tools.${name}.parameters`, "expected the schema of an object");
  });

export const contentOf = (result: unknown): Effect.Effect<Content, ToolFailure> =>
  Effect.suspend((): Effect.Effect<Content, ToolFailure> => {
    if (result instanceof ToolImage)
      return result.bytes.length > mostImageBytes
        ? new ToolFailure({
            message: `The tool ran, but its image has ${result.bytes.length} bytes, and the limit is ${mostImageBytes}.`,
          })
        : Effect.succeed([
            { type: "image", data: Encoding.encodeBase64(result.bytes), mimeType: result.mimeType },
          ]);
    const text =
      typeof result === "string"
        ? result
        : (JSON.stringify(result, (_, value) => (typeof value === "bigint" ? String(value) : value)) ??
          "Done.");
    return text.length > mostChars
      ? new ToolFailure({
          message: `The tool ran, but its result has ${text.length} characters, and the limit is ${mostChars}. Ask for less.`,
        })
      : Effect.succeed([{ type: "text", text }]);
  });
