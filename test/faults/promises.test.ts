// FAULT_SEED and FAULT_COUNT choose the schedules; FAULT_TRACE=1 prints their frames.

import { Either } from "effect";
import { afterEach, expect, inject, it, vi } from "vitest";
import type { OpenClawEvent, RunResult } from "../../src/index.js";
import { Stop } from "../../src/runs/live/Stop.js";
import { Narrator } from "../../src/runs/story/Narrator.js";
import { Story } from "../../src/runs/story/Story.js";
import { dataOf } from "../support/runs.js";
import { projectKind } from "../support/target.js";
import { expectWellFormed } from "../support/wellFormed.js";
import { seedsOf } from "./fakeFor.js";
import { type Played, play } from "./play.js";

const seeds = seedsOf(200);
const count = seeds.length;

type PlayedRun = Played["runs"][number];

/** The endings that are true of a run, given what the fake did. */
function trueStatuses({ plan, truth }: PlayedRun, { schedule }: Played): string[] {
  if (truth.drained) return ["failed"];
  if (truth.finished) return [plan.ending === "fail" ? "failed" : "completed"];
  const restarted = schedule.blows.some(({ kind }) => kind === "crash" || kind === "restart");
  return [
    ...(plan.cancelAfter !== undefined && truth.status !== "timeout" ? ["cancelled"] : []),
    ...(plan.ending === "hang" ? ["timed_out"] : []),
    // A time limit that the SDK enforced is a cancel to the Gateway, and so to the other client.
    ...(plan.ending === "hang" && plan.twinAt !== undefined && truth.status === "killed"
      ? ["cancelled"]
      : []),
    ...(restarted ? ["failed"] : []),
  ];
}

function expectWholeText({ plan }: PlayedRun, { status, output }: RunResult): void {
  const scripted = [...plan.rounds.flatMap(({ text }) => text ?? []), plan.answer];
  const told = output?.messages?.map(({ text }) => text) ?? [];
  const beginnings = told.map((text, at) =>
    scripted[at]?.slice(0, at === told.length - 1 ? text.length : undefined),
  );
  expect(told, "the text is whole").toEqual(status === "completed" ? scripted : beginnings);
}

function expectTrueEffects(
  { plan }: PlayedRun,
  events: OpenClawEvent[],
  result: RunResult,
  played: Played,
): void {
  const commands = plan.rounds.filter(({ tool }) => tool === "exec" || tool === "background");
  const ran = commands.filter(({ command }) => played.commands.includes(command));
  if (ran.length > 0) expect(result.sideEffects, "side effects are admitted").toBe("possible");
  if (result.status !== "completed") {
    const left = ran.filter(({ command }) => played.tasks.includes(command));
    expect(left, "background commands are stopped").toEqual([]);
    return;
  }
  expect(
    result.denials.map(({ command }) => command),
    "what did not run is a denial",
  ).toEqual(commands.filter((round) => !ran.includes(round)).map(({ command }) => command));
  const calls = dataOf(events, "tool.call.started").filter((call) => !call.parentToolCallId);
  expect(calls.length, "every tool call is told").toBe(plan.rounds.length);
}

function expectPromisesKept(played: Played): void {
  for (const list of ["prompts", "commands", "handled"] as const)
    expect(played[list], `no ${list} twice`).toEqual([...new Set(played[list])]);
  expect(played.active, "nothing runs on").toEqual([]);
  const calm = played.schedule.harm === 0 && played.schedule.blows.length === 0;
  for (const [at, run] of played.runs.entries()) {
    for (const { events, resumed, cancel } of run.views) {
      const result = expectWellFormed(events);
      expect(resumed, "a cursor resumes exactly").toEqual(events);
      // A run that is cancelled before it is sent leaves its key unused, for the other client to run.
      const withdrawn = cancel && run.plan.twinAt !== undefined && dataOf(events, "run.started").length === 0;
      if (withdrawn && result.status === "cancelled") continue;
      expect(trueStatuses(run, played), `the status is true (${result.error?.message})`).toContain(
        result.status,
      );
      expectWholeText(run, result);
      expectTrueEffects(run, events, result, played);
      if (cancel && Either.isRight(cancel)) expect(cancel.right).toEqual(result);
      else if (cancel) expect(cancel.left._tag).toBe("OutcomeUnknown");
      if (cancel && calm) expect(cancel._tag, "a stop is confirmed").toBe("Right");
    }
    const retold = played.retold[at];
    if (!run.truth.finished) continue;
    const result = expectWellFormed(retold ?? []);
    expect(trueStatuses(run, played), "a new client finds the true status").toContain(result.status);
    expectWholeText(run, result);
  }
}

/** Plays schedules in turn, until `most` of them have broken a promise. */
async function findBreaches(most: number): Promise<string[]> {
  const breaches: string[] = [];
  for (const seed of seeds) {
    if (breaches.length >= most) break;
    await play(seed)
      .then((played) => {
        if (process.env.FAULT_TRACE) console.dir(played, { depth: 8 });
        expectPromisesKept(played);
      })
      .catch((error) => breaches.push(`seed ${seed}: ${error.message}`));
  }
  return breaches;
}

it(`keeps its promises through ${count} schedules of faults`, { timeout: 60_000 + count * 500 }, async () => {
  expect(await findBreaches(40)).toEqual([]);
});

it.runIf(projectKind() === "open" && !inject("newer"))(
  "sees a time limit that passed while a reading waited for a lost reply",
  async () => {
    const played = await play(359);
    expectPromisesKept(played);
    expect(expectWellFormed(played.runs[2]!.views[0]!.events).status).toBe("timed_out");
  },
);

it.runIf(projectKind() === "companion" && !inject("newer"))(
  "binds a run again after it has lost a race for its session",
  async () => {
    const played = await play(516);
    expectPromisesKept(played);
    expect(played.prompts).toContain("task 0");
  },
);

afterEach(() => vi.restoreAllMocks());

// These show that the checks can fail, which one kind of Gateway is enough for.
it.runIf(projectKind() === "open" && !inject("newer")).each([
  ["leaves tool calls open", Story.prototype, "closeAll", "left open"],
  ["rebuilds nothing from the transcript", Narrator.prototype, "retell", "the text is whole"],
  ["sends no stop", Stop.prototype, "ask", "a stop is confirmed"],
])(
  "catches an engine that %s",
  async (_, prototype: any, method, complaint) => {
    vi.spyOn(prototype, method).mockImplementation(() => new Set());
    expect(await findBreaches(1)).toEqual([expect.stringContaining(complaint)]);
  },
  120_000,
);
