// Turns what an app's tool returned into what the model reads.
import * as Effect from "effect/Effect";
import * as Encoding from "effect/Encoding";
import type { Content } from "../companion/protocol.js";
import { withTextMarks } from "../companion/textMarks.js";
import { ToolFailure, ToolImage } from "./AppTool.js";

/** The Gateway cuts a longer result without saying so, for a model with a small context. */
const mostChars = 16_000;
/** The Gateway drops an image of more than 5,000,000 characters of base64. */
const mostImageBytes = 3_750_000;
const mostParts = 16;

/** Gives a form to the values that `JSON.stringify` would turn into `{}` or `null`, or would refuse. */
function toJson(key: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof RegExp) return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (value instanceof ToolImage)
    throw new Error("a ToolImage must be the result, or an item of an array that is");
  if (value instanceof Promise) throw new Error(`"${key}" is a promise that nothing awaited`);
  if (value instanceof Map)
    return [...value.keys()].every((name) => typeof name === "string")
      ? Object.fromEntries(value)
      : [...value];
  const isList =
    typeof value === "object" && value !== null && Symbol.iterator in value && !Array.isArray(value);
  return isList ? takeItems(value as Iterable<unknown>) : value;
}

/** An iterator may have no end, and each item takes at least one character. */
function takeItems(iterable: Iterable<unknown>): ReadonlyArray<unknown> {
  const items: Array<unknown> = [];
  for (const item of iterable) if (items.push(item) > mostChars) break;
  return items;
}

const ranBut = (problem: string): ToolFailure => new ToolFailure({ message: `The tool ran, but ${problem}` });

const partOf = (result: unknown): Effect.Effect<Content[number], ToolFailure> => {
  if (result instanceof ToolImage)
    return result.bytes.length > mostImageBytes
      ? ranBut(`its image has ${result.bytes.length} bytes, and the limit is ${mostImageBytes}.`)
      : Effect.succeed({
          type: "image",
          data: Encoding.encodeBase64(result.bytes),
          mimeType: result.mimeType,
        });
  return Effect.try({
    try: () => ({
      type: "text" as const,
      text: typeof result === "string" ? result : (JSON.stringify(result, toJson) ?? "Done."),
    }),
    catch: (error) =>
      ranBut(
        `its result cannot be written as JSON (${String(error).split("\n", 1)[0]}). Do not repeat the call.`,
      ),
  });
};

export const contentOf = Effect.fnUntraced(function* (
  result: unknown,
): Effect.fn.Return<Content, ToolFailure> {
  const items = Array.isArray(result) && result.some((item) => item instanceof ToolImage) ? result : [result];
  if (items.length > mostParts)
    return yield* ranBut(
      `its result has ${items.length} parts, and the limit is ${mostParts}. Ask for less.`,
    );
  const parts = yield* Effect.forEach(items, partOf);
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  // The Gateway counts the companion's marks too.
  const size = text.length > mostChars ? text.length : withTextMarks(text, "wrote").length;
  if (size > mostChars)
    return yield* ranBut(`its result has ${size} characters, and the limit is ${mostChars}. Ask for less.`);
  return parts;
});
