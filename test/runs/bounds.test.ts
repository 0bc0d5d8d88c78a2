import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, type OnApproval, OpenClaw } from "@openclaw/sdk";
import { FakeGateway, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Chunk, Effect, Fiber, Option, Stream } from "effect";
import { clientOn, inVirtualTime } from "../faults/virtualTime.js";
import { firstEvent } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { approveAll, wholeRun } from "../support/runs.js";

it.scopedLive(
  "overtakes a reader that stalls, which stalls nobody else, and retells the run for a new one",
  () =>
    Effect.gen(function* () {
      const { runs } = yield* OpenClaw;
      const run = yield* runs.create("Talk");
      const stalled = yield* Stream.toPull(run.events());
      const first = Chunk.unsafeHead(yield* stalled);
      const { result } = yield* wholeRun(run);

      expect(Option.getOrThrow(yield* Effect.flip(stalled))._tag).toBe("CursorExpired");
      expect((yield* Effect.flip(all(run.events({ after: first.id }))))._tag).toBe("CursorExpired");
      expect((yield* wholeRun(run)).result.output).toEqual(result.output);
    }).pipe(
      Effect.provide([
        approveAll,
        TestOpenClaw.layer([Step.say("word ".repeat(200), { chunks: 200, delay: 1 })], {
          client: { retention: { maxBytes: 30_000 } },
        }),
      ]),
    ),
);

it.scopedLive("keeps an ended run's events, and nothing that its caller brought", () =>
  Effect.gen(function* () {
    const { runs } = yield* OpenClaw;
    const { runId, handler } = yield* Effect.suspend(() => {
      const handle: OnApproval = (request) => Effect.succeed(request.deny());
      const handler = new WeakRef(handle);
      const run = Effect.provideService(runs.run("Talk"), ApprovalHandler, { handle });
      return Effect.flatMap(Effect.fork(Effect.map(run, ({ runId }) => ({ runId, handler }))), Fiber.join);
    });
    yield* Effect.sleep(50);
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    expect(handler.deref()).toBeUndefined();
    expect((yield* all(runs.events(runId))).filter(({ recovered }) => recovered)).toEqual([]);
  }).pipe(Effect.provide(TestOpenClaw.layer([Step.say("Hello")]))),
);

it("has runs beyond its limits wait their turn", async () => {
  const prompts = Array.from({ length: 600 }, (_, at) => `prompt ${at}`);
  const { texts, mostStarting } = await inVirtualTime(
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({
        respond: (prompt) => [Step.wait(10), Step.say(prompt)],
        maxConcurrentRuns: 8,
      });
      const { runs } = yield* clientOn(fake);
      let mostStarting = 0;
      fake.intercept(() => {
        mostStarting = Math.max(mostStarting, fake.activeRuns().length);
        return undefined;
      });
      const results = yield* Effect.forEach(prompts, (prompt) => runs.run(prompt), {
        concurrency: "unbounded",
      });
      return { texts: results.map(({ output }) => output.text), mostStarting };
    }).pipe(Effect.scoped, Effect.provide(approveAll)),
  );
  expect(texts).toEqual(prompts);
  expect(mostStarting).toBeLessThanOrEqual(128 + 8);
});

it("reports a stop that is not confirmed, and sends it again before any new run", async () => {
  const { error, methods, status } = await inVirtualTime(
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({
        respond: (prompt) => [prompt === "hang" ? Step.hang() : Step.say("ok")],
      });
      const { runs } = yield* clientOn(fake);
      const run = yield* runs.start("hang");
      yield* firstEvent(run.events(), "run.started");
      fake.refuseConnections();
      fake.dropSockets();
      const error = yield* Effect.flip(run.cancel());
      const methods: unknown[] = [];
      fake.intercept(
        ({ frame }) => void (/^chat\.(abort|send)/.test(String(frame.method)) && methods.push(frame.method)),
      );
      fake.acceptConnections();
      yield* runs.run("next");
      return { error, methods, status: (yield* run.wait()).status };
    }).pipe(Effect.scoped, Effect.provide(approveAll)),
  );
  expect([error._tag, methods[0], status]).toEqual(["OutcomeUnknown", "chat.abort", "cancelled"]);
});
