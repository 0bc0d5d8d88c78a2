import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, OpenClaw } from "@openclaw/sdk";
import { FakeGateway, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Context, Effect, Exit, Fiber, Layer, Scope, TestClock } from "effect";
import { protocolVersion } from "../../src/companion/protocol.js";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { Transport } from "../../src/gateway/Transport.js";
import { layerClient } from "../../src/OpenClaw.js";
import { orBlocked } from "../support/runs.js";

const onFake =
  <A, E>(
    gateway: FakeGateway.Options,
    body: (oc: OpenClaw["Type"], fake: TestOpenClaw["Type"]) => Effect.Effect<A, E, ApprovalHandler>,
  ) =>
  () =>
    Effect.flatMap(Effect.all([OpenClaw, TestOpenClaw]), (both) => body(...both)).pipe(
      Effect.provide([
        ApprovalHandler.denyAll,
        TestOpenClaw.layer(() => [Step.exec("touch x")], { gateway }),
      ]),
    );

describe("a companion that is installed", () => {
  const status = "openclaw-sdk.status";
  const failure = { code: "UNAVAILABLE", message: "it crashed" };
  const enabled = { config: { plugins: { entries: { "openclaw-sdk": { enabled: true } } } } };
  const faults: Array<[RegExp, boolean, (fake: TestOpenClaw["Type"]) => unknown]> = [
    [/version 1 of its protocol/, true, (fake) => fake.replyNext(status, { protocol: 1 })],
    [/no hooks/, true, (fake) => fake.replyNext(status, { protocol: protocolVersion, problem: "no hooks" })],
    [/it crashed/, true, (fake) => Array.from({ length: 5 }, () => fake.refuseNext(status, failure))],
    [/has not loaded it/, false, (fake) => fake.replyNext("config.get", enabled)],
  ];
  for (const [reason, companion, spoil] of faults)
    it.live(
      `but unusable (${reason.source}) has a run refused, until that is mended`,
      onFake({ companion }, (oc, fake) =>
        Effect.gen(function* () {
          spoil(fake);
          const error = yield* Effect.flip(oc.runs.run("Hi"));
          expect(error).toMatchObject({ _tag: "Unsupported", feature: "companion" });
          expect(error.message).toMatch(reason);
          expect(error.message).toContain("npx openclaw-sdk setup");
          expect(fake.prompts).toEqual([]);
          yield* Effect.sleep("1100 millis");
          expect((yield* orBlocked(oc.runs.run("Hi"))).denials).toHaveLength(1);
        }),
      ),
    );

  it.live(
    "governs a run although its status failed once",
    onFake({ companion: true }, (oc, fake) =>
      Effect.gen(function* () {
        fake.refuseNext(status, failure);
        const { runId } = yield* orBlocked(oc.runs.run("Hi"));
        expect(fake.setups).toMatchObject([{ runId }]);
      }),
    ),
  );
});

it.live(
  "refuses a session that can start an independent one, unless the caller accepts that",
  onFake({ tools: { sessions_create: () => ({}) } }, (oc, fake) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(oc.runs.run("Hi"))).message).toMatch(/sessions_create.*tools\.deny.*setup/);
      expect(fake.prompts).toEqual([]);
      yield* orBlocked(oc.runs.run({ input: "Hi", isolation: "none" }));
      expect(fake.prompts).toHaveLength(1);
    }),
  ),
);

it.live(
  "names both fixes for Code Mode on the default executor",
  onFake({ models: ["anthropic/claude-opus-5"] }, (oc) =>
    Effect.gen(function* () {
      const { message } = yield* Effect.flip(oc.runs.run("Hi"));
      expect(message).toMatch(/openclaw-sdk setup.*config set tools\.codeMode.*quickjs.*isolation: "none"/);
      expect(yield* oc.sessions.list()).toEqual([]);
    }),
  ),
);

