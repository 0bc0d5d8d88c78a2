import { expect, it } from "vitest";
import type { HistoryBlock, HistoryRow } from "../../src/protocol/generated/types.js";
import { normalizeRows } from "../../src/resources/normalizeRows.js";
import { textOf, usageOf } from "../../src/resources/rows.js";

let rowsMade = 0;
const imported = (
  role: string,
  block: HistoryBlock,
  input?: number,
  stopReason = "tool_use",
): HistoryRow => ({
  role,
  content: [block],
  ...(input && { stopReason, usage: { input, output: 7 } }),
  __openclaw: { id: `row-${rowsMade++}`, importedFrom: "claude-cli" },
});
const prompt = {
  role: "user",
  content: "Go",
  idempotencyKey: "run:user",
  __openclaw: { id: "prompt", seq: 1 },
};
const summary = (content: string) => ({
  role: "assistant",
  content,
  stopReason: "stop",
  usage: { input: 110, output: 1 },
  idempotencyKey: "cli-assistant:run",
  __openclaw: { id: "summary", seq: 2 },
});
const calls = [
  imported("assistant", { type: "toolcall", id: "a", name: "Bash" }, 100),
  imported("assistant", { type: "toolcall", id: "b", name: "Bash" }, 100),
  imported("user", {
    type: "tool_result",
    tool_use_id: "a",
    name: "Bash",
    content: "Exit code 2\nno",
    is_error: true,
  }),
  imported("user", {
    type: "tool_result",
    tool_use_id: "b",
    name: "Bash",
    content: [{ type: "text", text: "yes" }],
  }),
];

it("gives each of Claude's replies and results once, also from pages that overlap", () => {
  const rows = normalizeRows([
    prompt,
    imported("assistant", { type: "text", text: "Looking." }, 100),
    ...calls,
    ...calls.slice(2),
    imported("user", { type: "text", text: "[A note of Claude's own]" }),
    imported("assistant", { type: "text", text: "Done." }, 110, "end_turn"),
    summary("Looking.\n\nDone."),
  ]).slice(1);
  expect(rows.map((row) => [row.role, row.stopReason ?? row.isError, textOf(row)])).toEqual([
    ["assistant", "toolUse", "Looking."],
    ["assistant", "toolUse", ""],
    ["assistant", "toolUse", ""],
    ["toolResult", false, "no\n\n(Command exited with code 2)"],
    ["toolResult", false, "yes"],
    ["assistant", "stop", "Done."],
  ]);
  expect(new Set(rows.map((row) => row.__openclaw?.runId))).toEqual(new Set(["run"]));
  expect(usageOf(rows)).toMatchObject({ inputTokens: 210, outputTokens: 14 });
});

it("keeps the summary where it is the only copy of the answer", () => {
  const rows = normalizeRows([prompt, ...calls, summary("Done.")]);
  expect([textOf(rows.at(-1)), usageOf(rows)?.inputTokens]).toEqual(["Done.", 210]);
});

it("reads Codex's output, and does not take its commentary for an answer", () => {
  const [commentary, result] = normalizeRows([
    { role: "assistant", content: "Looking.", stopReason: "stop", openclawStreamFallback: {} },
    { role: "toolResult", content: [{ type: "toolResult", text: "hi" }] },
  ]);
  expect([commentary?.stopReason, textOf(result)]).toEqual(["toolUse", "hi"]);
});
