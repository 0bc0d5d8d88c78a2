// The pure parts of the engine, as tables. The rows are shaped as the real Gateway stores them.
import { describe, expect, it } from "vitest";
import { nothingKept, snapshotOf } from "../../src/runs/reading.js";
import { decide, onlooker } from "../../src/runs/record/decide.js";
import { labelWith, notesOf } from "../../src/runs/record/notes.js";
import { splitTurns } from "../../src/runs/record/turns.js";

const run = `run-${"a".repeat(32)}`;
const other = `run-${"b".repeat(32)}`;
const steer = `${run}-s${"1".repeat(12)}`;
const child = "4aa9a537-2bd2-4317-96fd-0f763e1d75e0";
const announcement = `announce:v1:agent:main:subagent:c:${child}`;

const sent = (id: string, marks = {}) => ({
  role: "user",
  idempotencyKey: `${id}:user`,
  content: id,
  __openclaw: marks,
});
const said = (runId: string, text: string, marks = {}) => ({
  role: "assistant",
  stopReason: "stop",
  content: [{ type: "text", text }],
  __openclaw: { runId, ...marks },
});
const called = (runId: string, name: string, text: string, args = {}) => [
  {
    role: "assistant",
    stopReason: "toolUse",
    content: [{ type: "toolCall", id: name, name, arguments: args }],
    __openclaw: { runId },
  },
  {
    role: "toolResult",
    toolCallId: name,
    toolName: name,
    content: [{ type: "text", text }],
    __openclaw: { runId },
  },
];
const spawned = called(
  run,
  "sessions_spawn",
  JSON.stringify({ childSessionKey: "agent:main:subagent:c", runId: child }),
);
const long = (args = {}) => called(run, "exec", "Command still running (session tidy-shore, pid 7)", args);
const polled = (text: string) => called(run, "process", text, { action: "poll", sessionId: "tidy-shore" });
const command = (fields: object) => ({ id: "t", kind: "exec", runId: "exec:tidy-shore", ...fields });
const subAgent = (fields: object) => ({ id: "t", kind: "subagent", runId: child, ...fields });

/** Rows are a second apart, from the time 1,000. */
function read(given: any[], { inFlight, tasks = [], now = 1e6, endings = {}, pending = [] }: any = {}) {
  const rows = given.flat().map((row, at) => ({
    ...row,
    __openclaw: { ...row.__openclaw, id: `row${at}`, recordTimestampMs: 1000 * (at + 1) },
  }));
  const info = { hasActiveRun: inFlight !== undefined };
  const history: any = {
    sessionId: "s",
    rows,
    info,
    inFlightRunId: inFlight,
    pending: { items: pending, total: pending.length },
  };
  return snapshotOf(
    { history, turns: splitTurns(history), tasks, now, kept: { ...nothingKept, endings } },
    run,
    { id: run },
  );
}
const noted = (fields: object) => ({
  [run]: JSON.stringify({ v: 1, status: "completed", sideEffects: "none", ...fields }),
});

describe("attribute", () => {
  it.each([
    ["only its own turn", [sent(run), said(run, "A"), sent(other), said(other, "B")], {}, [run]],
    ["a turn that lost a race, and ran under a random id", [sent(run), said("x", "A")], {}, ["x"]],
    [
      "its repair",
      [sent(run), said(run, "A"), sent(`${run}-r1`), said(`${run}-r1`, "B")],
      {},
      [run, `${run}-r1`],
    ],
    [
      "one turn, if that took a steer in",
      [sent(run), said(run, "A"), sent(steer, { steerTargetRunId: run }), said(run, "B")],
      {},
      [run],
    ],
    [
      "one turn, if that steer's mark is missing",
      [sent(run), said(run, "A"), sent(steer), said(run, "B")],
      {},
      [run],
    ],
    [
      "a late steer, under its random id",
      [sent(run), said(run, "A"), sent(steer), said("x", "B")],
      {},
      [run, "x"],
    ],
    [
      "a late steer that has no row yet",
      [sent(run), said(run, "A"), sent(steer)],
      { inFlight: "x" },
      [run, "x"],
    ],
    [
      "its child's announcement, after another prompt",
      [sent(run), spawned, sent(other), said(other, "B"), said(announcement, "C")],
      {},
      [run, announcement],
    ],
    ["no announcement of another's child", [sent(run), spawned, said("announce:v1:k:z", "C")], {}, [run]],
    [
      "an announcement whose id is masked",
      [sent(run), spawned, said("announce:requester-settle:main:…75e0:yield-1", "C")],
      {},
      [run, "announce:requester-settle:main:…75e0:yield-1"],
    ],
    [
      "the wake after its command",
      [sent(run), long(), said("x", "C", { turnBoundary: true })],
      { tasks: [command({ status: "failed", endedAt: 3500 })] },
      [run, "x"],
    ],
    [
      "that wake without a mark, as on newer Gateways",
      [sent(run), long(), said("x", "C")],
      { tasks: [command({ status: "failed", endedAt: 3500 })] },
      [run, "x"],
    ],
    [
      "no heartbeat while its command still runs",
      [sent(run), long(), said("x", "C", { turnBoundary: true })],
      { tasks: [command({ status: "running" })] },
      [run],
    ],
    [
      "no wake after a command that was put in the background",
      [sent(run), long({ background: true }), said("x", "C")],
      {},
      [run],
    ],
    ["no wake that its note leaves out", [sent(run), long(), said("x", "C")], { endings: noted({}) }, [run]],
    [
      "the wake that its note lists",
      [sent(run), long(), said("x", "C")],
      { endings: noted({ continuations: ["d817ee70"] }) },
      [run, "x"],
    ],
  ])("gives a run %s", (_, rows, rest, wireIds) => {
    expect(read(rows, rest).turns.map(({ wireId }) => wireId)).toEqual(wireIds);
  });
});

