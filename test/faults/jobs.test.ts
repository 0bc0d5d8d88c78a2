// Typed jobs under a caller's retry, through faults of the socket, the model and the database.

import { SqlClient, SqlError } from "@effect/sql";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { Effect, Either, Layer, Schedule, Schema } from "effect";
import { expect, it } from "vitest";
import { isRetryable, type RunResult } from "../../src/index.js";
import { connectWith } from "../../src/promise/client.js";
import { SqlJournal } from "../../src/sql/index.js";
import { type FakeGateway, Step } from "../../src/testing/index.js";
import { all } from "../support/polling.js";
import { approveAll } from "../support/runs.js";
import { preparedKind, projectKind } from "../support/target.js";
import { expectWellFormed } from "../support/wellFormed.js";
import { fakeFor, reached, seedsOf } from "./fakeFor.js";
import { reconnect, strike } from "./play.js";
import { type Dice, diceOf, faultOf, scheduleOf, stormMs } from "./schedule.js";
import { clientOf, inVirtualTime, layerOn } from "./virtualTime.js";

const output = Schema.Struct({ token: Schema.String });
const value = { token: "USDC" };

/** A model that may be overloaded before or after its command, and may need a repair. */
function jobOf({ chance, pick }: Dice) {
  const [acts, sloppy] = [chance(0.5), chance(0.4)];
  /** How the model's latest turn ended, if it did. */
  const truth: { last?: "answered" | "overloaded" | undefined } = {};
  const overloaded = [
    reached(() => (truth.last = "overloaded")),
    Step.fail("The model is overloaded.", { status: 503 }),
  ];
  const answer = [
    Step.say(JSON.stringify(value), { chunks: 3, delay: 5 }),
    reached(() => (truth.last = "answered")),
  ];
  const respond = (prompt: string) => {
    truth.last = undefined;
    if (!prompt.startsWith("Refund")) return answer;
    const work = acts ? [Step.exec("refund 9", { duration: 20 }), Step.wait(1)] : [];
    const first = sloppy ? [Step.say("It is done.")] : answer;
    return pick(overloaded, [...work, ...overloaded], [...work, ...first], [...work, ...first]);
  };
  const keyed = pick({}, { idempotencyKey: "order 9" }, { idempotencyKey: "order 9", ifFailed: "retry" });
  const sessionKey = pick(undefined, undefined, "named");
  return {
    respond,
    acts,
    truth,
    kind: sessionKey ? preparedKind() : projectKind(),
    params: { input: "Refund order 9", output, sessionKey, ...keyed },
  };
}

/** What `retryable` promised, against what really ran. */
function expectNothingRepeated(
  { commands, prompts }: FakeGateway.FakeGateway,
  { params }: ReturnType<typeof jobOf>,
) {
  expect(commands.length, "the command runs at most once").toBeLessThan(2);
  if (params.sessionKey)
    expect(
      prompts.filter((prompt) => prompt.startsWith("Refund")).length,
      "a conversation gets its prompt once",
    ).toBeLessThan(2);
}

/** The Gateway denies a command that is asked about while no client is connected, or while it shuts down. */
const wasUnattended = (
  { commands }: FakeGateway.FakeGateway,
  { acts }: ReturnType<typeof jobOf>,
  denials: RunResult["denials"] | undefined,
) => acts && commands.length === 0 && denials?.at(-1)?.cause === "unattended";

/** SQLite whose transactions fail, hang, or lose the answer to their commit, while `stormy`. */
const flakyDatabase = ({ chance, pick }: Dice, stormy: () => boolean, onFault: () => void) =>
  Layer.effect(
    SqlClient.SqlClient,
    Effect.map(SqlClient.SqlClient, (sql) => {
      const transact = sql.withTransaction;
      const odds = pick(0, 0.2, 0.9);
      const lost = new SqlError.SqlError({ cause: undefined, message: "Connection ended" });
      const withTransaction = (work: Effect.Effect<unknown, unknown>) =>
        Effect.suspend(() => {
          if (!stormy() || !chance(odds)) return transact(work);
          onFault();
          return pick<Effect.Effect<unknown, unknown>>(
            Effect.fail(lost),
            Effect.never,
            Effect.andThen(transact(work), Effect.die(lost)),
          );
        });
      return Object.assign(sql, { withTransaction });
    }),
  ).pipe(Layer.provide(SqliteClient.layer({ filename: ":memory:" })));

