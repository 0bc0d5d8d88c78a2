// A test suite that provokes each of the SDK's errors. Run it with `npx vitest run examples`.
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, isRetryable, OpenClaw, Runs } from "@openclaw/sdk";
import { type Script, Step, TestData, TestOpenClaw, type TestOptions } from "@openclaw/sdk/testing";
import { Effect, Fiber, Layer, Schedule, Schema, Stream, TestClock } from "effect";

type Provoke = (
  oc: OpenClaw["Type"],
  fake: TestOpenClaw["Type"],
) => Effect.Effect<unknown, { readonly _tag: string }, ApprovalHandler>;

const provokes = (tag: string, script: Script, provoke: Provoke, options?: TestOptions) =>
  it.effect(tag, () =>
    Effect.flatMap(Effect.all([OpenClaw, TestOpenClaw]), ([oc, fake]) => provoke(oc, fake)).pipe(
      Effect.provide([ApprovalHandler.denyAll, TestOpenClaw.layer(script, options)]),
      Effect.flip,
      Effect.map((error) => expect(error._tag).toBe(tag)),
    ),
  );

const nothing: Provoke = () => Effect.void;
const runs: Provoke = (oc) => oc.runs.run("Hello");

provokes("AuthFailed", [], nothing, { gateway: { token: "right" }, client: { token: "wrong" } });
provokes("PairingRequired", [], nothing, { gateway: { pairing: "manual", token: "right" } });
provokes("ProtocolMismatch", [], nothing, { gateway: { protocol: 99 } });
provokes("ScopeMissing", [], runs, { client: { scopes: ["agent.read"] } });
provokes("ConnectionFailed", [Step.dropSocket()], runs, { client: { reconnect: Schedule.stop } });
provokes("InvalidInput", [], (oc) => oc.runs.run(""));
provokes("NotFound", [], (oc) => oc.agents.get("nobody"));
provokes("Unsupported", [], (oc) =>
  oc.runs.run({ input: "Hello", instructions: "This needs the companion." }),
);
provokes("RunFailed", [Step.fail("The model is overloaded.", { status: 503 })], runs);
provokes("OutputInvalid", [Step.say("No JSON here.")], (oc) =>
  oc.runs.run({ input: "Count", output: Schema.Number, outputRetries: 0 }),
);
provokes("LimitExceeded", [Step.tool("read", { duration: "1 hour" })], (oc) =>
  oc.runs.run({ input: "Read", limits: { toolCalls: 0 } }),
);
provokes("CursorExpired", [], (oc) => Stream.runDrain(oc.events({ after: "1.0123456789ab.1" })));
provokes("EnvironmentFailed", [], (oc) =>
  oc.runs.run({
    input: "Hello",
    environment: { ...Environment.scratch(), prepare: () => Effect.fail("The disk is full.") },
  }),
);
provokes("RequestRefused", [], (oc, fake) => {
  fake.refuseNext("agents.list", { code: "UNAVAILABLE", message: "Not now." });
  return oc.agents.list();
});
provokes("InvalidReply", [], (oc, fake) => {
  fake.replyNext("agents.list", { agents: "none" });
  return oc.agents.list();
});
provokes(
  "OutcomeUnknown",
  [],
  (oc, fake) => {
    fake.intercept(({ frame }) => (frame.method === "tools.invoke" ? "cut-after" : undefined));
    return oc.tools.invoke("deploy");
  },
  { client: { scopes: ["tools.invoke"] } },
);
provokes("RunBlocked", [Step.exec("make deploy"), Step.say("I may not.")], runs);
provokes("SessionBusy", [Step.hang()], (oc) =>
  Effect.andThen(
    oc.runs.start({ input: "First", sessionKey: "shared" }),
    oc.runs.run({ input: "Second", sessionKey: "shared", ifBusy: "fail" }),
  ),
);
provokes(
  "RunCancelled",
  () => [Step.hang()],
  (oc) => Effect.flatMap(oc.runs.start("Hello"), (run) => Effect.andThen(run.cancel(), run.result())),
);

/** The code under test. */
const summarize = Effect.flatMap(Runs, (runs) =>
  Effect.retry(runs.run({ input: "Sum it up", timeout: "10 minutes" }), { times: 3, while: isRetryable }),
);

it.effect("RunTimedOut, after ten minutes and three retries", () =>
  Effect.gen(function* () {
    const fiber = yield* Effect.fork(Effect.flip(summarize));
    yield* TestClock.adjust("41 minutes");
    expect((yield* Fiber.join(fiber))._tag).toBe("RunTimedOut");
    expect((yield* TestOpenClaw).prompts).toHaveLength(4);
  }).pipe(Effect.provide([ApprovalHandler.denyAll, TestOpenClaw.layer(Array(4).fill([Step.hang()]))])),
);

it.effect("needs no fake at all with one service stubbed", () =>
  Effect.map(summarize, ({ output }) => expect(output.text).toBe("Short.")).pipe(
    Effect.provide([
      ApprovalHandler.denyAll,
      Layer.mock(Runs, { run: () => Effect.succeed(TestData.completed("Short.")) }),
    ]),
  ),
);
