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

it.each([
  [2_000, 60_000, "running"],
  [2_000, 1_000, "over"],
  [40_000, 60_000, "over"],
])(
  "takes an unreported turn that ended %d ms ago, on a Gateway that is up for %d ms, as %s",
  (age, uptimeMs, is) => {
    const info = { status: "done", lastRunId: "run", endedAt: 1, snapshotAt: 1 + age };
    const rows = [{ role: "assistant", content: [{ type: "text", text: "Here" }], stopReason: "stop" }];
    const turn = { id: "run", prompt: { role: "user" }, rows, history: { info } };
    const verdict = classify({ wireId: "run", turn, wait: { status: "timeout" }, uptimeMs } as any);
    expect(verdict).toEqual(is === "running" ? is : expect.objectContaining({ status: "completed" }));
  },
);

const failedWorker =
  "Cloud worker process failed before completing the turn: node worker failed with exit code 1";
const stoppedWorker = `${failedWorker}: worker turn cancelled`;
const placesOfError = {
  report: (error: string) => ({ wait: { status: "error", endedAt: 1, error } }),
  session: (error: string) => ({ info: { status: "failed", lastRunId: "run", lastRunError: error } }),
  rows: (error: string) => ({ notice: { role: "custom", content: error } }),
};

for (const [place, holding] of Object.entries(placesOfError))
  it.each([
    [stoppedWorker, { mayHaveTimedOut: true }, "timed_out"],
    ["node worker turn cancelled", { mayHaveTimedOut: true }, "timed_out"],
    [stoppedWorker, { mayHaveTimedOut: false }, "cancelled"],
    [failedWorker, { pastTimeLimit: true }, "timed_out"],
    [failedWorker, { mayHaveTimedOut: true }, "failed"],
  ])(`reads "%s" in a node's ${place}, with %o, as %s`, (error, timing, status) => {
    const { wait, info = {}, notice }: any = holding(error);
    const turn = { id: "run", prompt: { role: "user" }, rows: [], notice, history: { info } };
    expect(classify({ wireId: "run", turn, wait, ...timing } as any)).toMatchObject({ status });
  });
