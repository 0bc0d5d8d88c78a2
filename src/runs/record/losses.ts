// What the Gateway changed or left out of a run without failing it. Each becomes a warning in the run's result.
import { isNoSuchTool } from "../../gateway/phrases.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { isSummary } from "../../resources/normalizeRows.js";
import { blocksOf, isCompaction, textOf } from "../../resources/rows.js";
import type { Story } from "../story/Story.js";
import type { Wording } from "../story/wording.js";
import type { Snapshot } from "./decide.js";

/** Whether the Gateway compacted the session for this run: just before its prompt, among its rows, or under its id. */
const wasCompacted = ({ turns, sent }: Snapshot, own: ReadonlyArray<HistoryRow>): boolean => {
  const { rows } = sent.history;
  const first = turns[0]?.prompt ? rows.indexOf(turns[0].prompt) : -1;
  const last = Math.max(first, rows.indexOf(own.at(-1) as HistoryRow));
  return rows.some((row, at) => {
    if (!isCompaction(row)) return false;
    const id = row.__openclaw?.runId;
    return id ? turns.some(({ wireId, sentAs }) => id === (wireId ?? sentAs)) : at >= first - 1 && at < last;
  });
};

/** A model call that only names a tool which the session lacks leaves no row, but the answer to it does. */
const lacksModelCall = (rows: ReadonlyArray<HistoryRow>): boolean =>
  rows.some(
    (row, at) =>
      row.role === "toolResult" &&
      rows[at - 1]?.role !== "assistant" &&
      isNoSuchTool(row.toolName ?? "", textOf(row)),
  );

export const lossesOf = (
  story: Story,
  snapshot: Snapshot,
  children: ReadonlyMap<string, unknown>,
  answer: Wording | undefined,
): ReadonlyArray<string> => {
  const { turns, work, notes } = snapshot;
  const rows = turns.flatMap((turn) => turn.rows);
  const undelivered = rows
    .flatMap(blocksOf)
    .filter(({ type }) => type === "attachment_error")
    .map(({ attachment }) => `The file ${attachment?.label} could not be delivered (${attachment?.code}).`);
  const lostChild = work.some(({ kind, runId }) => kind === "subagent" && !children.has(runId));
  const others: ReadonlyArray<readonly [boolean | undefined, string]> = [
    [
      [...story.messages.values()].some(({ masked }) => masked),
      "Some text comes from the Gateway's stored copy, and may be masked. Such messages have `masked`.",
    ],
    [
      wasCompacted(snapshot, rows),
      "The Gateway compacted the session just before or during this run. It reports no usage for those model calls, which read the whole conversation, so `usage`, limits and budgets lack them.",
    ],
    [
      lacksModelCall(rows),
      "The model called a tool that the session does not have. The Gateway stores no such call, so `usage`, limits and budgets may lack it.",
    ],
    [
      rows.some(isSummary),
      "On Claude CLI, the Gateway did not record the output tokens of a turn's last reply, so `usage`, limits and budgets lack them.",
    ],
    [
      notes.ending?.childDenials && lostChild,
      "The Gateway has deleted a sub-agent's session, so `denials` may lack what that sub-agent was denied.",
    ],
    [
      answer?.rewritten,
      "The Gateway stored the answer in other words, or not at all, so a later reading can differ and `usage` can be short.",
    ],
  ];
  return [...undelivered, ...others.flatMap(([applies, warning]) => (applies ? warning : []))];
};