describe("decide", () => {
  const finished = (status: string, code?: string) => ({
    action: "finish",
    ending: { status, ...(code && { error: { code } }) },
  });
  const waits = { action: "wait" };
  const first = [sent(run), said(run, "First.")];
  const starter = { isStarter: true, mayStop: true, swept: true };
  const misfit = { errors: ["no JSON"], retries: 1 };
  const rules = { [`${run}:rules`]: '{"v":1}' };

  it.each([
    ["a turn that is over", first, {}, {}, finished("completed")],
    ["an unmarked steer, with the run in flight", [first, sent(steer)], { inFlight: run }, {}, waits],
    ["an unmarked steer that is named as in flight", [first, sent(steer)], { inFlight: steer }, {}, waits],
    ["a steer whose answer has yet to begin", [first, sent(steer)], { now: 4000 }, {}, waits],
    ["a steer that waits in the Gateway", first, { pending: [{ runId: steer, state: "queued" }] }, {}, waits],
    [
      "a steer that a crash dropped",
      first,
      { pending: [{ runId: steer, state: "interrupted" }] },
      {},
      finished("failed", "gateway_restarted"),
    ],
    [
      "a command that is running",
      [sent(run), long(), said(run, "A")],
      { now: 9000, tasks: [command({ status: "running" })] },
      {},
      waits,
    ],
    [
      "a command past its wait",
      [sent(run), long(), said(run, "A")],
      { tasks: [command({ status: "running" })] },
      {},
      finished("completed"),
    ],
    [
      "a command that has just ended",
      [sent(run), long(), said(run, "A")],
      { now: 9000, tasks: [command({ status: "completed", endedAt: 8000 })] },
      {},
      waits,
    ],
    [
      "a command whose end the agent has read",
      [sent(run), long(), polled("ok\n\nProcess exited with code 1."), said(run, "A")],
      { now: 9000, tasks: [command({ status: "failed", endedAt: 4000 })] },
      {},
      finished("completed"),
    ],
    [
      "a command that was still running when the agent looked",
      [
        sent(run),
        long(),
        polled("\n\nProcess exited with code 1.\n\nProcess still running."),
        said(run, "A"),
      ],
      { now: 9000, tasks: [command({ status: "failed", endedAt: 8000 })] },
      {},
      waits,
    ],
    [
      "a child that has yet to report",
      [sent(run), spawned, said(run, "A")],
      { tasks: [subAgent({ status: "completed", endedAt: 1, deliveryStatus: "pending" })] },
      {},
      waits,
    ],
    [
      "a child whose session and task are gone",
      [sent(run), spawned, said(run, "A")],
      {},
      {},
      finished("completed"),
    ],
    [
      "a stop that overtook its turn",
      [sent(run)],
      { inFlight: run },
      { ...starter, stopAsked: true },
      { action: "abort", ids: [run] },
    ],
    [
      "a stop in a continuation",
      [sent(run), spawned, said(run, "A")],
      { inFlight: announcement },
      { ...starter, stopAsked: true, swept: false },
      { action: "abort", ids: [announcement], sweep: true },
    ],
    [
      "an answer of the wrong shape",
      first,
      {},
      { ...starter, misfit },
      { action: "repair", turnId: `${run}-r1` },
    ],
    [
      "the same, after another prompt",
      [first, sent(other)],
      {},
      { ...starter, misfit },
      finished("failed", "output_invalid"),
    ],
    [
      "the same, with no retry left",
      [first, sent(`${run}-r1`), said(`${run}-r1`, "B")],
      {},
      { ...starter, misfit },
      finished("failed", "output_invalid"),
    ],
    ["the same, once its ending is noted", first, { endings: noted({}) }, { misfit }, finished("completed")],
    ["a fresh ending that the starter may overrule", first, { now: 3000, endings: rules }, {}, waits],
    ["an old one, whose starter is gone", first, { endings: rules }, {}, finished("completed")],
  ])("judges %s", (_, rows, rest, standpoint, decision) => {
    const snapshot = read(rows, rest);
    expect(decide(snapshot, { ...onlooker(snapshot, new Set([child])), ...standpoint })).toMatchObject(
      decision,
    );
  });
});

describe("a note in a session's label", () => {
  const ending = { v: 1, status: "cancelled", sideEffects: "none" } as const;

  it("opens in its first format", () => {
    const label = 'App runs: {"raaaaaaaa":{"v":1,"status":"cancelled","sideEffects":"none"}}';
    expect(labelWith(undefined, run, { ending })).toBe(label);
    expect(notesOf(run, {}, label).ending).toEqual(ending);
  });

  it("keeps the newest notes that fit, however long one is", () => {
    const error = { code: "model_error", message: '"\n'.repeat(500), retryable: false } as const;
    const usage = {
      inputTokens: 1e7,
      outputTokens: 1e7,
      totalTokens: 2e7,
      cacheReadTokens: 1e7,
      cacheWriteTokens: 1e7,
      costUsd: 1 / 3,
    };
    const continuations = Array.from({ length: 50 }, (_, at) => `0000000${at}`.slice(-8));
    const long = {
      ...ending,
      status: "failed",
      error,
      usage,
      continuations,
      startedAt: 1.8e12,
      endedAt: 1.8e12,
    } as const;
    const label = labelWith(labelWith(undefined, other, { ending }), run, { ending: long });
    expect(label!.length).toBeLessThanOrEqual(512);
    expect(notesOf(run, {}, label).ending).toMatchObject({
      status: "failed",
      usage,
      error: { code: "model_error" },
    });
  });

  it("leaves another program's label alone", () => {
    expect(labelWith("Trip to Oslo", run, { ending })).toBeUndefined();
  });
});
