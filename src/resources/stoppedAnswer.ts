// The Gateway stores what a stopped run had said, but never shows that to the model. So the next message quotes it.
import type { HistoryRow } from "../protocol/generated/types.js";

const mostQuotedChars = 50_000;
const words = " last answer was stopped. By then the user had read: ";

/** One line to append to the next message. */
export const quoteStopped = (answer: string): string =>
  `\n\n(Your${words}${JSON.stringify(answer.slice(-mostQuotedChars))})`;

/** A prompt that ends in a word such as "token:" gets the line's first word masked, so that word is not compared. */
const withoutQuote = (text: string): string => {
  const at = text.lastIndexOf("\n\n");
  const line = text.slice(at + 2);
  return at >= 0 && line.startsWith(words, line.indexOf(" ")) && !line.includes("\n")
    ? text.slice(0, at)
    : text;
};

/** A stored row as its sender wrote it. */
export const withoutStoppedAnswer = (row: HistoryRow): HistoryRow => {
  const { role, content } = row;
  if (role !== "user" || content === undefined) return row;
  return {
    ...row,
    content:
      typeof content === "string"
        ? withoutQuote(content)
        : content.map((block) => (block.text ? { ...block, text: withoutQuote(block.text) } : block)),
  };
};
