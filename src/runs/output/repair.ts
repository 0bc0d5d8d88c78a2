import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import { askForJson } from "../../domain/additions.js";
import type { InvalidInput } from "../../domain/errors.js";
import { decodeWith, jsonSchemaOf, type OutputSchema } from "../../domain/shape.js";
import type { Wording } from "../story/wording.js";
import { findJson } from "./findJson.js";

/** What is added to the prompt. The fence keeps the Gateway from rewriting tags and spaces inside strings. */
export const outputInstructions = <A>(schema: OutputSchema<A>): Effect.Effect<string, InvalidInput> =>
  Effect.map(jsonSchemaOf(schema, "output"), (shape) => askForJson + JSON.stringify(shape));

export const repairPrompt = (errors: ReadonlyArray<string>): string =>
  `That answer does not fit the JSON Schema:\n${errors.map((error) => `- ${error}`).join("\n")}\nAnswer again, with the corrected JSON alone, in one fenced \`\`\`json block.`;

export interface Output<A> {
  readonly json: unknown;
  readonly value: A;
}

/** Finds and decodes the JSON in an answer, or fails with what is wrong with it. */
export const readOutput = <A>(
  schema: OutputSchema<A>,
  text: string,
): Effect.Effect<Output<A>, ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const json = yield* Effect.mapError(findJson(text), (reason) => [reason]);
    const value = yield* decodeWith(schema, json);
    return { json, value };
  });

/** Whether the answer's JSON has text, and stands outside the code fence that would have protected it. */
const hasBareText = (text: string): boolean =>
  Option.exists(
    Either.getRight(findJson(text.replace(/^[ \t]*(`{3}|~{3})[\s\S]*?(?:^[ \t]*\1|$(?![\s\S]))/gm, ""))),
    (json) => /(?:^|[:,[])"(?:[^"\\]|\\.)*"(?!:)/.test(JSON.stringify(json)),
  );

/** As `readOutput`, but a changed string would decode like any other, so text that may hold one gives no value. */
export const readAnswer = <A>(
  schema: OutputSchema<A>,
  { text, masked, stripped }: Pick<Wording, "text" | "stripped"> & { readonly masked?: true | undefined },
): Effect.Effect<Output<A>, ReadonlyArray<string>> => {
  if (masked)
    return Effect.fail(["Only the Gateway's stored copy of the answer is left, and it may be masked."]);
  return stripped && hasBareText(text)
    ? Effect.fail(["The JSON is not in a code fence, so the Gateway may have taken tags out of its strings."])
    : readOutput(schema, text);
};
