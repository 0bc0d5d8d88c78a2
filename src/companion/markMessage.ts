// Puts the marks of `textMarks.ts` into a message, in the places from which the Gateway's input transform removes them.
import { isSecretName, mayHoldKey, type TextSource, withTextMarks } from "./textMarks.js";

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * The Gateway masks the whole of a field with a name such as `key`, and its transform takes no marks out of names. But
 * it stores an instance of a class as it is.
 */
class Verbatim {}

const textsIn = (value: unknown): ReadonlyArray<string> =>
  typeof value === "string"
    ? [value]
    : typeof value === "object"
      ? Object.values(value ?? {}).flatMap(textsIn)
      : [];

function markArguments(value: unknown): unknown {
  if (typeof value === "string") return withTextMarks(value, "wrote");
  if (Array.isArray(value)) return value.map(markArguments);
  if (!isRecord(value)) return value;
  const marked = Object.fromEntries(
    Object.entries(value).map(([name, field]) => [name, markArguments(field)]),
  );
  const isAtRisk = Object.keys(marked).some(isSecretName) && !textsIn(marked).some(mayHoldKey);
  return isAtRisk ? Object.setPrototypeOf(marked, Verbatim.prototype) : marked;
}

/** Reasoning is left as it is: providers sign it, and the transform would not take marks out of it. */
export function markContent(content: unknown, source: TextSource): unknown {
  if (typeof content === "string") return withTextMarks(content, source);
  if (!Array.isArray(content)) return content;
  return content.map((block) => {
    if (block?.type === "text") return { ...block, text: markContent(block.text, source) };
    return block?.type === "toolCall" ? { ...block, arguments: markArguments(block.arguments) } : block;
  });
}
