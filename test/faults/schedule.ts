import { Utils } from "effect";
import type { FakeGateway } from "../../src/testing/index.js";

/** The faults end after this long, so that every run can come to an end. */
export const stormMs = 20_000;

export function diceOf(seed: number) {
  const random = new Utils.PCGRandom(seed);
  const below = (limit: number) => random.integer(limit);
  return {
    below,
    chance: (odds: number) => random.number() < odds,
    pick: <const A>(...choices: A[]): A => choices[below(choices.length)]!,
    some: <A>(least: number, most: number, make: (at: number) => A): A[] =>
      Array.from({ length: least + below(most - least + 1) }, (_, at) => make(at)),
  };
}
export type Dice = ReturnType<typeof diceOf>;

/** One model call that ends in a tool call. */
export interface Round {
  readonly text: string | undefined;
  readonly tool: "read" | "exec" | "background" | "ask";
  readonly command: string;
  readonly takesMs: number;
}

export interface PlannedRun {
  readonly prompt: string;
  readonly client: number;
  readonly startAt: number;
  readonly sessionKey: string | undefined;
  /** When the other client starts the same key. */
  readonly twinAt: number | undefined;
  readonly cancelAfter: number | undefined;
  readonly timeout: number;
  /** The pause after each piece of text; without one, a message comes at once. */
  readonly pace: number | undefined;
  readonly rounds: ReadonlyArray<Round>;
  readonly ending: "answer" | "fail" | "hang";
  readonly answer: string;
}

export interface Blow {
  readonly at: number;
  readonly kind: "drop" | "half-open" | "outage" | "restart" | "crash";
  readonly lastsMs: number;
}

/** What a seed makes happen: the runs, the blows to the whole Gateway, and the odds of harm to each frame. */
export function scheduleOf({ below, chance, pick, some }: Dice) {
  const soon = () => below(pick(30, 300, 3000));
  const runs = some(1, 3, (run): PlannedRun => {
    const ending = pick("answer", "answer", "answer", "answer", "fail", "hang");
    return {
      prompt: `task ${run}`,
      client: pick(0, 0, 1),
      startAt: pick(0, soon()),
      sessionKey: pick(undefined, "shared"),
      twinAt: chance(0.15) ? pick(0, soon()) : undefined,
      cancelAfter: chance(0.25) ? soon() : undefined,
      timeout: ending === "hang" ? 30_000 : 1_800_000,
      pace: pick(undefined, 5, 80),
      rounds: some(0, 3, (round) => ({
        text: pick(undefined, `Run ${run} says,\n\nbefore call ${round}, this.`),
        tool: pick("read", "exec", "exec", "background", "ask"),
        command: `make run${run}-call${round}`,
        takesMs: pick(0, soon()),
      })),
      ending,
      answer: `Run ${run} has an answer,\nand it is all of these words.`,
    };
  });
  const blows = some(0, 3, (): Blow => {
    const kind = pick("drop", "drop", "drop", "half-open", "outage", "outage", "restart", "crash");
    return { at: soon(), kind, lastsMs: pick(soon(), below(15_000)) };
  });
  return { runs, blows, harm: pick(0, 0.01, 0.03, 0.1), latencyMs: pick(0, 3, 40) };
}
export type FaultSchedule = ReturnType<typeof scheduleOf>;

/** On an open Gateway each run has a session of its own, and cannot ask questions. */
export const forOpenGateway = (schedule: FaultSchedule): FaultSchedule => ({
  ...schedule,
  runs: schedule.runs.map((run) => ({
    ...run,
    sessionKey: undefined,
    rounds: run.rounds.map((round) => (round.tool === "ask" ? { ...round, tool: "exec" } : round)),
  })),
});

export const faultOf = (
  { below, chance, pick }: Dice,
  schedule: FaultSchedule,
): FakeGateway.Fault | undefined => {
  if (chance(schedule.harm)) {
    const delay = 1 + below(pick(50, 2000));
    return pick<FakeGateway.Fault>("lose", "double", "cut", "cut-after", { delay }, { delay, reorder: true });
  }
  return schedule.latencyMs > 0 && chance(0.2) ? { delay: 1 + below(schedule.latencyMs) } : undefined;
};
