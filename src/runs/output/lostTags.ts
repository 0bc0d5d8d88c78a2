// Outside code, the Gateway takes tags such as <think> and directives such as [[reply_to_current]] out of an answer.
import type { HistoryRow } from "../../protocol/generated/types.js";
import { blocksOf, textOf } from "../../resources/rows.js";

const reasoningTag = /<\s*\/?\s*(?:\w+:)?(?:think(?:ing)?|thought|antthinking|reasoning|final)\b/i;

/**
 * Whether the Gateway may have taken something out of this answer. A directive leaves a field on the row. A reasoning
 * tag can go without a trace, so an answer is also doubted if the run has one that the model could quote.
 */
export const mayHaveLostTags = (
  answer: HistoryRow,
  turns: ReadonlyArray<{
    readonly rows: ReadonlyArray<HistoryRow>;
  }>,
): boolean =>
  answer.openclawDelivery !== undefined ||
  blocksOf(answer).some(({ type }, at, blocks) => type === "thinking" && blocks[at - 1]?.type === "text") ||
  turns.some(({ rows }) => rows.some((row) => reasoningTag.test(textOf(row))));