const throughEffect = (seed: number) =>
  Effect.gen(function* () {
    const dice = diceOf(seed);
    const [schedule, job] = [scheduleOf(dice), jobOf(dice)];
    const fake = yield* fakeFor(job.kind, { tickInterval: "15 seconds", respond: job.respond });
    const clock = yield* Effect.clock;
    let calmAt = 0;
    let databaseFaults = 0;
    const stormy = () => clock.unsafeCurrentTimeMillis() < calmAt;
    const journal = Layer.provide(
      SqlJournal.layer({ patience: dice.pick(2_000, 30_000) }),
      flakyDatabase(dice, stormy, () => databaseFaults++),
    );
    const { runs, gateway } = yield* clientOf(Layer.provide(layerOn(fake, { reconnect }), journal));
    calmAt = clock.unsafeCurrentTimeMillis() + stormMs;
    fake.intercept(({ frame }) =>
      stormy() && frame.method !== "connect" ? faultOf(dice, schedule) : undefined,
    );
    yield* Effect.forkAll(schedule.blows.map((blow) => strike(fake, blow)));

    const streams = dice.chance(0.5);
    const call: Effect.Effect<any, any, any> = streams
      ? Effect.map(all(runs.stream(job.params)), expectWellFormed)
      : runs.run(job.params);
    const outcome = yield* Effect.either(
      Effect.retry(call, { times: 4, while: isRetryable, schedule: Schedule.spaced(500) }),
    );
    // A Gateway that shuts down can wait minutes for its runs, and nobody can stop one until it is back.
    yield* Effect.retry(gateway.call("agents.list", {}), {
      times: 600,
      schedule: Schedule.spaced("1 second"),
    });
    yield* Effect.sleep("150 seconds");
    expectNothingRepeated(fake, job);
    expect(fake.activeRuns(), "nothing runs on").toEqual([]);
    if (Either.isLeft(outcome) || outcome.right.status !== "completed") {
      const { error, denials } = Either.isLeft(outcome) ? (outcome.left.result ?? {}) : outcome.right;
      const lacksCommand = job.acts && fake.commands.length === 0;
      const restarted = schedule.blows.some(({ kind }) => kind === "crash" || kind === "restart");
      expect(
        [
          ...(databaseFaults > 0 ? ["JournalUnavailable"] : []),
          ...(job.truth.last === "overloaded" ? ["model_error"] : []),
          ...(job.truth.last === "answered" && wasUnattended(fake, job, denials) ? ["RunBlocked"] : []),
          ...(restarted && (job.truth.last !== "answered" || lacksCommand) ? ["gateway_restarted"] : []),
        ],
        `a failure has its true cause (${error?.message})`,
      ).toContain(error?.code ?? (outcome as any).left._tag);
      return "failed";
    }

    // A journal that rebuilt the run had no schema, so its terminal event has only the text.
    const answered = streams ? JSON.parse(outcome.right.output.text) : outcome.right.output.value;
    expect(answered, "the value is the model's").toEqual(value);
    const sent = fake.prompts.length;
    const looked = yield* Effect.either(
      Effect.flatMap((yield* clientOf(layerOn(fake))).runs.attach(outcome.right, { output }), (run) =>
        run.result(),
      ),
    );
    // The stored answer is masked, so a client without the journal may be refused it, but never misled.
    expect(
      Either.match(looked, { onLeft: ({ _tag }) => _tag, onRight: (result) => result.output.value }),
    ).toBeOneOf(["OutputInvalid", value]);
    expect(fake.prompts.length, "looking sends nothing").toBe(sent);
    return "completed";
  }).pipe(Effect.scoped, Effect.provide(approveAll)) as Effect.Effect<string, unknown>;

const outcomesOf = async (count: number) => {
  const outcomes = new Set<string>();
  for (const seed of seedsOf(count))
    outcomes.add(
      await inVirtualTime(throughEffect(seed), seed).catch(({ message }) => `seed ${seed}: ${message}`),
    );
  return [...outcomes].sort();
};

it("repeats nothing that a retried job did, and ends it", { timeout: 600_000 }, async () => {
  expect((await outcomesOf(80)).join("\n")).toBe("completed\nfailed");
});

/** The Promise client has the real clock, so its faults are those that no timer has to find. */
const throughPromises = (seed: number) =>
  Effect.gen(function* () {
    const dice = diceOf(seed);
    const job = jobOf(dice);
    const fake = yield* fakeFor(job.kind, { respond: job.respond });
    const oc = yield* Effect.acquireRelease(
      Effect.promise(() => connectWith(() => layerOn(fake, { reconnect: Schedule.spaced(5) }), {})),
      (oc) => Effect.promise(oc.close),
    );
    let cuts = 3;
    fake.intercept(() => (dice.chance(0.08) && cuts-- > 0 ? dice.pick("cut", "cut-after") : undefined));
    const attempt = async () => {
      const started = await oc.runs.start(job.params);
      const attached = await oc.runs.attach(started.ref, { output });
      attached.onApproval((request) => request.approveOnce());
      return attached.result();
    };
    const outcome = yield* Effect.either(
      Effect.retry(Effect.tryPromise({ try: attempt, catch: (error: any) => error }), {
        times: 4,
        while: isRetryable,
      }),
    );
    expectNothingRepeated(fake, job);
    const got = Either.match(outcome, {
      onLeft: ({ _tag }) => _tag,
      onRight: (result) => result.output.value,
    });
    // Only an answer that a cut hid has to be read from the Gateway's masked copy.
    const isBlocked = Either.isLeft(outcome) && wasUnattended(fake, job, outcome.left.result?.denials);
    const ifAnswered = cuts < 3 ? [value, "OutputInvalid", ...(isBlocked ? ["RunBlocked"] : [])] : [value];
    expect(got, `seed ${seed}`).toBeOneOf(job.truth.last === "answered" ? ifAnswered : ["RunFailed"]);
    return got;
  }).pipe(Effect.scoped, Effect.runPromise);

it("does the same through the Promise client, with its handler on an attached handle", {
  timeout: 600_000,
}, async () => {
  const outcomes = await Promise.all(seedsOf(20).map(throughPromises));
  expect(outcomes).toContainEqual(value);
});
