// Gives a transcript the form that the built-in runtime stores, so that no reader asks which runtime wrote it.

import type { HistoryBlock, HistoryRow } from "../protocol/generated/types.js";
import { blocksOf, textOf } from "./rows.js";
import { fromClaudeResult } from "./runtimeTools.js";
import { withoutStoppedAnswer } from "./stoppedAnswer.js";

/** The Gateway shows each text block before a tool call as a row of its own, all under the message's id. */
const joinBlocks = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> => {
  const joined: Array<HistoryRow> = [];
  for (const row of rows) {
    const last = joined.at(-1);
    if (
      row.openclawStreamFallback &&
      last?.openclawStreamFallback &&
      last.__openclaw?.id === row.__openclaw?.id
    )
      joined[joined.length - 1] = { ...last, content: [...blocksOf(last), ...blocksOf(row)] };
    else joined.push(row);
  }
  return joined;
};

/** Codex marks its commentary like a final answer, and nests a tool's output in a block of its own kind. */
const fromCodex = (row: HistoryRow): HistoryRow => {
  if (row.openclawStreamFallback && row.stopReason === "stop") return { ...row, stopReason: "toolUse" };
  if (row.role !== "toolResult" || !blocksOf(row).some(({ type }) => type === "toolResult")) return row;
  return {
    ...row,
    content: blocksOf(row).map((block) =>
      block.type === "toolResult" ? { type: "text", text: block.text } : block,
    ),
  };
};

const summaryPrefix = "cli-assistant:";
/** The Gateway's own row for a turn on Claude CLI. It counts output tokens as they stood when the reply began. */
export const isSummary = (row: HistoryRow): boolean => row.idempotencyKey?.startsWith(summaryPrefix) === true;
/** A row that the Gateway read from Claude's own transcript, and has no copy of. */
const isImported = ({ __openclaw: meta }: HistoryRow): boolean =>
  meta?.importedFrom !== undefined && meta.seq === undefined;
const stopReasons: Readonly<Record<string, string>> = {
  tool_use: "toolUse",
  end_turn: "stop",
  max_tokens: "length",
};

/** Claude stores a row for each block of a reply, and each repeats the reply's usage. Only the first keeps it. */
const countOnce = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> => {
  let reply: Record<"input" | "cacheRead" | "cacheWrite" | "output", number> | undefined;
  return rows.map(({ usage, ...row }) => {
    if (usage === undefined) return row;
    const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = usage;
    // The input grows with each call, so the same input means the same reply.
    if (reply?.input === input && reply.cacheRead === cacheRead && reply.cacheWrite === cacheWrite) {
      reply.output = Math.max(reply.output, output);
      return row;
    }
    reply = { input, cacheRead, cacheWrite, output };
    return { ...row, usage: reply };
  });
};

/** Claude's row has a call together with its result. */
const splitResults = (row: HistoryRow): ReadonlyArray<HistoryRow> => {
  if (!isImported(row) || typeof row.content === "string") return [row];
  const isResult = ({ type }: HistoryBlock): boolean => type === "tool_result";
  const content = blocksOf(row)
    .filter((block) => !isResult(block))
    .map((block) => (block.type === "toolcall" ? { ...block, type: "toolCall" } : block));
  const results = blocksOf(row)
    .filter(isResult)
    .map(({ tool_use_id: toolCallId, name = "", content, is_error }) => ({
      role: "toolResult",
      toolCallId,
      toolName: name,
      timestamp: row.timestamp,
      __openclaw: { ...row.__openclaw, id: `${toolCallId}:result` },
      ...fromClaudeResult(name, content, is_error),
    }));
  return [...(content.length > 0 && row.role !== "user" ? [{ ...row, content }] : []), ...results];
};

/**
 * The rows that follow one prompt on Claude CLI. The Gateway ends them with a summary, which has all their text and the
 * last call's input. If the last reply is their only text, the summary stands in its place.
 */
const fromClaudeTurn = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> => {
  const summary = rows.find(isSummary);
  const runId = summary?.idempotencyKey?.slice(summaryPrefix.length);
  const final = rows.findLast(isImported);
  const isRepeated = final?.role === "assistant" && final.stopReason !== "tool_use" && textOf(final) !== "";
  const files = blocksOf(summary ?? { role: "" }).filter(
    ({ type }) => type !== "text" && type !== "thinking",
  );
  const own = rows.flatMap((row): ReadonlyArray<HistoryRow> => {
    const marked = { ...row, __openclaw: { runId, ...row.__openclaw } };
    if (row === summary) return isRepeated ? [] : [marked];
    if (!isImported(row)) return [row];
    // Claude also writes notes to itself in the user's name.
    if (row.role === "user" && textOf(row) !== "") return [];
    const content =
      row === final && isRepeated && files.length > 0
        ? [{ type: "text", text: textOf(row) }, ...files]
        : row.content;
    return [{ ...marked, content, stopReason: stopReasons[row.stopReason ?? ""] ?? row.stopReason }];
  });
  return countOnce(own).flatMap(splitResults);
};

const fromClaude = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> => {
  if (!rows.some((row) => isImported(row) || isSummary(row))) return rows;
  const turns: Array<Array<HistoryRow>> = [[]];
  const seen = new Set<string | undefined>();
  for (const row of rows) {
    // Imported rows have no number by which pages that overlap could be told apart.
    if (isImported(row) && seen.has(row.__openclaw?.id)) continue;
    seen.add(row.__openclaw?.id);
    if (row.role === "user" && !isImported(row)) turns.push([]);
    turns.at(-1)?.push(row);
    if (isSummary(row)) turns.push([]);
  }
  return turns.flatMap((turn) =>
    turn.some((row) => isImported(row) || isSummary(row)) ? fromClaudeTurn(turn) : turn,
  );
};

export const normalizeRows = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> =>
  fromClaude(joinBlocks(rows).map(fromCodex)).map(withoutStoppedAnswer);
