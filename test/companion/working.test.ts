import { expect, it } from "@effect/vitest";
import { ApprovalHandler } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Effect, Fiber } from "effect";
import { askUser, pass, replicas, soon, toolOf } from "./replicas.js";

const done = Step.say("Done.");
const times = (count: number, input: string): string[] => Array(count).fill(input);
const all = { concurrency: "unbounded" } as const;

it.scoped(
  "starts a run at once while 200 wait for a person",
  () =>
    Effect.gen(function* () {
      const { fake, replica } = yield* replicas((prompt) =>
        prompt === "ask" ? [Step.exec("ls"), done] : [done],
      );
      const oc = yield* replica();
      yield* soon(
        Effect.forEach(times(200, "ask"), (input) => oc.runs.start(input), all),
        "30 seconds",
      );
      expect((yield* soon(oc.runs.run("Hi"))).status).toBe("completed");
      expect([(yield* soon(oc.approvals.list())).length, fake.activeRuns().length]).toEqual([200, 200]);
    }).pipe(askUser),
  120_000,
);

for (const [maxWorkingRuns, expected] of [
  [undefined, 32],
  [3, 3],
] as const)
  it.scoped(
    `keeps the working runs to ${expected}, and a run that is stopped while it waits is never sent`,
    () =>
      Effect.gen(function* () {
        const { fake, replica } = yield* replicas(() => [Step.tool("read", { duration: 3000 }), done]);
        const oc = yield* replica({ maxWorkingRuns });
        const batch = yield* Effect.fork(
          Effect.forEach(times(expected + 4, "Go"), (input) => oc.runs.run(input), all),
        );
        yield* pass("1 second");
        yield* soon(Effect.timeoutOption(oc.runs.run("Late"), 500));
        expect(fake.activeRuns()).toHaveLength(expected);
        yield* soon(Fiber.join(batch), "15 seconds");
        expect(fake.prompts).toEqual(times(expected + 4, "Go"));
      }).pipe(askUser),
  );

it.scoped("runs a batch whose tools start runs, with few slots on either side", () =>
  Effect.gen(function* () {
    const steps = (prompt: string) => (prompt === "leaf" ? [done] : [Step.appTool("delegate"), done]);
    const { fake, replica } = yield* replicas(steps, { maxConcurrentRuns: 6 });
    const oc = yield* replica({ maxWorkingRuns: 2 });
    const delegating = (input: string, depth: number): Effect.Effect<string, unknown> =>
      oc.runs
        .run({
          input,
          tools: [toolOf("delegate", () => delegating(depth > 1 ? "middle" : "leaf", depth - 1))],
        })
        .pipe(
          Effect.map(({ output }) => output.text),
          Effect.provide(ApprovalHandler.denyAll),
        );
    yield* soon(
      Effect.forEach(times(8, "top"), (input) => delegating(input, 2), all),
      "1 minute",
    );
    expect(fake.toolResults.map(({ text }) => text)).toEqual(times(16, "Done."));
  }),
);
