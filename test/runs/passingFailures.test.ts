import { expect, it } from "vitest";
import { classify } from "../../src/runs/record/verdict.js";

it.each([
  ["Error: prepared model runtime plugin generation was superseded for /agents/main/agent", true],
  ["StateDatabaseCoordinatorContentionError: another OpenClaw process owns state-lifecycle", true],
  ["Error: Unknown model: nobody/nothing", false],
])("knows whether a retry can get past %s, from before the model was called", (error, retryable) => {
  const evidence: any = {
    turnId: "run",
    wireId: "run",
    turn: { prompt: { role: "user" }, rows: [], history: { info: {} } },
    wait: { runId: "run", status: "error", endedAt: 1, error },
  };
  expect(classify(evidence)).toMatchObject({ status: "failed", error: { message: error, retryable } });
});
