import * as Either from "effect/Either";

/** Decoders recurse, so deeper nesting would overflow the stack. */
export const deepestJson = 200;

interface Span {
  readonly start: number;
  readonly end: number;
  readonly depth: number;
}

/** From an opening bracket to its partner, or to the end of the text. */
const spanFrom = (text: string, start: number): Span => {
  let [depth, deepest, inString] = [0, 0, false];
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (inString && char === "\\") at++;
    else if (char === '"') inString = !inString;
    else if (inString) continue;
    else if (char === "{" || char === "[") deepest = Math.max(deepest, ++depth);
    else if ((char === "}" || char === "]") && --depth === 0) return { start, end: at + 1, depth: deepest };
  }
  return { start, end: text.length, depth: deepest };
};

const parse = (text: string): Either.Either<unknown, unknown> => Either.try(() => JSON.parse(text));

// What begins JSON, or an attempt at it. A stray bracket in prose must swallow nothing.
const object = String.raw`\{\s*(?:["'}]|//|\w{1,80}\s*:)`;
const array = String.raw`\[\s*(?:[-\d"'[\]{]|//|true|false|null)`;
const fencedScalar = String.raw`^[ \t]*(?:\x60{3,}|~{3,})(?:json\w*)?[ \t\r]*\n[ \t]*(?<scalar>[-\d"tfn].*)\r?\n[ \t]*(?:\x60{3}|~{3})`;

/** Every top-level value, and every faulty attempt at one. */
function* attempts(text: string): Generator<Span> {
  const opening = new RegExp(`${object}|${array}|${fencedScalar}`, "gim");
  for (let found = opening.exec(text); found; found = opening.exec(text)) {
    const scalar = found.groups?.scalar;
    if (scalar !== undefined) {
      const start = found.index + found[0].lastIndexOf(scalar);
      if (Either.isRight(parse(scalar))) yield { start, end: start + scalar.length, depth: 0 };
      continue;
    }
    const span = spanFrom(text, found.index);
    opening.lastIndex = span.end;
    const body = text.slice(span.start, span.end);
    // Such as [2024 report] or [[a link]].
    const isLabel = /^\[+[^\n"'{,[\]]*\]+$/.test(body) && Either.isLeft(parse(body));
    if (!isLabel) yield span;
  }
}

const isArrayInProse = (text: string, { start, end }: Span): boolean => {
  if (text[start] !== "[" || text.slice(start, end).includes("\n")) return false;
  const before = text.slice(text.lastIndexOf("\n", start) + 1, start);
  const [after = ""] = text.slice(end).split("\n", 1);
  return !/^(?:`{3,}json|`*)$/i.test(before.trim()) || !/^`*$/.test(after.trim());
};

/** The one JSON value in a reply, found in linear time. A reply that leaves any doubt is refused, with why. */
export const findJson = (reply: string): Either.Either<unknown, string> => {
  const text = reply.trim();
  const scalar = /^[[{]/.test(text) ? undefined : parse(text);
  if (scalar && Either.isRight(scalar)) return Either.right(scalar.right);
  const [span, other] = attempts(text);
  if (span === undefined) return Either.left("The answer holds no valid JSON.");
  if (other) return Either.left("The answer holds more than one JSON value.");
  if (span.depth > deepestJson)
    return Either.left(`The JSON is nested more than ${deepestJson} levels deep.`);
  if (isArrayInProse(text, span)) return Either.left("The answer's only JSON is an array within a sentence.");
  return Either.mapLeft(parse(text.slice(span.start, span.end)), () => "The answer holds no valid JSON.");
};

/** The last JSON value in a reply that is still being written, as far as it has come. */
export const unfinishedJson = (reply: string): string | undefined => {
  const span = [...attempts(reply)].findLast((one) => !isArrayInProse(reply, one));
  return span && span.depth <= deepestJson ? reply.slice(span.start, span.end) : undefined;
};
