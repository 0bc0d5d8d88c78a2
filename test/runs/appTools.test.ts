import { Tool, Toolkit } from "@effect/ai";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, AppTool, Runs } from "@openclaw/sdk";
import { fromToolkit } from "@openclaw/sdk/effect-ai";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { type } from "arktype";
import { Deferred, Effect, Fiber, Schema } from "effect";
import * as v from "valibot";
import { z } from "zod";
import { approveAll } from "../support/runs.js";

const onFake = (steps: Step[], handler = approveAll, companion = true) =>
  Effect.provide([handler, TestOpenClaw.layer(steps, { gateway: { companion } })]);
const done = Step.say("Done.");
const told = Effect.map(TestOpenClaw, ({ toolResults }) => toolResults.map(({ text }) => text));
const schemas = {
  effect: Schema.Struct({ n: Schema.Number }),
  zod: z.object({ n: z.number() }),
  valibot: v.object({ n: v.number() }),
  arktype: type({ n: "number" }),
};

for (const [name, schema] of Object.entries(schemas))
  it.live(`takes a schema of ${name} for parameters and output`, () =>
    Effect.gen(function* () {
      const double = AppTool.make<{ n: number }>({
        name: "double",
        description: "Doubles",
        parameters: schema,
        execute: ({ n }) => Effect.succeed(n * 2),
      });
      const { output } = yield* (yield* Runs).run<{ n: number }, AppTool>({
        input: "Go",
        tools: [double],
        instructions: "Count.",
        output: schema,
      });
      expect(output.value).toEqual({ n: 4 });
      expect(yield* told).toEqual([expect.stringMatching(/^The arguments do not fit: n: /), "4"]);
      expect((yield* TestOpenClaw).setups).toMatchObject([{ instructions: "Count.", tools: ["double"] }]);
      expect((yield* TestOpenClaw).prompts[0]).toContain('"n":{"type":"number"}');
    }).pipe(
      onFake([Step.appTool("double", { n: "two" }), Step.appTool("double", { n: 2 }), Step.say('{"n":4}')]),
    ),
  );

it.live("asks the handler only for the calls that need it, and refuses a result that is too long", () =>
  Effect.gen(function* () {
    const pad = AppTool.make({
      name: "pad",
      description: "Pads",
      parameters: schemas.effect,
      needsApproval: ({ n }) => n < 0,
      execute: ({ n }) => Effect.succeed("x".repeat(n)),
    });
    const { denials } = yield* (yield* Runs).run({ input: "Go", tools: [pad] });
    expect(denials).toMatchObject([{ toolName: "pad", cause: "denied" }]);
    expect(yield* told).toEqual(["x", "Denied by the app.", expect.stringContaining("the limit is 16000")]);
  }).pipe(onFake([...[1, -1, 16_001].map((n) => Step.appTool("pad", { n })), done], ApprovalHandler.denyAll)),
);

it.live("interrupts a tool with its run", () =>
  Effect.gen(function* () {
    const [began, stopped] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()];
    const execute = () =>
      Effect.onInterrupt(Effect.andThen(Deferred.succeed(began, undefined), Effect.never), () =>
        Deferred.succeed(stopped, undefined),
      );
    const fiber = yield* Effect.fork(
      (yield* Runs).run({
        input: "Go",
        tools: [AppTool.make({ name: "slow", description: "Waits", parameters: Schema.Struct({}), execute })],
      }),
    );
    yield* began;
    yield* Fiber.interrupt(fiber);
    expect(yield* Deferred.isDone(stopped)).toBe(true);
  }).pipe(onFake([Step.appTool("slow")])),
);

it.live("runs the tools of an @effect/ai toolkit", () => {
  const toolkit = Toolkit.make(
    Tool.make("year", { parameters: { of: Schema.Date }, success: Schema.Number }),
  );
  return Effect.gen(function* () {
    yield* (yield* Runs).run({ input: "Go", tools: yield* fromToolkit(toolkit) });
    expect(yield* told).toEqual(["2026"]);
  }).pipe(
    Effect.provide(toolkit.toLayer({ year: ({ of }) => Effect.succeed(of.getUTCFullYear()) })),
    onFake([Step.appTool("year", { of: "2026-05-01" }), done]),
  );
});

it.effect("names the set-up command without the companion", () =>
  Effect.gen(function* () {
    for (const extra of [{ tools: [] }, { instructions: "Be brief." }, { builtInTools: ["read"] }])
      expect(yield* Effect.flip((yield* Runs).run({ input: "Go", ...extra }))).toMatchObject({
        _tag: "Unsupported",
        message: expect.stringContaining("openclaw-sdk setup"),
      });
  }).pipe(Effect.provide([approveAll, TestOpenClaw.layer(() => [done])])),
);
