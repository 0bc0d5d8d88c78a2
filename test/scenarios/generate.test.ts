import { expect, it } from "@effect/vitest";
import { Budget, isRetryable } from "@openclaw/sdk";
import { Effect, Schema, type Scope } from "effect";
import { describe } from "vitest";
import { script } from "../rig/scriptedModel.js";
import { type Client, clientOf, onTarget, unique } from "../support/namespaces.js";
import { projectKind, type Target } from "../support/target.js";

const Kind = Schema.Struct({ kind: Schema.Literal("bug", "feature") });
const callsWith = (gateway: Target, mark: string) =>
  Effect.promise(async () => (await gateway.modelPrompts()).filter((prompt) => prompt.includes(mark)));
const test = <E>(name: string, body: (oc: Client, gateway: Target) => Effect.Effect<void, E, Scope.Scope>) =>
  it.scopedLive(name, onTarget(body));

describe.runIf(projectKind() !== "companion")("without the companion", () => {
  test("models.generate is unsupported, and says what to do", ({ models }) =>
    Effect.gen(function* () {
      expect(yield* Effect.flip(models.generate("Hello"))).toMatchObject({
        _tag: "Unsupported",
        feature: "models.generate",
        message: expect.stringContaining("npx openclaw-sdk setup"),
      });
    }));
});

describe.runIf(projectKind() === "companion")("models.generate", () => {
  test("sends the prompt as it is, and gives the answer with its usage", ({ models }, gateway) =>
    Effect.gen(function* () {
      const [mark, text] = [unique("mark"), "password=hunter2hunter2 NO_REPLY é"];
      const input = `/reset ${mark}  sk-abcdefghijklmnopqrstuvwx ${script({ text, chunks: 2, cached: 40 })}`;
      expect(yield* models.generate(input)).toEqual({
        text,
        value: undefined,
        usage: {
          inputTokens: 140,
          cacheReadTokens: 40,
          outputTokens: 2,
          totalTokens: 142,
          costUsd: expect.closeTo(0.000104, 8),
        },
      });
      expect(yield* callsWith(gateway, mark)).toEqual([input]);
    }));

  test("repairs an answer that does not fit, and charges both calls", ({ models }) =>
    Effect.gen(function* () {
      const input = script({ text: '{"kind":"other"}' }, { text: '{"kind":"bug"}' });
      expect(yield* models.generate({ input, output: Kind })).toMatchObject({
        value: { kind: "bug" },
        usage: { totalTokens: 202 },
      });
      expect((yield* (yield* Budget).spent).tokens).toBe(202);
      expect(yield* Effect.flip(models.generate("More"))).toMatchObject({
        _tag: "LimitExceeded",
        limit: "tokens",
      });
    }).pipe(Effect.provide(Budget.layer({ tokens: 200 }))));

  test("gives an error for an answer that is cut off, empty, failed or late", ({ models }) =>
    Effect.gen(function* () {
      const endingOf = (step: Parameters<typeof script>[0], timeout?: number) =>
        Effect.map(Effect.flip(models.generate({ input: script(step), timeout })), (error) => [
          error._tag,
          "result" in error && error.result.error?.code,
          isRetryable(error),
        ]);
      expect(yield* endingOf({ text: "Half of", finish: "length" })).toEqual([
        "RunFailed",
        "truncated",
        false,
      ]);
      expect(yield* endingOf({ text: " " })).toEqual(["RunFailed", "empty_reply", true]);
      expect(yield* endingOf({ status: 400 })).toEqual(["RunFailed", "model_error", true]);
      expect(yield* endingOf({ hangMs: 600_000 }, 200)).toEqual(["RunTimedOut", "timed_out", true]);
    }));

  test("refuses a model or an agent that the Gateway lacks", ({ models }) =>
    Effect.gen(function* () {
      expect((yield* models.generate({ input: "Hi", model: " Scripted/Script " })).text).toBe("ok");
      expect(yield* Effect.flip(models.generate({ input: "Hi", model: "nobody/none" }))).toMatchObject({
        _tag: "InvalidInput",
        field: "model",
      });
      expect((yield* Effect.flip(models.generate({ input: "Hi", agentId: "nobody" })))._tag).toBe("NotFound");
    }));

  test("pays once for a key, from any client, and refuses another prompt under it", (oc, gateway) =>
    Effect.gen(function* () {
      const mark = unique("mark");
      const input = `${mark} ${script({ text: "No JSON", hangMs: 50 }, { text: '{"kind":"bug"}' })}`;
      const params = { input, output: Kind, idempotencyKey: mark };
      const other = yield* clientOf(gateway);
      const both = yield* Effect.forEach([oc, other], ({ models }) => models.generate(params), {
        concurrency: 2,
      });
      expect([...both, yield* other.models.generate(params)]).toEqual(Array(3).fill(both[0]));
      expect(yield* callsWith(gateway, mark)).toHaveLength(2);
      expect((yield* (yield* Budget).spent).tokens).toBe(202);
      expect(yield* Effect.flip(oc.models.generate({ ...params, input: "Another" }))).toMatchObject({
        _tag: "InvalidInput",
        field: "idempotencyKey",
      });
    }).pipe(Effect.provide(Budget.layer())));

  test("keeps no failure under a key", ({ models }, gateway) =>
    Effect.gen(function* () {
      for (const [step, _tag] of [
        [{ text: "No JSON" }, "OutputInvalid"],
        [{ text: '{"kind":"bug"}', finish: "length" }, "RunFailed"],
      ] as const) {
        const mark = unique("mark");
        const input = `${mark} ${script(step)}`;
        const failing = Effect.flip(
          models.generate({ input, output: Kind, outputRetries: 0, idempotencyKey: mark }),
        );
        expect([yield* failing, yield* failing]).toMatchObject([{ _tag }, { _tag }]);
        expect(yield* callsWith(gateway, mark)).toHaveLength(2);
      }
    }));
});
