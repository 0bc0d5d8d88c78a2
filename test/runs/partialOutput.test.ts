import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { OpenClaw } from "@openclaw/sdk/promise";
import { FakeGateway, Step, TestData, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Schema, Stream } from "effect";
import { z } from "zod";
import { partialValues } from "../../src/runs/output/partialOutput.js";
import { tempDir } from "../support/tempDir.js";

const valuesOf = (pieces: Iterable<string>) => {
  const events = [...pieces].map((delta) => TestData.event("assistant.delta", { messageId: "m", delta }));
  return [...Effect.runSync(Stream.runCollect(partialValues(Stream.fromIterable(events))))];
};

it("grows strings and lists, and shows a number only once it is whole", () => {
  expect(valuesOf('See [1]:\n```json\n{"n":125,"l":["a\\n\\u00e9",true]}\n```')).toEqual([
    {},
    { n: 125 },
    { n: 125, l: [] },
    { n: 125, l: [""] },
    { n: 125, l: ["a"] },
    { n: 125, l: ["a\n"] },
    { n: 125, l: ["a\né"] },
    { n: 125, l: ["a\né", true] },
  ]);
});

it("gives nothing for prose, masked text or nesting that no decoder takes", () => {
  expect(valuesOf("No JSON {here} at [all].")).toEqual([]);
  expect(valuesOf(["[".repeat(100_000)])).toEqual([]);
  const masked = TestData.event("assistant.message", { messageId: "m", text: '{"a":"***"}', masked: true });
  expect([...Effect.runSync(Stream.runCollect(partialValues(Stream.make(masked))))]).toEqual([]);
});

it("parses a long answer far less often than it has pieces", () => {
  expect(valuesOf(['{"a":"', ...Array(5_000).fill("words")]).length).toBeLessThan(1_000);
});

const output = Schema.Struct({ n: Schema.Number });
const onFake = (...answers: string[]) =>
  Effect.provide([ApprovalHandler.denyAll, TestOpenClaw.layer(answers.map((text) => [Step.say(text)]))]);

it.scopedLive("starts over when the model repairs its answer", () =>
  Effect.gen(function* () {
    const run = yield* (yield* Runs).create({ input: "Count", output });
    const values = [...(yield* Stream.runCollect(run.partialOutput()))];
    expect([values.find(({ n }) => n), values.at(-1)]).toEqual([{ n: "one" }, { n: 1 }]);
  }).pipe(onFake('{"n":"one"}', '{"n":1}')),
);

it.scopedLive("fails when the last answer does not fit, so that nobody takes it for the value", () =>
  Effect.gen(function* () {
    const run = yield* (yield* Runs).create({ input: "Count", output, outputRetries: 0 });
    expect((yield* Effect.flip(Stream.runDrain(run.partialOutput())))._tag).toBe("OutputInvalid");
  }).pipe(onFake('{"n":"one"}')),
);

it.scopedLive("is an async iterable in the Promise API", () =>
  Effect.gen(function* () {
    const respond = () => [Step.say('{"title":"A long title"}', { chunks: 4 })];
    const { url } = yield* FakeGateway.serve({ respond });
    const stateDir = tempDir();
    yield* Effect.promise(async () => {
      const oc = await OpenClaw.connect({ url, stateDir });
      const run = await oc.runs.create({ input: "Name it", output: z.object({ title: z.string() }) });
      const titles: Array<string | undefined> = [];
      for await (const { title } of run.partialOutput()) titles.push(title);
      await oc.close();
      expect([titles.length > 1, titles.at(-1)]).toEqual([true, "A long title"]);
    });
  }),
);
