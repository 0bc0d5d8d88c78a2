// Reading a run that has ended starts nothing, and costs little.

import { ApprovalHandler, isRetryable } from "@openclaw/sdk";
import { Effect, Fiber, Schema } from "effect";
import { describe, expect, it } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { clientOn, inVirtualTime } from "../faults/virtualTime.js";
import { askUser } from "../support/namespaces.js";
import { collect } from "../support/polling.js";
import { approveAll } from "../support/runs.js";

const play = <E>(effect: Effect.Effect<unknown, E, any>) =>
  inVirtualTime(effect.pipe(Effect.scoped, Effect.provide(approveAll)) as Effect.Effect<unknown, E>);

describe.each([
  ["an open Gateway", { sessionVisibility: "all" }],
  ["a Gateway with the companion", { sessionVisibility: "all", companion: true }],
] as const)("on %s", (_, kind) => {
  it("gives each later caller the value of an answer that looks masked, and runs nothing again", () =>
    play(
      Effect.gen(function* () {
        const fake = yield* FakeGateway.make({
          ...kind,
          respond: () => [Step.exec("make"), Step.say('{"rule":"a *** b"}')],
        });
        const params = { input: "Go", idempotencyKey: "job", output: Schema.Struct({ rule: Schema.String }) };
        for (let call = 0; call < 4; call++) {
          const { output } = yield* Effect.scoped(
            Effect.flatMap(clientOn(fake), ({ runs }) => runs.run(params)),
          );
          expect(output.value).toEqual({ rule: "a *** b" });
          yield* Effect.sleep("11 minutes");
        }
        expect([fake.commands, fake.prompts.length]).toEqual([["make"], 1]);
      }),
    ));

  it("lists a run as ended once another client has seen its end, also where its starter is slow to see it", () =>
    play(
      Effect.gen(function* () {
        const fake = yield* FakeGateway.make({
          ...kind,
          sessionVisibility: "tree",
          respond: () => [Step.wait(1000), Step.say("Done.")],
        });
        const [starter, other] = [yield* clientOn(fake), yield* clientOn(fake)];
        const run = yield* starter.runs.start({ input: "Go", sessionKey: "chat" });
        const statuses = Effect.map(starter.sessions.history("chat"), ({ exchanges }) =>
          exchanges.map(({ status }) => status),
        );
        yield* Effect.sleep(500);
        expect(yield* Effect.timeout(statuses, 100)).toEqual(["running"]);
        fake.intercept(({ frame }) =>
          frame.method === "chat.history" ? { delay: "3 seconds", reorder: true } : undefined,
        );
        yield* Effect.sleep(1000);
        fake.intercept(undefined);
        expect((yield* other.runs.wait(run.ref)).status).toBe("completed");
        expect(yield* statuses).toEqual(["completed"]);
      }),
    ));

  it("says so once a sub-agent's denials have gone with its session", () =>
    play(
      Effect.gen(function* () {
        const respond = () => [
          Step.delegate([Step.exec("rm -r ."), Step.say("I could not.")]),
          Step.say("Done."),
        ];
        const fake = yield* FakeGateway.make({ ...kind, sessionVisibility: "tree", respond });
        const run = yield* Effect.provide((yield* clientOn(fake)).runs.start("Go"), ApprovalHandler.denyAll);
        const read = Effect.flatMap(clientOn(fake), ({ runs }) => runs.wait(run.ref));
        for (const { denials, warnings } of [yield* run.wait(), yield* read])
          expect([denials.length, warnings]).toEqual([1, undefined]);
        fake.expire();
        expect(yield* read).toMatchObject({
          denials: [],
          warnings: [expect.stringContaining("`denials` may lack")],
        });
      }),
    ));

  it("starts a new attempt at a job that was interrupted as it began, and only one", () =>
    play(
      Effect.gen(function* () {
        const fake = yield* FakeGateway.make({
          ...kind,
          maxConcurrentRuns: 1,
          respond: () => [Step.wait(1000), Step.say("Done.")],
        });
        const { runs } = yield* clientOn(fake);
        const params = { input: "Go", idempotencyKey: "job", ifFailed: "retry" } as const;
        yield* runs.start("Takes the only slot");
        yield* Effect.flatMap(Effect.fork(runs.run(params)), (fiber) =>
          Effect.delay(Fiber.interrupt(fiber), 100),
        );
        const results = [];
        for (let call = 0; call < 3; call++) {
          results.push(yield* Effect.scoped(Effect.flatMap(clientOn(fake), (oc) => oc.runs.run(params))));
          if (call < 2) yield* Effect.sleep("25 minutes");
        }
        expect(new Set(results.map(({ runId }) => runId)).size).toBe(1);
        expect(fake.prompts.filter((prompt) => prompt === "Go")).toHaveLength(1);
      }),
    ));

  it("calls a joined attempt that was cancelled retryable, in both ways", () =>
    play(
      Effect.gen(function* () {
        const fake = yield* FakeGateway.make({ ...kind, respond: () => [Step.wait(60_000)] });
        const params = { input: "Go", idempotencyKey: "job", ifFailed: "retry" } as const;
        const run = yield* (yield* clientOn(fake)).runs.start(params);
        const joiner = yield* Effect.fork(Effect.flip((yield* clientOn(fake)).runs.run(params)));
        yield* Effect.delay(run.cancel(), 1000);
        const error = yield* Fiber.join(joiner);
        expect([error._tag, error.retryable, isRetryable(error)]).toEqual(["RunCancelled", true, true]);
      }),
    ));
});

