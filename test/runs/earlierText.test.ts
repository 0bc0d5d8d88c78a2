import { expect, it } from "vitest";
import { ExactTexts } from "../../src/runs/exact/ExactTexts.js";
import { earlierText } from "../../src/runs/exact/earlierText.js";
import { masked } from "../../src/testing/fake/state/masking.js";

const row = (runId: string, text: string) => ({
  role: "assistant",
  content: masked(text),
  __openclaw: { runId },
});
function knowing(runs: Record<string, string[]>) {
  const known = new ExactTexts();
  for (const [runId, texts] of Object.entries(runs)) known.set(runId, { texts, leftSessionWhole: false });
  return known;
}

it("tells apart messages that differ only under their masks, and gives none that has left the session", () => {
  const known = knowing({ a: ["token = one", "token = two"], rewound: ["token = three"] });
  const { text, isPartial } = earlierText([row("a", "token = one"), row("a", "token = two")], known);
  expect([text.match(/token = \w+/g), isPartial]).toEqual([["token = one", "token = two"], false]);
});

it("gives only the masked lines of a long message", () => {
  const long = `${"A plain line.\n".repeat(1000)}const token = await f();\nThe end.`;
  const { text } = earlierText([row("a", long)], knowing({ a: [long] }));
  expect(text.split("\n").slice(1)).toEqual(["const token = await f();"]);
});

it.each([
  [row("a", "password = hunter2"), true],
  [{ role: "assistant", content: [{ type: "toolCall", arguments: { content: "token = ***" } }] }, true],
  [row("a", "Note: ***bold***\n\n***\n\nWait… what?"), false],
])("says of the unknown row %j that text is missing: %s", (unknown, isPartial) =>
  expect(earlierText([unknown], knowing({}))).toEqual({ text: "", isPartial }),
);

it("forgets the oldest runs first", () => {
  const known = knowing({ a: ["x".repeat(1_500_000)], b: ["x".repeat(1_500_000)] });
  expect([known.get("a"), known.get("b")?.texts.length]).toEqual([undefined, 1]);
});
