import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as JSONSchema from "effect/JSONSchema";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import { askForJson } from "../../domain/additions.js";
import type { InvalidInput } from "../../domain/errors.js";
import { invalid } from "../../domain/input.js";
import { findJson } from "./findJson.js";

/** A schema for a run's answer. It decodes JSON to `A`, and needs no services. */
export interface OutputSchema<A> extends Pick<Schema.Schema<A>, "Type" | "ast"> {
  readonly Context: never;
}

/** What is added to the prompt. The fence keeps the Gateway from rewriting tags and spaces inside strings. */
export const outputInstructions = <A>(schema: OutputSchema<A>): Effect.Effect<string, InvalidInput> =>
  Effect.try({
    try: () => {
      const { $schema: _, ...shape } = JSONSchema.make(Schema.make(schema.ast));
      return askForJson + JSON.stringify(shape);
    },
    catch: (cause) =>
      invalid("output", `it has no JSON Schema to show the model (${String(cause).replace(/\s+/g, " ")})`),
  });

export const repairPrompt = (errors: ReadonlyArray<string>): string =>
  `That answer does not fit the JSON Schema:\n${errors.map((error) => `- ${error}`).join("\n")}\nAnswer again, with the corrected JSON alone, in one fenced \`\`\`json block.`;

export interface Output<A> {
  readonly json: unknown;
  readonly value: A;
}

const mostErrors = 20;

const describe = (error: ParseResult.ParseError): Effect.Effect<ReadonlyArray<string>> =>
  Effect.map(ParseResult.ArrayFormatter.formatError(error), (issues) =>
    issues
      .slice(0, mostErrors)
      .map(({ path, message }) => `${path.join(".") || "(root)"}: ${message.slice(0, 300)}`),
  );

/** Finds and decodes the JSON in an answer, or fails with what is wrong with it. */
export const readOutput = <A>(
  schema: OutputSchema<A>,
  text: string,
): Effect.Effect<Output<A>, ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const json = yield* Effect.mapError(findJson(text), (reason) => [reason]);
    const value = yield* Effect.suspend(() =>
      Schema.decodeUnknown(Schema.make<A, unknown>(schema.ast), { errors: "all" })(json),
    ).pipe(
      Effect.catchAll((error) => Effect.flip(describe(error))),
      // A transformation that throws on the model's text has refused it.
      Effect.catchAllDefect((defect) =>
        Effect.fail([`(root): ${Cause.prettyErrors(Cause.die(defect))[0]?.message}`]),
      ),
    );
    return { json, value };
  });

/** As `readOutput`, but a mask would decode like any other string, so text that may hold one gives no value. */
export const readAnswer = <A>(
  schema: OutputSchema<A>,
  { text, masked }: { readonly text: string; readonly masked?: true | undefined },
): Effect.Effect<Output<A>, ReadonlyArray<string>> =>
  masked
    ? Effect.fail(["Only the Gateway's stored copy of the answer is left, and it may be masked."])
    : readOutput(schema, text);
