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

it("gives a question's answers as they were typed, from its own result and from the call around it", () => {
  const answers = { where: ['a], "b"\n\n{ C:\\new', "c"] };
  const details = { status: "answered", answers: { answers } };
  const text = `Where: ${answers.where.join(", ")}\n\n${JSON.stringify(details, null, 2)}`;
  const answersOf = (toolName: string, output: string) =>
    Transcript.fromEvents([
      event("tool.call.started", { ...tool, toolName, args: { id: "ask_user" } }),
      event("tool.call.completed", { ...tool, toolName, output }),
    ]).toolCalls[0]?.answers;
  expect([
    answersOf("ask_user", text),
    answersOf("tool_call", JSON.stringify({ result: { content: [{ text }], details } }, null, 2)),
    answersOf("ask_user", text.slice(0, -5)),
    answersOf("read", text),
  ]).toEqual([answers, answers, undefined, undefined]);
});