it("loads a conversation in a handful of calls, at a cost in step with its length, and tells nobody", () =>
  play(
    Effect.gen(function* () {
      const load = (length: number) =>
        Effect.gen(function* () {
          const fake = yield* FakeGateway.make({
            companion: true,
            respond: () => [Step.tool("read"), Step.say("An answer.")],
          });
          const { runs } = yield* clientOn(fake);
          for (let at = 0; at < length; at++)
            yield* runs.run({ input: `Question ${at}`, sessionKey: "chat" });
          const reader = yield* clientOn(fake);
          const events = yield* collect(reader.events());
          yield* Effect.sleep("1 minute");
          const cost = { calls: 0, chars: 0 };
          fake.intercept(({ direction, frame }) => {
            cost.calls += Number(direction === "toGateway");
            cost.chars += JSON.stringify(frame).length;
            return undefined;
          });
          const { exchanges } = yield* reader.sessions.history("chat", { limit: length });
          yield* Effect.sleep("1 second");
          expect(
            exchanges.map(({ status, toolCalls, result }) => [
              status,
              toolCalls.length,
              result?.output?.text,
            ]),
          ).toEqual(Array(length).fill(["completed", 1, "An answer."]));
          expect(events.seen).toEqual([]);
          return cost;
        });
      const [short, long] = [yield* load(10), yield* load(100)];
      expect(long.calls).toBeLessThanOrEqual(12);
      expect(long.chars).toBeLessThanOrEqual(10 * short.chars);
    }),
  ));

it.each([
  ["a repair", { output: Schema.Struct({ n: Schema.Int }) }, Step.say("Prose.")],
  ["a continuation", {}, Step.delegate([Step.wait(1000)], { afterwards: [Step.ask("Where?")] })],
])("lists what %s asks under its run", (_, params, first) =>
  play(
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({
        sessionVisibility: "tree",
        respond: (prompt) =>
          prompt === "Go" ? [first, Step.say("Started.")] : [Step.ask("Where?"), Step.exec("make")],
      });
      const [starter, other] = [yield* clientOn(fake), yield* clientOn(fake)];
      const run = yield* Effect.provide(starter.runs.start({ input: "Go", ...params }), askUser);
      yield* Effect.sleep("10 seconds");
      for (const filter of [run.ref, { runId: run.id }])
        expect(yield* other.questions.list(filter)).toMatchObject([{ runId: run.id }]);
      expect(yield* other.questions.list({ ...run.ref, runId: "another" })).toEqual([]);
      if (!("output" in params)) return;
      yield* (yield* other.questions.list(run.ref))[0]!.answer({ answer: "Yes" });
      yield* Effect.sleep("1 second");
      expect(yield* other.approvals.list(run.ref)).toMatchObject([{ runId: run.id, command: "make" }]);
    }),
  ),
);

it("refuses another client's steer that reaches the Gateway just after the run has ended", () =>
  play(
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({
        companion: true,
        respond: () => [Step.wait(1000), Step.say("Done.")],
      });
      const run = yield* (yield* clientOn(fake)).runs.start("Go");
      const replica = yield* (yield* clientOn(fake)).runs.get(run.ref);
      fake.intercept(({ frame }) => (frame.method === "chat.send" ? { delay: 2000 } : undefined));
      expect((yield* Effect.flip(replica.steer("Also")))._tag).toBe("RunEnded");
      expect(fake.prompts).toEqual(["Go"]);
    }),
  ));
