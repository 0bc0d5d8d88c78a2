import {
  type ArrayNode,
  type Node,
  type ObjectNode,
  parse,
  type Token,
  type ValueNode,
} from "@humanwhocodes/momoa";

/** A JSON5 file. Each edit gives new text that differs only where the edit is, and `remove` exactly undoes `insert`. */
export interface Json5Text {
  readonly text: string;
  readonly root: ValueNode;
  readonly tokens: ReadonlyArray<Token>;
}

export const parseJson5 = (text: string): Json5Text => {
  const { body, tokens = [] } = parse(text, { mode: "json5", tokens: true });
  return { text, root: body, tokens };
};

const start = ({ loc }: Pick<Node, "loc">): number => loc.start.offset;
const end = ({ loc }: Pick<Node, "loc">): number => loc.end.offset;
const isComment = ({ type }: Token): boolean => type.endsWith("Comment");
const lineEnding = (text: string): string => /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";
const lineStart = (text: string, at: number): number =>
  Math.max(text.lastIndexOf("\n", at), text.lastIndexOf("\r", at)) + 1;
const indentAt = (text: string, at: number): string =>
  /^[ \t]*/.exec(text.slice(lineStart(text, at), at))?.[0] ?? "";
const splice = (text: string, from: number, to: number, put: string): string =>
  text.slice(0, from) + put + text.slice(to);

export const textOf = ({ text }: Json5Text, node: Node): string => text.slice(start(node), end(node));

export const replace = ({ text }: Json5Text, node: Node, json: string): string =>
  splice(text, start(node), end(node), json);

/** Adds a member with this key, or an element. It goes first, so that no existing line needs a new comma. */
export const insert = (
  { text, tokens }: Json5Text,
  parent: ObjectNode | ArrayNode,
  key: string | undefined,
  value: unknown,
): string => {
  const [first] = parent.type === "Object" ? parent.members : parent.elements;
  const label = key === undefined ? "" : `${JSON.stringify(key)}: `;
  const limit = first ? start(first) : end(parent) - 1;
  const opening = tokens.filter((token) => start(token) >= start(parent) && start(token) < limit);
  for (const token of opening) {
    const restOfLine = /^[ \t]*(\r\n|\n|\r)/.exec(text.slice(end(token), limit));
    if (!restOfLine) continue;
    const [at, eol] = [end(token) + restOfLine[0].length, restOfLine[1]];
    const outer = indentAt(text, start(parent));
    const indent = first ? indentAt(text, limit) : `${outer}  `;
    const lines = (label + JSON.stringify(value, null, indent.slice(outer.length) || 2)).split("\n");
    return splice(text, at, at, `${lines.map((line) => indent + line).join(eol)}${first ? "," : ""}${eol}`);
  }
  return splice(text, limit, limit, `${label}${JSON.stringify(value)}${first ? ", " : ""}`);
};

/** Takes out a member or an element, with its comma. Comments within it stay. */
export const remove = ({ text, tokens }: Json5Text, node: Node): string => {
  const code = tokens.filter((token) => !isComment(token));
  const next = code.find((token) => start(token) >= end(node));
  const previous = code.findLast((token) => end(token) <= start(node));
  const hasComma = next?.type === "Comma";
  const [from, to] = [start(node), end(hasComma ? next : node)];
  const comments = tokens.filter((token) => isComment(token) && start(token) > from && start(token) < to);
  const kept = comments.map(
    (token) => text.slice(start(token), end(token)) + lineEnding(text) + indentAt(text, from),
  );
  const restOfLine = /^[ \t]*(\r\n|\n|\r)/.exec(text.slice(to));
  const line = lineStart(text, from);
  const without =
    kept.length === 0 && restOfLine && text.slice(line, from) === indentAt(text, from)
      ? splice(text, line, to + restOfLine[0].length, "")
      : splice(text, from, hasComma && text[to] === " " ? to + 1 : to, kept.join(""));
  // A file in strict JSON may not be left with a trailing comma.
  return !hasComma && previous?.type === "Comma"
    ? splice(without, start(previous), end(previous), "")
    : without;
};
