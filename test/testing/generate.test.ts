import { expect, it } from "@effect/vitest";
import { Models } from "@openclaw/sdk";
import { OpenClaw } from "@openclaw/sdk/promise";
import { type Script, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Fiber, Metric, Schema, TestClock, Tracer } from "effect";
import { z } from "zod";
import { startScriptedFake } from "../support/scriptedFake.js";
import { tempDir } from "../support/tempDir.js";

const onFake = (script: Script) =>
  Effect.provide(TestOpenClaw.layer(script, { gateway: { companion: true } }));
const generate: Models["Type"]["generate"] = (params) =>
  Effect.flatMap(Models, (models) => models.generate(params)) as never;
const untilPrompts = (count: number) =>
  Effect.flatMap(TestOpenClaw, ({ prompts }) =>
    Effect.promise(() => expect.poll(() => prompts.length, { timeout: 30_000 }).toBe(count)),
  );

it.effect("plays steps, and shows what the model was given", () =>
  Effect.gen(function* () {
    const output = Schema.Struct({ due: Schema.Date });
    const { value, usage } = yield* generate({ input: "When?", instructions: "Be brief.", output });
    expect([value.due.getUTCFullYear(), usage.inputTokens]).toEqual([2030, 7]);
    expect((yield* TestOpenClaw).setups).toMatchObject([{ instructions: "Be brief.", tools: [] }]);
    expect((yield* Effect.flip(generate("Run it"))).message).toContain('no tools for the step "exec ls"');
  }).pipe(onFake([[Step.usage({ inputTokens: 7 }), Step.answer({ due: "2030-01-02" })], [Step.exec("ls")]])),
);

it.live("pays once although the socket drops before the answer", () =>
  Effect.gen(function* () {
    expect((yield* generate("Hello")).text).toBe("Hi");
    expect((yield* TestOpenClaw).prompts).toEqual(["Hello"]);
  }).pipe(onFake([Step.dropSocket(), Step.say("Hi")])),
);

it.effect("stops the model only when the last caller of a key has gone", () =>
  Effect.gen(function* () {
    const params = { input: "Hello", idempotencyKey: "shared" };
    const [first, second] = [yield* Effect.fork(generate(params)), yield* Effect.fork(generate(params))];
    yield* untilPrompts(1);
    yield* Fiber.interrupt(first);
    yield* TestClock.adjust("1 minute");
    expect((yield* Fiber.join(second)).text).toBe("Late");

    const alone = yield* Effect.fork(generate({ ...params, idempotencyKey: "alone" }));
    yield* untilPrompts(2);
    yield* Fiber.interrupt(alone);
    expect((yield* generate({ ...params, idempotencyKey: "alone" })).text).toBe("Anew");
  }).pipe(onFake([[Step.wait("1 minute"), Step.say("Late")], [Step.hang()], [Step.say("Anew")]])),
);

it.effect("keeps a batch to 32 calls at once, and counts no time in that queue", () =>
  Effect.gen(function* () {
    const calls = Array.from({ length: 40 }, () => generate({ input: "Hello", timeout: "90 seconds" }));
    const batch = yield* Effect.fork(Effect.all(calls, { concurrency: "unbounded" }));
    for (const started of [32, 40]) {
      yield* untilPrompts(started);
      yield* TestClock.adjust("1 minute");
    }
    expect(yield* Fiber.join(batch)).toHaveLength(40);
  }).pipe(onFake(() => [Step.wait("1 minute"), Step.say("Hi")])),
);

it.effect("has a span and counts tokens, with no word of the prompt or the answer", () =>
  Effect.gen(function* () {
    const spans: Tracer.Span[] = [];
    const usual = yield* Effect.tracer;
    const tracer = Tracer.make({
      span: (...args) => spans[spans.push(usual.span(...args)) - 1]!,
      context: (run) => run(),
    });
    const tokens = Metric.counter("openclaw_tokens", {
      description: "Tokens that those runs and models.generate used, by type",
      incremental: true,
    });
    const counted = Effect.map(Metric.value(Metric.tagged(tokens, "type", "input")), ({ count }) => count);
    const before = yield* counted;
    const params = { input: "private", output: Schema.Number, outputRetries: 0, model: "scripted/script" };
    yield* Effect.withTracer(Effect.flip(generate(params)), tracer);
    const { attributes, status } = spans.find(({ name }) => name === "chat scripted/script")!;
    expect(Object.fromEntries(attributes)).toMatchObject({
      "gen_ai.usage.input_tokens": 100,
      "error.type": "output_invalid",
    });
    expect(Object.values(status).join() + [...attributes].join()).not.toContain("private");
    expect((yield* counted) - before).toBe(100);
  }).pipe(onFake([Step.answer("private")])),
);

it("is in the Promise API, where a signal stops it", async () => {
  const controller = new AbortController();
  const { url, token } = await startScriptedFake({
    companion: true,
    respond: (prompt) => {
      if (prompt !== "Hang") return [Step.answer({ total: 3 })];
      controller.abort(new Error("Enough"));
      return [Step.hang()];
    },
  });
  const oc = await OpenClaw.connect({ url, token, stateDir: tempDir() });
  const { value } = await oc.models.generate({ input: "Add", output: z.object({ total: z.number() }) });
  expect(value.total).toBe(3);
  await expect(oc.models.generate({ input: "Hang", signal: controller.signal })).rejects.toThrow("Enough");
  await oc.close();
});
