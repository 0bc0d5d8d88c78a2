// Runs with sub-agents and steers, through faults of the socket and the Gateway.

import { Effect, Either, Fiber } from "effect";
import { expect, it } from "vitest";
import { type FakeGateway, Step } from "../../src/testing/index.js";
import { all } from "../support/polling.js";
import { approveAll, dataOf } from "../support/runs.js";
import { preparedKind, projectKind } from "../support/target.js";
import { expectWellFormed } from "../support/wellFormed.js";
import { fakeFor, reached, seedsOf } from "./fakeFor.js";
import { reconnect, strike } from "./play.js";
import { diceOf, faultOf, scheduleOf, stormMs } from "./schedule.js";
import { clientOn, inVirtualTime } from "./virtualTime.js";

const seeds = seedsOf(100);

/** A steer refused during a restart; a cancel whose report was lost; a steer after a crash killed a child. */
const rareSeeds = [1073, 1673, 309];

const playTree = (seed: number) =>
  Effect.gen(function* () {
    const dice = diceOf(seed);
    const { below, chance, pick, some } = dice;
    const schedule = scheduleOf(dice);
    const soon = () => 1 + below(pick(30, 300, 3000));
    const finished: number[] = [];
    /** The answers that the agent finished, in order. */
    const answers: string[] = [];
    const answer = (text: string, options = {}) => [
      Step.say(text, options),
      reached(() => answers.push(text)),
    ];
    let heardOf = 0;
    const children = some(0, 2, (child) =>
      Step.delegate(
        [Step.wait(soon()), Step.say(`Child ${child} is done.`), reached(() => finished.push(child))],
        {
          task: `Part ${child}`,
          afterwards: [Step.wait(soon()), ...answer(`Part ${child} is in.`), reached(() => heardOf++)],
        },
      ),
    );
    let turnEnded = false;
    const work = [...children, Step.tool("read", { duration: soon() }), Step.wait(soon())];
    const yields = children.length > 0 && chance(0.5);
    const parent = [
      ...work,
      ...(yields ? [] : answer("Under way.", { chunks: 3, delay: 5 })),
      reached(() => (turnEnded = true)),
      ...(yields ? [Step.awaitChildren()] : []),
    ];
    /** The conversation, as the model would get it. */
    let conversation: FakeGateway.RunContext["messages"] = () => [];
    const fake = yield* fakeFor(children.length > 0 ? preparedKind() : projectKind(), {
      tickInterval: "15 seconds",
      endingTakes: [5, 500, undefined][seed % 3],
      respond: (prompt, { messages }) => {
        if (prompt !== "Do it") return [Step.wait(1), ...answer(`Noted: ${prompt}`)];
        conversation = messages;
        return parent;
      },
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
    const steered = yield* Fiber.join(steering);
    const taken = steers.filter((_, at) => Either.isRight(steered[at]!));
    const refused = steers.filter((_, at) => (steered[at] as any).left?._tag === "RunEnded");
    yield* Effect.sleep("150 seconds");

    const { status, output, error } = expectWellFormed(events);
    const heard = conversation().flatMap(({ content }) => (steers.includes(content) ? [content] : []));
    const restarted = schedule.blows.some(({ kind }) => kind === "crash" || kind === "restart");
    const asked = fake.prompts.filter((prompt) => steers.includes(prompt));
    const isWhole =
      turnEnded &&
      heardOf === children.length &&
      steers.every((text) => heard.includes(text) || refused.includes(text)) &&
      asked.every((text) => answers.includes(`Noted: ${text}`));
    expect(
      [
        "completed",
        ...(cancels ? ["cancelled"] : []),
        ...(restarted && !isWhole ? ["gateway_restarted", "cut_short"] : []),
      ],
      "the status is true",
    ).toContain(status === "failed" ? error?.code : status);
    expect(fake.activeRuns(), "nothing runs on").toEqual([]);
    const told = dataOf(events, "run.steered").map(({ input }) => input);
    for (const list of [told, asked, heard]) expect(list, "no steer comes twice").toEqual([...new Set(list)]);
    expect(
      refused.filter((text) => heard.includes(text)),
      "a refused steer is not heard",
    ).toEqual([]);
    if (status !== "completed" || cancels) return status;
    expect(finishedInTime, "the run waits for its children").toBe(children.length);
    expect(told, "a steer that was taken is told").toEqual(expect.arrayContaining(taken));
    expect(heard, "a steer that was taken is heard").toEqual(expect.arrayContaining(taken));
    expect(output?.text, "the last answer stands").toBe(answers.at(-1));
    return status;
  }).pipe(Effect.scoped, Effect.provide(approveAll));

it(`keeps a run with children and steers whole through ${seeds.length} schedules`, {
  timeout: 60_000 + seeds.length * 1000,
}, async () => {
  const breaches: string[] = [];
  for (const seed of [...seeds, ...rareSeeds])
    await inVirtualTime(playTree(seed), seed).catch((error) =>
      breaches.push(`seed ${seed}: ${error.message}`),
    );
  expect(breaches).toEqual([]);
});