it.live("stops a run whose model turns out to use Code Mode on the default executor", () =>
  Effect.gen(function* () {
    const result = yield* (yield* (yield* OpenClaw).runs.create("Hi")).wait();
    expect(result.error).toMatchObject({ code: "unsupported", message: expect.stringContaining("quickjs") });
  }).pipe(
    Effect.scoped,
    Effect.provide([
      ApprovalHandler.denyAll,
      TestOpenClaw.layer(() => [Step.tool("exec", { args: { code: "1" } }), Step.hang()]),
    ]),
  ),
);

it.live(
  "pins a new session to a runtime, and lets no run change it",
  onFake({}, (oc) =>
    Effect.gen(function* () {
      const session = yield* oc.sessions.create({ runtime: "codex" });
      expect(session.key).toContain(":subagent:");
      yield* orBlocked(session.run("Hi"));
      const other = oc.runs.run({ input: "Hi", sessionKey: session.key, runtime: "openclaw" });
      expect(yield* Effect.flip(other)).toMatchObject({ _tag: "Unsupported", feature: "runtime" });
      const unknown = oc.sessions.create({ runtime: "nonsense" });
      expect(yield* Effect.flip(unknown)).toMatchObject({ _tag: "InvalidInput", field: "runtime" });
    }),
  ),
);

// The closing client has read that the leaf is idle, and its next request is slow to arrive.
for (const slow of ["color", "archived"])
  it.scopedLive(`archives no leaf under another client's follow-up, when the patch of ${slow} is slow`, () =>
    Effect.gen(function* () {
      const respond = (prompt: string) => [Step.wait(prompt.startsWith("Slow") ? 900 : 0), Step.say("Done.")];
      const fake = yield* FakeGateway.make({ sessionVisibility: "all", respond });
      const client = layerClient({ url: "ws://127.0.0.1:18789" }).pipe(
        Layer.provide([Layer.succeed(Transport, { dial: fake.dial }), DeviceStore.layerMemory]),
      );
      const open = Effect.flatMap(Scope.make(), (scope) =>
        Effect.map(Layer.buildWithScope(client, scope), (context) => ({
          oc: Context.get(context, OpenClaw),
          close: Scope.close(scope, Exit.void),
        })),
      );
      const [first, second, third] = yield* Effect.all([open, open, open]);
      const { sessionKey } = yield* first.oc.runs.run("First");
      const isOnItsWay = yield* Effect.makeLatch();
      fake.intercept(({ frame }) => {
        if (frame.method !== "sessions.patch" || !(frame.params as any)[slow]) return undefined;
        isOnItsWay.unsafeOpen();
        return { delay: 400 };
      });
      const closing = yield* Effect.fork(first.close);
      yield* isOnItsWay.await;
      expect((yield* second.oc.runs.run({ input: "Slow", sessionKey })).output.text).toBe("Done.");
      yield* Fiber.join(closing);

      yield* second.close;
      const { session } = yield* third.oc.gateway.call("sessions.describe", { key: sessionKey });
      expect(session?.archived).toBe(true);
      yield* third.close;
    }).pipe(Effect.provide(ApprovalHandler.denyAll)),
  );

it.effect(
  "archives a leaf with a retained worktree, but only once the Gateway would remove that anyway",
  () =>
    Effect.gen(function* () {
      const oc = yield* OpenClaw;
      const { sessionKey: key } = yield* oc.runs.run({ input: "Hi", environment: Environment.scratch() });
      const isArchivedAfter = (days: number) =>
        TestClock.adjust(`${days} days`).pipe(
          Effect.andThen(oc.gateway.call("sessions.describe", { key })),
          Effect.map(({ session }) => session?.archived === true),
        );
      expect([yield* isArchivedAfter(6), yield* isArchivedAfter(3)]).toEqual([false, true]);
    }).pipe(
      Effect.provide([
        ApprovalHandler.denyAll,
        TestOpenClaw.layer([Step.say("Done.")], { gateway: { sessionVisibility: "all" } }),
      ]),
    ),
);
