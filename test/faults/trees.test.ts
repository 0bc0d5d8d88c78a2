// Runs with sub-agents and steers, through faults of the socket and the Gateway.
import { Effect, Either, Fiber } from "effect";
import { expect, it } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { all } from "../support/polling.js";
import { approveAll, dataOf } from "../support/runs.js";
import { expectWellFormed } from "../support/wellFormed.js";
import { reconnect, strike } from "./play.js";
import { diceOf, faultOf, scheduleOf, stormMs } from "./schedule.js";
import { clientOn, inVirtualTime } from "./virtualTime.js";

const firstSeed = Number(process.env.FAULT_SEED ?? 1);
const count = Number(process.env.FAULT_COUNT ?? 100);

/** A steer refused during a restart; a cancel whose report was lost. */
const rareSeeds = [1073, 1673];

const playTree = (seed: number) =>
  Effect.gen(function* () {
    const dice = diceOf(seed);
    const { below, chance, pick, some } = dice;
    const schedule = scheduleOf(dice);
    const soon = () => 1 + below(pick(30, 300, 3000));
    const finished: number[] = [];
    const children = some(0, 2, (child) =>
      Step.delegate(
        [
          Step.wait(soon()),
          Step.say(`Child ${child} is done.`),
          { name: "note", play: () => Effect.sync(() => void finished.push(child)) },
        ],
        { task: `Part ${child}`, afterwards: [Step.wait(soon()), Step.say("All done.")] },
      ),
    );
    const parent = [
      ...children,
      Step.tool("read", { duration: soon() }),
      Step.wait(soon()),
      children.length > 0 && chance(0.5)
        ? Step.awaitChildren()
        : Step.say("Under way.", { chunks: 3, delay: 5 }),
    ];
    const fake = yield* FakeGateway.make({
      tickInterval: "15 seconds",
      respond: (prompt) => (prompt === "Do it" ? parent : [Step.wait(1), Step.say("Noted.")]),
    });
    const { runs } = yield* clientOn(fake, { reconnect });
    const clock = yield* Effect.clock;
    const calmAt = clock.unsafeCurrentTimeMillis() + stormMs;
    fake.intercept(({ direction, frame }) => {
      const now = clock.unsafeCurrentTimeMillis();
      const fault = now < calmAt && frame.method !== "connect" ? faultOf(dice, schedule) : undefined;
      if (process.env.FAULT_TRACE) console.log(now, direction, fault ?? "", JSON.stringify(frame));
      return fault;
    });
    yield* Effect.forkAll(schedule.blows.map((blow) => strike(fake, blow)));

    const run = yield* runs.start("Do it");
    const cancels = chance(0.25);
    if (cancels) yield* Effect.fork(Effect.delay(Effect.ignore(run.cancel()), soon()));
    const steers = some(0, 2, (steer) => `Also ${steer}`);
    const steering = yield* Effect.forkAll(
      steers.map((text) => Effect.either(Effect.delay(run.steer(text), soon()))),
    );
    const events = yield* all(run.events());
    const finishedInTime = finished.length;
    const taken = (yield* Fiber.join(steering)).map(Either.isRight);
    yield* Effect.sleep("150 seconds");

    const { status, output, error } = expectWellFormed(events);
    const restarted = schedule.blows.some(({ kind }) => kind === "crash" || kind === "restart");
    expect(status, `the status is true (${error?.code})`).toBeOneOf([
      "completed",
      ...(cancels ? ["cancelled"] : []),
      ...(restarted ? ["failed"] : []),
    ]);
    expect(fake.activeRuns(), "nothing runs on").toEqual([]);
    const told = dataOf(events, "run.steered").map(({ input }) => input);
    for (const list of [told, fake.prompts.filter((prompt) => steers.includes(prompt))])
      expect(list, "no steer comes twice").toEqual([...new Set(list)]);
    if (status !== "completed" || cancels) return status;
    expect(finishedInTime, "the run waits for its children").toBe(children.length);
    expect(told, "a steer that was taken is told").toEqual(
      expect.arrayContaining(steers.filter((_, at) => taken[at])),
    );
    // The fake announces no child that ends while it is down.
    if (steers.length === 0 && !restarted)
      expect(output?.text, "the last answer stands").toBe(children.length > 0 ? "All done." : "Under way.");
    return status;
  }).pipe(Effect.scoped, Effect.provide(approveAll));

it(`keeps a run with children and steers whole through ${count} schedules`, {
  timeout: 60_000 + count * 500,
}, async () => {
  const breaches: string[] = [];
  for (const seed of [...Array.from({ length: count }, (_, at) => firstSeed + at), ...rareSeeds])
    await inVirtualTime(playTree(seed), seed).catch((error) =>
      breaches.push(`seed ${seed}: ${error.message}`),
    );
  expect(breaches).toEqual([]);
});
