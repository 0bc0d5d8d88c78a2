import { expect, it } from "vitest";
import { newSteerId } from "../../src/domain/ids.js";
import { classify } from "../../src/runs/record/verdict.js";

const runId = "run-9de5ffd5104917ff6e06bb60cf21f0b2";

it.each([
  ["the run itself", runId, true, "running"],
  ["an unnamed run", undefined, true, "running"],
  ["the steer", newSteerId(runId, "s"), true, "running"],
  ["no run", undefined, false, { status: "completed" }],
])("judges a turn before an unmarked steer, with %s in flight", (_, inFlightRunId, hasActiveRun, verdict) => {
  const idempotencyKey = `${newSteerId(runId, "s")}:user`;
  const next = { role: "user", idempotencyKey, __openclaw: { idempotencyKey } };
  const turn = {
    prompt: { role: "user" },
    rows: [{ role: "assistant", content: [{ type: "text", text: "First." }], stopReason: "stop" }],
    next,
    history: { info: { hasActiveRun }, inFlightRunId, rows: [next] },
  };
  expect(classify({ turnId: runId, wireId: runId, turn } as any)).toEqual(verdict);
});
