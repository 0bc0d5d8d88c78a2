// A run reads the same to its starter, to one who watches, and to one who comes after the Gateway has forgotten its work.
import { isDeepStrictEqual } from "node:util";
import { ApprovalHandler, type OpenClawEvent, type RunResult, Transcript } from "@openclaw/sdk";
import { Effect, Fiber, Schema } from "effect";
import { expect, it } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { all } from "../support/polling.js";
import { expectWellFormed } from "../support/wellFormed.js";
import { diceOf } from "./schedule.js";
import { clientOn, inVirtualTime } from "./virtualTime.js";

const firstSeed = Number(process.env.FAULT_SEED ?? 1);
const count = Number(process.env.FAULT_COUNT ?? 40);

/** All of a run but for the losses that docs/events.md lists. */
const lasting = ({ items, tasks, result }: Transcript) => {
  const { status, error, output, usage, sideEffects, denials } = result as RunResult;
  return {
    status,
    error: error && [error.code, error.limit, error.message],
    text: output?.text,
    usage,
    sideEffects,
    denied: denials.map(({ command }) => command),
    items: items.map((item) =>
      item.kind === "tool"
        ? [item.toolName, JSON.stringify(item.args).replaceAll('"', "")]
        : [item.kind, item.text],
    ),
    tasks: tasks.map(({ kind, status }) => [kind, status]),
  };
};
const checked = (events: ReadonlyArray<OpenClawEvent>) => {
  expectWellFormed(events);
  return lasting(Transcript.fromEvents(events));
};

/** The seed's message has to say what differed, which an assertion's own leaves out. */
const expectSame = (who: string, read: object, live: object) => {
  const differing = Object.entries(live).filter(
    ([field, value]) => !isDeepStrictEqual(Reflect.get(read, field), value),
  );
  const lines = differing.map(
    ([field, value]) => `${JSON.stringify(Reflect.get(read, field))} for ${JSON.stringify(value)}`,
  );
  if (lines.length > 0) throw new Error(`${who} has ${lines.join(", and ")}`);
};

const policy = ApprovalHandler.layer((request) =>
  Effect.succeed(request.command?.startsWith("rm") ? request.deny() : request.approveOnce()),
);

const playRun = (seed: number, kind: FakeGateway.Options) =>
  Effect.gen(function* () {
    const { below, chance, pick, some } = diceOf(seed);
    const soon = () => 1 + below(pick(300, 3_000, 30_000));
    const steps = some(0, 3, (at) =>
      pick(
        [Step.say(`Looking at ${at}.`), Step.tool("read", { args: { path: `${at}.txt` }, duration: soon() })],
        [Step.exec(`rm ${at}`)],
        [
          Step.exec(`build ${at}`, {
            duration: 10_000 + soon(),
            output: "built",
            afterwards: [Step.wait(soon()), Step.say(`Built ${at}.`)],
          }),
        ],
        [Step.exec(`serve ${at}`, { background: true })],
        [
          Step.delegate([Step.wait(soon()), Step.tool(pick("read", "write")), Step.say(`Child ${at}.`)], {
            task: `Part ${at}`,
            afterwards: [
              Step.wait(soon()),
              chance(0.1) ? Step.fail("It broke.", { status: 400 }) : Step.say(`Heard ${at}.`),
            ],
          }),
        ],
      ),
    ).flat();
    const last = chance(0.15)
      ? Step.fail("It broke.", { status: 400 })
      : Step.say(pick("Under way.", "a *** b", '{"n":1}'));
    const repaired = pick("Still prose.", '{"n":2}');
    const fake = yield* FakeGateway.make({
      sessionVisibility: "tree",
      ...kind,
      respond: (prompt) =>
        prompt.startsWith("Do it")
          ? [...steps, Step.wait(soon()), last]
          : [Step.wait(50), Step.say(prompt.startsWith("That answer") ? repaired : "Noted.")],
    });
    const [starter, watcher] = [yield* clientOn(fake), yield* clientOn(fake)];
    const run = yield* starter.runs.start({
      input: "Do it",
      sessionKey: "chat",
      ...pick({}, {}, { waitForCommands: 5_000 }, { limits: { tokens: 150 } }, { timeout: 20_000 }),
      ...(chance(0.25) && { output: Schema.Struct({ n: Schema.Int }), outputRetries: 1 }),
    });
    const watched = yield* Effect.fork(Effect.delay(all(watcher.runs.events(run.ref)), soon()));
    if (chance(0.2)) yield* Effect.fork(Effect.delay(Effect.ignore(run.cancel()), soon()));
    yield* Effect.forkAll(some(0, 2, (at) => Effect.delay(Effect.ignore(run.steer(`Also ${at}`)), soon())));
    const live = checked(yield* all(run.events()));
    expectSame("a watcher", checked(yield* Fiber.join(watched)), live);

    // What it gave up waiting for ends meanwhile, and the session moves on.
    yield* Effect.sleep("3 minutes");
    yield* starter.runs.run({ input: "Next", sessionKey: "chat" });
    const reader = () => clientOn(fake);
    expectSame("a later reader", checked(yield* all((yield* reader()).runs.events(run.ref))), live);
    fake.expire();
    expectSame("after expiry", checked(yield* all((yield* reader()).runs.events(run.ref))), live);
    const { exchanges } = yield* (yield* reader()).sessions.history("chat");
    expect(exchanges.map(({ prompt }) => prompt.text)).toEqual(["Next", "Do it"]);
    expectSame("in history", lasting(exchanges[1]!), live);
    return live.status;
  }).pipe(Effect.scoped, Effect.provide(policy));

it.each([
  ["a command that the starter stops after a failure", 81, "failed"],
  ["a later turn that the time limit stops before its first row", 287, "timed_out"],
  ["a repair that follows the wait for a command", 839, "failed"],
])("tells a watcher of %s", async (_, seed, status) => {
  expect(await inVirtualTime(playRun(seed, {}), seed)).toBe(status);
});

it.each([
  ["a narrowed Gateway", {}],
  ["a Gateway with the companion", { companion: true }],
  ["a newer Gateway", { tasks: false }],
  ["a newer Gateway with the companion", { tasks: false, companion: true }],
])(
  `finds ${count} live runs equal to their replays on %s`,
  { timeout: 60_000 + count * 1_000 },
  async (_, kind) => {
    const [breaches, statuses]: [string[], Set<string>] = [[], new Set()];
    for (let seed = firstSeed; seed < firstSeed + count; seed++)
      await inVirtualTime(playRun(seed, kind), seed).then(
        (status) => statuses.add(status),
        (error) => breaches.push(`seed ${seed}: ${error.message}`),
      );
    expect(breaches).toEqual([]);
    if (count >= 40)
      expect([...statuses]).toEqual(expect.arrayContaining(["completed", "failed", "cancelled"]));
  },
);
