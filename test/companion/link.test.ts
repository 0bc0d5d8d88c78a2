import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Runs, ToolImage } from "@openclaw/sdk";
import { type FakeGateway, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Schedule } from "effect";
import { runIdFor } from "../../src/domain/ids.js";
import { orBlocked } from "../support/runs.js";
import { askUser, pass, replicas, soon, toolOf } from "./replicas.js";

const done = Step.say("Done.");
const told = (fake: FakeGateway.FakeGateway) => fake.toolResults.map(({ text }) => text);
const answering = (text: string, more?: object) => [toolOf("refund", () => Effect.succeed(text), more)];
const refund = Step.appTool("refund");

it.scoped("lets replicas take turns at answering a run's approvals", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [refund, refund, done]);
    const [a, b] = [yield* replica(), yield* replica()];
    const tools = (name: string) => answering(name, { needsApproval: true });
    const run = yield* soon(a.runs.start({ input: "Go", tools: tools("a") }));
    for (const [name, oc] of Object.entries({ b, a })) {
      yield* pass("1 second");
      yield* soon(oc.runs.attach(run.ref, { tools: tools(name) }));
      const [open] = yield* soon(oc.approvals.list(run.ref));
      yield* soon(open!.respond({ decision: "allow-once" }));
    }
    const result = yield* soon(run.wait());
    expect(result.status).toBe("completed");
    expect(told(fake)).toEqual(["b", "a"]);
  }).pipe(askUser),
);

it.scoped("gives calls back to the starter when a replica attaches and closes", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [Step.tool("read", { duration: 2000 }), refund, done]);
    const [a, b] = [yield* replica(), yield* replica()];
    const run = yield* soon(a.runs.start({ input: "Go", tools: answering("a") }));
    yield* soon(b.runs.attach(run.ref, { tools: answering("b") }));
    yield* pass(500);
    yield* b.close;
    expect((yield* soon(run.wait())).status).toBe("completed");
    expect(told(fake)).toEqual(["a"]);
  }).pipe(askUser),
);

for (const idempotent of [false, true])
  it.scoped(`${idempotent ? "repeats" : "never repeats"} a call whose replica died in it`, () =>
    Effect.gen(function* () {
      const { fake, replica } = yield* replicas(() => [refund, done]);
      const [a, b] = [yield* replica(), yield* replica()];
      const job = { input: "Go", idempotencyKey: "job" };
      yield* soon(a.runs.start({ ...job, tools: [toolOf("refund", () => Effect.never)] }));
      yield* pass("1 second");
      const run = yield* soon(b.runs.start({ ...job, tools: answering("b", { idempotent }) }));
      yield* pass("30 seconds");
      expect(told(fake)).toEqual([]);
      yield* a.close;
      yield* soon(run.wait(), "20 seconds");
      expect(told(fake)).toEqual([idempotent ? "b" : expect.stringContaining("may or may not")]);
    }).pipe(askUser),
  );

it.scoped("frees a session whose release was lost", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [done]);
    const oc = yield* replica();
    fake.intercept(({ frame }) => (frame.method === "openclaw-sdk.release" ? "lose" : undefined));
    yield* soon(oc.runs.run({ input: "One", sessionKey: "chat" }));
    fake.intercept(undefined);
    expect((yield* soon(oc.runs.run({ input: "Two", sessionKey: "chat" }))).status).toBe("completed");
  }).pipe(askUser),
);

it.scoped("sends a release that an outage held up", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [done]);
    const oc = yield* replica();
    fake.intercept(({ frame }) => {
      if (frame.method !== "openclaw-sdk.release") return undefined;
      fake.refuseConnections();
      fake.intercept(undefined);
      return "cut";
    });
    const { sessionKey } = yield* soon(oc.runs.run({ input: "One", sessionKey: "chat" }));
    yield* pass("6 seconds");
    fake.acceptConnections();
    yield* pass("8 seconds");
    expect(yield* soon(oc.gateway.callUnknown("openclaw-sdk.status", { sessionKey }))).toMatchObject({
      cleared: false,
    });
  }).pipe(askUser),
);

