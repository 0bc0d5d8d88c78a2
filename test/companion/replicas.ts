import { ApprovalHandler, AppTool, OpenClaw, QuestionHandler } from "@openclaw/sdk";
import { FakeGateway } from "@openclaw/sdk/testing";
import { Context, Duration, Effect, Exit, Fiber, Layer, Option, Schema, Scope, TestClock } from "effect";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { Transport } from "../../src/gateway/Transport.js";
import { layerClient, type OpenClawOptions } from "../../src/OpenClaw.js";

const device = DeviceStore.layerDevice({ id: "app", publicKey: "key", sign: () => Effect.succeed("signed") });

/** A fake with the companion, and a way to make clients of one device. */
export const replicas = (respond: FakeGateway.Respond, options: FakeGateway.Options = {}) =>
  Effect.map(FakeGateway.make({ companion: true, respond, ...options }), (fake) => ({
    fake,
    replica: (client: Partial<OpenClawOptions> = {}) =>
      Effect.gen(function* () {
        const scope = yield* Scope.make();
        const close = soon(Scope.close(scope, Exit.void));
        yield* Effect.addFinalizer(() => close);
        const layer = Layer.provide(layerClient({ url: "ws://127.0.0.1:1", ...client }), [
          Layer.succeed(Transport, { dial: fake.dial }),
          device,
        ]);
        return { ...Context.get(yield* Layer.buildWithScope(layer, scope), OpenClaw), close };
      }),
  }));

const tick = Effect.andThen(
  Effect.promise(() => new Promise(setImmediate)),
  TestClock.adjust(100),
);

export const pass = (time: Duration.DurationInput) => Effect.repeatN(tick, Duration.toMillis(time) / 100 - 1);

/** Moves the test's clock until the effect ends, and fails if that takes longer than `within`. */
export const soon = <A, E, R>(effect: Effect.Effect<A, E, R>, within: Duration.DurationInput = "8 seconds") =>
  Effect.gen(function* () {
    const fiber = yield* Effect.forkDaemon(effect);
    for (let ms = 0; Option.isNone(yield* Fiber.poll(fiber)); ms += 100) {
      if (ms > Duration.toMillis(within)) return yield* Effect.dieMessage("It hangs.");
      yield* tick;
    }
    return yield* Fiber.join(fiber);
  });

export const askUser = Effect.provide([ApprovalHandler.askUser, QuestionHandler.askUser]);

export const toolOf = (name: string, execute: () => Effect.Effect<unknown, any>, more: object = {}) =>
  AppTool.make({ name, description: name, parameters: Schema.Struct({}), execute, ...more });
