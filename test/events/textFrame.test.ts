import { FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { isTextFrame } from "../../src/gateway/textFrame.js";
import { checkEvent } from "../../src/protocol/events.js";

const usual = {
  runId: "r",
  stream: "assistant",
  seq: 1,
  ts: 2,
  sessionKey: "k",
  sessionId: "s",
  agentId: "main",
  isHeartbeat: false,
};
const data = { text: "ab", delta: "b", itemId: "i" };

it("passes the usual text frame, and nothing that the Schema would refuse", () => {
  expect(isTextFrame({ ...usual, data })).toBe(true);
  const odd = fc.constantFrom(undefined, null, "", "x", 0, -1, 1.5, true, [], {});
  const changes = (names: string[]) => fc.dictionary(fc.constantFrom(...names), odd, { maxKeys: 2 });
  const outer = changes([...Object.keys(usual), "data", "spawnedBy", "newer"]);
  const inner = changes([...Object.keys(data), "replace", "phase", "newer"]);
  fc.assert(
    fc.property(outer, inner, (outer, inner) => {
      const frame = JSON.parse(JSON.stringify({ ...usual, data: { ...data, ...inner }, ...outer }));
      if (isTextFrame(frame)) expect(checkEvent("agent", frame)).toBeUndefined();
    }),
    { seed: 1, numRuns: 5000 },
  );
});
