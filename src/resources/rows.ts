import * as Predicate from "effect/Predicate";
import { splitPrompt, withoutAdditions, withoutShellHint } from "../domain/additions.js";
import type { AttachedFile } from "../domain/attachedFiles.js";
import { steerOf } from "../domain/ids.js";
import { stripMarks } from "../domain/marks.js";
import { countMasks } from "../domain/masks.js";
import type { Message, Usage } from "../domain/RunResult.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import { builtInName } from "./runtimeTools.js";

/** The text of a row, of a tool's result, or of anything else that has `content`. */
export const textOf = (holder: unknown): string => {
  const content = Predicate.hasProperty(holder, "content") ? holder.content : undefined;
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  const texts: Array<string> = content.flatMap((block) =>
    block?.type === "text" && typeof block.text === "string" ? [block.text] : [],
  );
  // The Gateway stores the text of a message that delivers a file twice, the second time trimmed.
  const delivers = content.some((block) => block?.type !== "text" && block?.type !== "thinking");
  // A model's blocks can break in mid-word, as around a citation.
  const joint = Predicate.hasProperty(holder, "role") && holder.role === "assistant" ? "" : "\n";
  return texts.filter((text, at) => !delivers || text.trim() !== texts[at - 1]?.trim()).join(joint);
};

export const blocksOf = (row: HistoryRow): Exclude<HistoryRow["content"], string | undefined> =>
  typeof row.content === "string" ? [] : (row.content ?? []);

/** A row that the Gateway adds for a reader, such as "Compaction". A call through another tool is `custom` too. */
export const isMarker = (row: HistoryRow): boolean =>
  row.role === "system" || (row.role === "custom" && !blocksOf(row).some(({ type }) => type === "toolCall"));

export const isCompaction = (row: HistoryRow | undefined): boolean =>
  row?.role === "system" && row.__openclaw?.kind === "compaction";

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
  const text =
    row.role === "user"
      ? withoutAdditions(stripMarks(withoutShellHint(textOf(row))))
      : stripMarks(textOf(row));
  if (text === "" || isMarker(row) || steerOf(runStartedBy(row))?.isNote) return undefined;
  return {
    id: row.__openclaw?.id ?? String(row.__openclaw?.seq),
    role: roles[row.role] ?? "system",
    text,
    runId: row.__openclaw?.runId ?? runStartedBy(row),
    toolName: row.toolName && builtInName(row.toolName),
    toolCallId: row.toolCallId,
    timestamp: row.timestamp,
    ...(countMasks(text) > 0 && { masked: true }),
  };
};

/** The files that a user's row holds or names in its text. */
export const filesIn = (row: HistoryRow): ReadonlyArray<AttachedFile> =>
  splitPrompt(stripMarks(textOf(row))).files;

/** Sums the model calls. A row of zeros, such as a cancelled call's, means "unknown". */
export const usageOf = (rows: Iterable<HistoryRow>): Usage | undefined => {
  let [inputTokens, outputTokens, totalTokens, costUsd, cacheReadTokens, cacheWriteTokens] = [
    0, 0, 0, 0, 0, 0,
  ];
  for (const { usage } of rows) {
    if (usage === undefined) continue;
    const input = (usage.input ?? 0) + (usage.cacheRead ?? 0) + (usage.cacheWrite ?? 0);
    inputTokens += input;
    cacheReadTokens += usage.cacheRead ?? 0;
    cacheWriteTokens += usage.cacheWrite ?? 0;
    outputTokens += usage.output ?? 0;
    totalTokens += usage.totalTokens ?? input + (usage.output ?? 0);
    costUsd += usage.cost?.total ?? 0;
  }
  if (totalTokens === 0) return undefined;
  // A model without a price list also costs 0.
  return {
    inputTokens,
    outputTokens,
    totalTokens,
    ...(cacheReadTokens > 0 && { cacheReadTokens }),
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...(costUsd > 0 && { costUsd }),
  };
};

/** Whether a failed model call's row has the model's text, and not the Gateway's account of the failure. */
export const isPartialAnswer = (row: HistoryRow): boolean =>
  (row.usage?.output ?? 0) > 0 && !textOf(row).startsWith("⚠️");

const plainBlocks: ReadonlySet<unknown> = new Set(["text", "thinking", "toolCall"]);

/** The result of a call through another tool is a block with blocks of its own. */
const isFile = (block: { readonly type?: unknown; readonly content?: unknown }): boolean =>
  block.type === "toolResult"
    ? Array.isArray(block.content) && block.content.some(isFile)
    : !plainBlocks.has(block.type);

export const deliversFiles = (rows: ReadonlyArray<HistoryRow>): boolean =>
  rows.some((row) => blocksOf(row).some(isFile));
