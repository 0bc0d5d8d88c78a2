import * as Predicate from "effect/Predicate";
import { stripMarks } from "../domain/marks.js";
import type { Message, Usage } from "../domain/RunResult.js";
import type { HistoryRow } from "../protocol/generated/types.js";

/** The text of a row, of a tool's result, or of anything else that has `content`. */
export const textOf = (holder: unknown): string => {
  const content = Predicate.hasProperty(holder, "content") ? holder.content : undefined;
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  const texts: Array<string> = content.flatMap((block) =>
    block?.type === "text" && typeof block.text === "string" ? [block.text] : [],
  );
  // A message that delivers a file is stored with its text twice, the second time trimmed.
  const delivers = content.some((block) => block?.type !== "text" && block?.type !== "thinking");
  return texts.filter((text, at) => !delivers || text.trim() !== texts[at - 1]?.trim()).join("\n");
};

export const blocksOf = (row: HistoryRow): Exclude<HistoryRow["content"], string | undefined> =>
  typeof row.content === "string" ? [] : (row.content ?? []);

/** The run that a user row started. */
export const runStartedBy = (row: HistoryRow): string | undefined => {
  const key = row.idempotencyKey ?? row.__openclaw?.idempotencyKey;
  return row.role === "user" && key?.endsWith(":user") ? key.slice(0, -":user".length) : undefined;
};

/** When the Gateway stored a row, by its own clock. */
export const storedAt = (row: HistoryRow): number => row.__openclaw?.recordTimestampMs ?? row.timestamp ?? 0;

const roles: Readonly<Record<string, Message["role"]>> = {
  user: "user",
  assistant: "assistant",
  toolResult: "tool",
};

/** A row as a message, unless it has no text. */
export const toMessage = (row: HistoryRow): Message | undefined => {
  const text = stripMarks(textOf(row));
  if (text === "") return undefined;
  return {
    id: row.__openclaw?.id ?? String(row.__openclaw?.seq),
    role: roles[row.role] ?? "system",
    text,
    runId: row.__openclaw?.runId ?? runStartedBy(row),
    toolName: row.toolName,
    toolCallId: row.toolCallId,
    timestamp: row.timestamp,
  };
};

/** Sums the model calls. A row of zeros, such as a cancelled call's, means "unknown". */
export const usageOf = (rows: Iterable<HistoryRow>): Usage | undefined => {
  let [inputTokens, outputTokens, totalTokens, costUsd] = [0, 0, 0, 0];
  for (const { usage } of rows) {
    if (usage === undefined) continue;
    const input = (usage.input ?? 0) + (usage.cacheRead ?? 0) + (usage.cacheWrite ?? 0);
    inputTokens += input;
    outputTokens += usage.output ?? 0;
    totalTokens += usage.totalTokens ?? input + (usage.output ?? 0);
    costUsd += usage.cost?.total ?? 0;
  }
  if (totalTokens === 0) return undefined;
  // A model without a price list also costs 0.
  return { inputTokens, outputTokens, totalTokens, ...(costUsd > 0 && { costUsd }) };
};
