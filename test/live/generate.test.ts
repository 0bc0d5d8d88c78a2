import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect, Fiber } from "effect";
import { storageKey } from "../../src/generation/params.js";
import { fetchCalls, script } from "../rig/scriptedModel.js";
import { clientOf, unique } from "../support/namespaces.js";
import { sharedGateway } from "../support/target.js";

const gateway = await sharedGateway("companion");
const callsWith = (mark: string) => fetchCalls(gateway.modelBaseUrl, mark);

for (const model of [undefined, "opus", "responses/script"])
  it.scopedLive(`gives the model ${model ?? "by default"} only what the caller wrote`, () =>
    Effect.gen(function* () {
      const { models } = yield* clientOf(gateway);
      const input = unique("mark");
      const params = { input, model, instructions: "Be brief.", temperature: 0.5, maxOutputTokens: 77 };
      expect((yield* models.generate(params)).text).toBe("ok");
      expect(yield* Effect.promise(() => callsWith(input))).toMatchObject([
        { prompt: input, system: "Be brief.", tools: [], maxTokens: 77 },
      ]);
      for (const finish of ["length", "refusal"] as const) {
        const error = yield* Effect.flip(models.generate({ model, input: script({ text: "Half", finish }) }));
        expect(error._tag).toBe("RunFailed");
      }
    }),
  );

it.scopedLive("closes its request to the provider when it is interrupted", () =>
  Effect.gen(function* () {
    const { models } = yield* clientOf(gateway);
    const mark = unique("mark");
    const untilCall = (closed: boolean) =>
      Effect.promise(() =>
        expect.poll(() => callsWith(mark), { timeout: 60_000 }).toMatchObject([{ closed }]),
      );
    const call = yield* Effect.fork(models.generate(`${mark} ${script({ hangMs: 600_000 })}`));
    yield* untilCall(false);
    yield* Fiber.interrupt(call);
    yield* untilCall(true);
  }),
);

it.scopedLive("stores the answer of a key on the Gateway's disk, and not its prompt", () =>
  Effect.gen(function* () {
    const { models } = yield* clientOf(gateway);
    const params = { idempotencyKey: "ticket 1", input: "Hello", instructions: "Be brief." };
    yield* models.generate(params);
    const file = `openclaw-sdk/answers/${storageKey(params, 0)!.id}.json`;
    const stored = readFileSync(join(gateway.home, ".openclaw", file), "utf8");
    expect(JSON.parse(stored)).toMatchObject({ version: 1, text: "ok", model: "scripted/script" });
    expect(stored).not.toMatch(/Hello|brief|ticket/);
  }),
);
