import { expect, it } from "@effect/vitest";
import { ApprovalHandler, OpenClaw, Runs } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import * as Promises from "@openclaw/sdk/promise";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Cause, Effect, Fiber, Layer, TestClock } from "effect";
import { firstEvent } from "../support/namespaces.js";

const url = "ws://127.0.0.1:1";
const build = (layer: Layer.Layer<any, any>) =>
  Effect.runPromise(Effect.flip(Effect.scoped(Layer.build(layer))));

it.each([
  [{ url, statedir: "x" }, /^Invalid statedir: there is no such option\. .*\btoken, .*\bretention\b/],
  [url, /^Invalid options: expected an object/],
  [new URL(url), /^Invalid options: expected an object/],
  [null, /^Invalid options: expected an object/],
])("names what is wrong with the options %j, at every way in", async (options: any, message) => {
  const errors = await Promise.all([
    ...[OpenClaw.layer, NodeOpenClaw.layer, NodeOpenClaw.layerConfigWith].map((layer) =>
      build(layer(options)),
    ),
    Promises.OpenClaw.connect(options).catch((error) => error),
  ]);
  for (const error of errors) expect(error.message).toMatch(message);
});

it("offers stateDir only where there is one", async () => {
  const options: any = { url, stateDirectory: "x" };
  expect((await build(NodeOpenClaw.layer(options))).message).toMatch(/\bstateDir\b/);
  expect((await build(OpenClaw.layer(options))).message).not.toMatch(/\bstateDir\b/);
});

it.effect("says how to provide a handler that is missing", () =>
  Effect.gen(function* () {
    const unchecked = (yield* Runs).run("Hello") as Effect.Effect<unknown, unknown>;
    expect(Cause.pretty(yield* Effect.cause(unchecked))).toContain("ApprovalHandler.denyAll");
  }).pipe(Effect.provide(TestOpenClaw.layer())),
);

it.effect("says what time limit a run passed", () =>
  Effect.gen(function* () {
    const fiber = yield* Effect.fork(Effect.flip((yield* Runs).run({ input: "Hello", timeout: 30 })));
    yield* TestClock.adjust("1 minute");
    expect((yield* Fiber.join(fiber)).message).toContain("its time limit of 30ms.");
  }).pipe(Effect.provide([ApprovalHandler.denyAll, TestOpenClaw.layer([Step.hang()])])),
);

it.scoped("takes a choice in any letter case, with stray spaces", () =>
  Effect.gen(function* () {
    const oc: any = yield* OpenClaw;
    const call = (effect: Effect.Effect<any, unknown>) => effect;
    const session = yield* call(oc.sessions.create({ permissionMode: "Read-Only " }));
    expect(session.permissionMode).toBe("read-only");
    expect(yield* call(oc.tasks.list({ status: ["Running"] }))).toEqual([]);
    const run = yield* call(oc.runs.create("Hello"));
    const { data }: any = yield* firstEvent(run.events({ onExpired: "RESTART" }), "approval.requested");
    expect((yield* call(oc.approvals.respond(data.id, { decision: " Allow-Once" }))).status).toBe("granted");
    yield* call(run.wait());
  }).pipe(
    Effect.provide([ApprovalHandler.askUser, TestOpenClaw.layer([Step.exec("ls"), Step.say("Done.")])]),
  ),
);
