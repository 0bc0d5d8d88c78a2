import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as JSONSchema from "effect/JSONSchema";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

/** A schema for a run's answer. It decodes JSON to `A`, and needs no services. */
export interface OutputSchema<A> extends Pick<Schema.Schema<A>, "Type" | "ast"> {
  readonly Context: never;
}

/** What is added to the prompt, so that the model knows the shape to answer in. */
export const outputInstructions = <A>(schema: OutputSchema<A>): Effect.Effect<string, InvalidInput> =>
  Effect.try({
    try: () => {
      const { $schema: _, ...shape } = JSONSchema.make(Schema.make(schema.ast));
      return `\n\nMake your last message one JSON value that fits this JSON Schema:\n${JSON.stringify(shape)}`;
    },
    catch: (cause) =>
      invalid("output", `it has no JSON Schema to show the model (${String(cause).replace(/\s+/g, " ")})`),
  });

export const repairPrompt = (errors: ReadonlyArray<string>): string =>
  `That answer does not fit the JSON Schema:\n${errors.map((error) => `- ${error}`).join("\n")}\nAnswer again, with the corrected JSON alone.`;

const parseJson = (text: string): ReadonlyArray<unknown> =>
  Either.match(
    Either.try(() => JSON.parse(text)),
    { onLeft: () => [], onRight: (value) => [value] },
  );

/** The outermost bracketed stretches of prose that are JSON. A part of broken JSON is no answer, so none is taken. */
const bracketed = (text: string): ReadonlyArray<unknown> => {
  const values: Array<unknown> = [];
  const token = /"(?:[^"\\\n]|\\.)*"|[[\]{}]/g;
  // Only what can begin JSON counts, so that a stray bracket in the prose swallows nothing.
  const opening = /\{\s*["}]|\[\s*(?:[-\d"[\]{]|true|false|null)/g;
  for (let start = opening.exec(text); start; start = opening.exec(text)) {
    token.lastIndex = start.index;
    let depth = 0;
    do {
      const found = token.exec(text)?.[0];
      if (found === undefined) return values;
      if (found.length === 1) depth += "[{".includes(found) ? 1 : -1;
    } while (depth > 0);
    values.push(...parseJson(text.slice(start.index, token.lastIndex)));
    opening.lastIndex = token.lastIndex;
  }
  return values;
};

/** The JSON in an answer, likeliest first: all of it, then fenced blocks, then the rest, the last first. */
const candidates = (text: string): ReadonlyArray<unknown> => {
  const whole = parseJson(text);
  if (whole.length > 0) return whole;
  const fenced = [...text.matchAll(/```[a-z]*\s([\s\S]*?)```/gi)].flatMap(([, body]) =>
    parseJson(body as string),
  );
  return fenced.length > 0 ? fenced.reverse() : bracketed(text).toReversed();
};

export interface Output<A> {
  readonly json: unknown;
  readonly value: A;
}

const mostErrors = 20;

/** Finds and decodes the JSON in an answer, or fails with what is wrong with it. */
export const readOutput = <A>(
  schema: OutputSchema<A>,
  text: string,
): Effect.Effect<Output<A>, ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const decode = Schema.decodeUnknown(Schema.make<A, unknown>(schema.ast), { errors: "all" });
    let closest: { readonly size: number; readonly error: ParseResult.ParseError } | undefined;
    for (const json of candidates(text)) {
      const decoded = yield* Effect.either(decode(json));
      if (Either.isRight(decoded)) return { json, value: decoded.right };
      // The largest is the attempt at an answer; a small one is more likely a footnote such as [1].
      const size = JSON.stringify(json).length;
      if (size > (closest?.size ?? 0)) closest = { size, error: decoded.left };
    }
    if (closest === undefined) return yield* Effect.fail(["The answer holds no valid JSON."]);
    const issues = yield* ParseResult.ArrayFormatter.formatError(closest.error);
    return yield* Effect.fail(
      issues
        .slice(0, mostErrors)
        .map(({ path, message }) => `${path.join(".") || "(root)"}: ${message.slice(0, 300)}`),
    );
  });
