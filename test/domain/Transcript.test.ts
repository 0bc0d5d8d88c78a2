import { Transcript } from "@openclaw/sdk";
import { TestData } from "@openclaw/sdk/testing";
import { expect, it } from "vitest";

const { event } = TestData;
const tool = { toolCallId: "t", toolName: "exec" };

it("folds pieces, replacements and withdrawals in order, and shares what did not change", () => {
  const before = Transcript.fromEvents([
    event("run.created", {}),
    event("assistant.delta", { messageId: "a", delta: "Draft" }),
    event("assistant.message", { messageId: "a", text: "Final" }),
    event("tool.call.started", tool),
    event("tool.call.delta", { ...tool, delta: "10%" }),
    event("tool.call.delta", { ...tool, delta: "90%", replace: true }),
    event("assistant.delta", { messageId: "b", delta: "Not kept" }),
  ]);
  const withdrawal = event("assistant.message", { messageId: "b", text: "" });
  const after = Transcript.reduce(before, withdrawal);
  expect(after.items).toMatchObject([{ text: "Final" }, { status: "running", output: "90%" }]);
  expect([before.items.length, after.cursor, after.toolCalls === before.toolCalls]).toEqual([
    3,
    withdrawal.id,
    true,
  ]);
  expect(Transcript.reduce(after, event("run.created", {})).items).toEqual([]);
});
