// Gives a transcript the form that the built-in runtime stores, so that no reader asks which runtime wrote it.
import type { HistoryBlock, HistoryRow, HistoryUsage } from "../protocol/generated/types.js";
import { blocksOf, textOf } from "./rows.js";
import { fromClaudeResult } from "./runtimeTools.js";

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
const isSummary = (row: HistoryRow): boolean => row.idempotencyKey?.startsWith(summaryPrefix) === true;
/** A row that the Gateway read from Claude's own transcript, and has no copy of. */
const isImported = ({ __openclaw: meta }: HistoryRow): boolean =>
  meta?.importedFrom !== undefined && meta.seq === undefined;
const stopReasons: Readonly<Record<string, string>> = {
  tool_use: "toolUse",
  end_turn: "stop",
  max_tokens: "length",
};
const counts = ["input", "cacheRead", "cacheWrite", "output"] as const;

/**
 * Claude stores a row for each block of a reply, and each repeats the reply's usage. Only a reply's first row keeps
 * it. The last reply also gets whatever more the turn's `total` has.
 */
const countOnce = (rows: ReadonlyArray<HistoryRow>, total: HistoryUsage = {}): ReadonlyArray<HistoryRow> => {
  const replies: Array<Record<(typeof counts)[number], number>> = [];
  const counted = rows.map(({ usage, ...row }): HistoryRow => {
    if (usage === undefined) return row;
    const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = usage;
    const last = replies.at(-1);
    // Each call has more input than the one before it.
    if (last?.input === input && last.cacheRead === cacheRead && last.cacheWrite === cacheWrite) {
      last.output = Math.max(last.output, output);
      return row;
    }
    const reply = { input, cacheRead, cacheWrite, output };
    replies.push(reply);
    return { ...row, usage: reply };
  });
  const last = replies.at(-1);
  for (const name of counts)
    if (last)
      last[name] += Math.max(0, (total[name] ?? 0) - replies.reduce((sum, reply) => sum + reply[name], 0));
  return counted;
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

/** The rows that follow one prompt on Claude CLI. The Gateway ends them with a summary that repeats all their text. */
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
    if (row === summary) return isRepeated ? [] : [{ ...marked, usage: {} }];
    if (!isImported(row)) return [row];
    // Claude also writes notes to itself in the user's name.
    if (row.role === "user" && textOf(row) !== "") return [];
    const content =
      row === final && isRepeated && files.length > 0
        ? [{ type: "text", text: textOf(row) }, ...files]
        : row.content;
    return [{ ...marked, content, stopReason: stopReasons[row.stopReason ?? ""] ?? row.stopReason }];
  });
  return countOnce(own, summary?.usage).flatMap(splitResults);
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
  fromClaude(joinBlocks(rows).map(fromCodex));