it.scoped("ends a call whose result the companion refuses", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [Step.appTool("photo"), done]);
    const photo = toolOf("photo", () => Effect.succeed(new ToolImage({ bytes: new Uint8Array(1) } as never)));
    yield* soon((yield* replica()).runs.run({ input: "Go", tools: [photo] }));
    expect(told(fake)).toEqual([expect.stringContaining("The tool ran, but its result")]);
  }).pipe(askUser),
);

it.scoped("denies a call whose decision the companion refuses", () =>
  Effect.gen(function* () {
    const { replica } = yield* replicas(() => [Step.exec("echo a"), done]);
    const { denials } = yield* soon(orBlocked((yield* replica()).runs.run({ input: "Go" })));
    expect(denials).toMatchObject([{ cause: "denied" }]);
  }).pipe(
    Effect.provide(
      ApprovalHandler.layer(() => Effect.succeed({ decision: "allow-once", inside: ["x".repeat(5000)] })),
    ),
  ),
);

for (const [when, toolMs, expected] of [
  ["ends", 1_500, "refunded"],
  ["is cut off", 60_000, expect.stringContaining("may or may not")],
] as const)
  it.scoped(`answers for a tool that ${when} in an outage longer than reconnect`, () =>
    Effect.gen(function* () {
      const { fake, replica } = yield* replicas(() => [refund, done]);
      const oc = yield* replica({ reconnect: Schedule.upTo(Schedule.spaced(500), "2 seconds") });
      let began = 0;
      const slow = () => {
        began++;
        return Effect.as(Effect.sleep(toolMs), "refunded");
      };
      const { ref } = yield* soon(oc.runs.start({ input: "Go", tools: [toolOf("refund", slow)] }));
      yield* pass(500);
      fake.refuseConnections();
      fake.dropSockets();
      yield* pass("15 seconds");
      fake.acceptConnections();
      expect((yield* soon(oc.runs.wait(ref), "20 seconds")).status).toBe("completed");
      expect([began, told(fake)]).toEqual([1, [expected]]);
    }).pipe(askUser),
  );

it.scoped("ends the runs that need their app when the Gateway drains, and lets the others finish", () =>
  Effect.gen(function* () {
    const slow = Step.tool("read", { duration: 2000 });
    const steps = { held: [Step.exec("ls"), done], later: [slow, Step.exec("ls"), done], free: [slow, done] };
    const { fake, replica } = yield* replicas((prompt) => steps[prompt as "held"]);
    const oc = yield* replica();
    const runs = yield* soon(Effect.forEach(Object.keys(steps), (input) => oc.runs.start({ input })));
    yield* pass(500);
    fake.restart();
    const results = yield* soon(Effect.forEach(runs, (run) => run.wait()));
    expect(results.map(({ status, error }) => error?.code ?? status)).toEqual([
      "gateway_restarted",
      "gateway_restarted",
      "completed",
    ]);
  }).pipe(askUser),
);

it.scoped("does not start the call that is past the run's limit", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [...Array(20).fill(refund), done]);
    // The stop comes late, as it does for calls that the model makes side by side.
    fake.intercept(({ frame }) =>
      String(frame.method).endsWith(".abort") ? { delay: 3000, reorder: true } : undefined,
    );
    const params = { input: "Go", tools: answering("a"), limits: { toolCalls: 3 } };
    const run = yield* soon((yield* replica()).runs.start(params));
    expect((yield* soon(run.wait())).error).toMatchObject({ code: "limit_exceeded", limit: "toolCalls" });
    expect(told(fake)).toEqual(["a", "a", "a"]);
  }).pipe(askUser),
);

it.scoped("sends again when another replica's send was under way, and then refused", () =>
  Effect.gen(function* () {
    const gateway = yield* TestOpenClaw;
    gateway.replyNext("chat.send", { runId: runIdFor("job"), status: "in_flight" });
    const { output } = yield* soon((yield* Runs).run({ input: "Go", idempotencyKey: "job" }));
    expect([output.text, gateway.prompts]).toEqual(["Done.", ["Go"]]);
  }).pipe(askUser, Effect.provide(TestOpenClaw.layer([done], { gateway: { companion: true } }))),
);
