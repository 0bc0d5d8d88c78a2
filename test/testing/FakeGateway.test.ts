import { describe, expect, it } from "@effect/vitest";
import { Effect, TestClock } from "effect";
import { checkEvent } from "../../src/protocol/events.js";
import { checkResult, coreMethods } from "../../src/protocol/methods.js";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { ALL_SCOPES } from "../rig/wire.js";
import { connect, settled } from "./memoryClient.js";

const pass = (duration: Parameters<typeof TestClock.adjust>[0]) =>
  Effect.zipRight(TestClock.adjust(duration), settled);

const playing = (steps: Step[], options: FakeGateway.Options = {}) =>
  Effect.gen(function* () {
    const fake = yield* FakeGateway.make({ respond: () => steps, ...options });
    return { fake, client: yield* connect(fake) };
  });

describe("runs", () => {
  it.scoped("records prompts, decisions, answers and commands", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([
        Step.exec("npm test"),
        Step.exec("npm test"),
        Step.pluginApproval("mail"),
        Step.ask("Ship it?"),
        Step.say("Done."),
      ]);
      yield* client.start("a");
      const id = (event: string) => client.events(event)[0].id;
      yield* client.ok("approval.resolve", {
        id: id("exec.approval.requested"),
        kind: "exec",
        decision: "allow-always",
      });
      yield* client.ok("approval.resolve", {
        id: id("plugin.approval.requested"),
        kind: "plugin",
        decision: "deny",
      });
      yield* client.ok("question.resolve", {
        id: id("question.requested"),
        answers: { answers: { answer: ["No"] } },
      });
      expect((yield* client.outcome("a")).terminalReply.text).toBe("Done.");
      expect(fake).toMatchObject({
        prompts: ["do a"],
        commands: ["npm test", "npm test"],
        decisions: [
          { subject: "npm test", decision: "allow-always" },
          { subject: "Use mail", decision: "deny" },
        ],
        answers: [{ runId: "a", answers: { answer: ["No"] } }],
        unusedSteps: [],
      });
      expect(
        client.frames.map(({ event = "", payload }) => checkEvent(event, payload)).filter(Boolean),
      ).toEqual([]);
    }),
  );

  it.scoped("pauses the time limit while an approval waits, until it expires", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.exec("make"), Step.hang(), Step.say("never")]);
      yield* client.start("a", { timeoutMs: 60_000 });
      yield* pass("30 minutes");
      expect(yield* client.outcome("a")).toEqual({ runId: "a", status: "timeout" });
      const { id } = client.events("exec.approval.requested")[0];
      expect((yield* client.ok("approval.get", { id })).approval.status).toBe("expired");
      yield* pass("1 minute");
      expect(yield* client.outcome("a")).toMatchObject({ status: "timeout", endedAt: 31 * 60_000 });
      expect(fake).toMatchObject({ commands: [], unusedSteps: [{ runId: "a", step: "say never" }] });
    }),
  );

  it.scoped("denies a command that is attempted while nobody is connected", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([
        Step.say("Hm"),
        Step.dropSocket(),
        Step.exec("make"),
        Step.say("No."),
      ]);
      yield* client.start("a");
      expect([client.stream("assistant")[0].text, client.closeCode()]).toEqual(["Hm", 1006]);
      const { messages } = yield* (yield* connect(fake)).ok("chat.history", { sessionKey: "a" });
      expect(messages.at(-2).content[0].text).toContain("Headless runs cannot wait");
      expect(fake.commands).toEqual([]);
    }),
  );

  it.scoped("gives a later connection tool events only as session.tool", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.wait(1000), Step.tool("read"), Step.say("ok")]);
      yield* client.start("a");
      const later = yield* connect(fake);
      yield* later.ok("sessions.subscribe");
      yield* pass(1000);
      expect([
        client.stream("tool").length,
        later.stream("tool").length,
        later.events("session.tool").length,
      ]).toEqual([2, 0, 2]);
    }),
  );

  it.scoped("stops knowing a key step by step", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.say("ok")]);
      yield* client.start("a");
      yield* pass("6 minutes");
      expect([(yield* client.start("a")).status, fake.prompts.length]).toEqual(["started", 1]);
      fake.restart();
      const next = yield* connect(fake);
      expect(yield* next.outcome("a")).toEqual({ runId: "a", status: "timeout" });
      expect([(yield* next.start("a")).status, fake.prompts.length]).toEqual(["started", 2]);
      const { messages } = yield* next.ok("chat.history", { sessionKey: "a" });
      expect(messages.map(({ role }: any) => role)).toEqual(["user", "assistant", "assistant"]);
    }),
  );

  it.scoped("replaces an oversized row, and cancels a run that waits for a slot", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.wait(1), Step.say("x".repeat(140_000))], {
        maxConcurrentRuns: 1,
      });
      yield* client.start("a");
      yield* client.start("b");
      yield* client.ok("chat.abort", { sessionKey: "b" });
      yield* pass(1);
      expect([(yield* client.outcome("b")).stopReason, fake.prompts]).toEqual(["rpc", ["do a"]]);
      const { messages } = yield* client.ok("chat.history", { sessionKey: "a", maxChars: 500_000 });
      expect(messages[1].__openclaw).toEqual({
        id: expect.any(String),
        seq: 2,
        truncated: true,
        reason: "oversized",
      });
    }),
  );

  it.scoped("fails a run whose script throws", () =>
    Effect.gen(function* () {
      const { client } = yield* playing([], { respond: () => JSON.parse("{") });
      yield* client.start("a");
      expect((yield* client.outcome("a")).error).toContain("SyntaxError");
    }),
  );

  it.scoped("ends a thousand runs that overlap", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.ask("Go?"), Step.say("one two", { chunks: 2 })]);
      const until = (done: () => boolean) => Effect.repeat(settled, { until: done });
      for (let n = 0; n < 1000; n++)
        client.send("chat.send", { sessionKey: `s${n}`, idempotencyKey: `r${n}`, message: "go" });
      yield* until(() => client.events("question.requested").length === 1000);
      for (const { id } of client.events("question.requested"))
        client.send("question.resolve", { id, cancel: true });
      yield* Effect.zipRight(
        until(() => fake.activeRuns().length === 0),
        settled,
      );
      expect(client.stream("assistant").filter(({ text }) => text === "one two")).toHaveLength(1000);
      fake.forget();
      expect((yield* client.ok("sessions.list")).totalCount).toBe(0);
    }),
  );
});

describe("restarts", () => {
  it.scoped("drains first when graceful", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([
        Step.restart({ downFor: 500 }),
        Step.wait(1000),
        Step.say("ok"),
      ]);
      yield* client.start("a");
      expect((yield* client.call("agents.list")).error.details.reason).toBe("gateway-restarting");
      yield* pass(1000);
      expect([
        client.events("chat").at(-1).state,
        client.events("shutdown").length,
        client.closeCode(),
      ]).toEqual(["final", 1, 1012]);
      expect((yield* connect(fake)).closeCode()).toBe(1006);
      yield* pass(500);
      expect((yield* connect(fake)).hello.ok).toBe(true);
    }),
  );

  it.scoped("resumes a crashed run under a new id", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([Step.exec("make"), Step.say("resumed")]);
      yield* client.start("a");
      yield* client.ok("chat.send", {
        sessionKey: "a",
        idempotencyKey: "b",
        message: "next",
        queueMode: "followup",
      });
      fake.restart({ crash: true, resumeAfter: 1000 });
      const next = yield* connect(fake);
      expect(client.closeCode()).toBe(1006);
      expect(yield* next.ok("chat.history", { sessionKey: "a" })).toMatchObject({
        sessionInfo: { status: "running", hasActiveRun: false },
        pendingInputs: { items: [{ runId: "b", state: "interrupted" }] },
      });
      const { id } = client.events("exec.approval.requested")[0];
      expect((yield* next.ok("approval.get", { id })).approval.reason).toBe("gateway-restart");
      yield* pass(1000);
      const { messages } = yield* next.ok("chat.history", { sessionKey: "a" });
      const { runId } = messages.at(-1).__openclaw;
      expect(messages.at(-2).provenance.sourceTool).toBe("main_session_restart_recovery");
      expect((yield* next.ok("tasks.list")).tasks).toMatchObject([{ runId, status: "completed" }]);
      expect([(yield* next.outcome("a")).status, (yield* next.outcome(runId)).status]).toEqual([
        "timeout",
        "ok",
      ]);
    }),
  );
});

describe("sockets", () => {
  it.scoped("loses, doubles, delays and cuts frames", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([]);
      const faults: FakeGateway.Fault[] = ["lose", "double", { delay: 20, reorder: true }, { delay: 10 }];
      fake.intercept(({ direction }) => (direction === "toClient" ? faults.shift() : undefined));
      const replies = () => client.frames.slice(2).map(({ id }) => id);
      for (let n = 0; n < 5; n++) yield* client.call("models.list");
      expect(replies()).toEqual(["r3", "r3"]);
      yield* pass(10);
      yield* pass(10);
      expect(replies()).toEqual(["r3", "r3", "r5", "r6", "r4"]);
      fake.intercept(() => "cut-after");
      expect(
        yield* client.call("chat.send", { sessionKey: "a", idempotencyKey: "a", message: "hi" }),
      ).toBeUndefined();
      expect([fake.prompts, client.closeCode(), fake.connections()]).toEqual([["hi"], 1006, 0]);
    }),
  );

  it.scoped("ticks until half-open, refuses on request and closes on an oversized frame", () =>
    Effect.gen(function* () {
      const { fake, client } = yield* playing([], { tickInterval: 100, maxPayload: 1000 });
      yield* pass(100);
      fake.goHalfOpen();
      yield* pass(100);
      expect([client.events("tick").length, yield* client.call("models.list"), client.closeCode()]).toEqual([
        1,
        undefined,
        undefined,
      ]);
      fake.refuseConnections();
      expect((yield* connect(fake)).closeCode()).toBe(1006);
      fake.acceptConnections();
      const next = yield* connect(fake);
      yield* next.start("a", { message: "é".repeat(500) });
      expect(next.closeCode()).toBe(1009);
    }),
  );

  it.scoped("pairs by hand, then takes the device's token until it is revoked", () =>
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({ password: "secret", pairing: "manual", maxAuthAttempts: 1 });
      const code = (params: object) =>
        Effect.map(connect(fake, params), ({ hello }) => hello.error?.details.code);
      expect(yield* code({})).toBe("AUTH_PASSWORD_MISSING");
      expect(yield* code({ auth: { password: "secret" } })).toBe("PAIRING_REQUIRED");
      fake.approvePairing();
      const client = yield* connect(fake, { auth: { password: "secret" } });
      const auth = { deviceToken: client.hello.payload.auth.deviceToken };
      expect([yield* code({ auth }), yield* code({ auth, scopes: ALL_SCOPES })]).toEqual([
        undefined,
        "AUTH_SCOPE_MISMATCH",
      ]);
      const upgrade = yield* client.ok("device.scopes.requestUpgrade", { scopes: ALL_SCOPES });
      const upgraded = client.send("device.scopes.waitUpgrade", upgrade);
      yield* settled;
      fake.approvePairing();
      yield* settled;
      expect(
        yield* code({ auth: { deviceToken: upgraded().payload.deviceToken }, scopes: ALL_SCOPES }),
      ).toBeUndefined();
      fake.revokeDevices();
      expect([yield* code({ auth }), client.closeCode()]).toEqual(["AUTH_DEVICE_TOKEN_MISMATCH", 4001]);
      const wrong = { auth: { password: "wrong" } };
      expect([yield* code(wrong), yield* code(wrong)]).toEqual([
        "AUTH_PASSWORD_MISMATCH",
        "AUTH_RATE_LIMITED",
      ]);
    }),
  );
});

describe("resources", () => {
  it.scoped("answers in the protocol's shapes", () =>
    Effect.gen(function* () {
      const steps = [
        Step.diff("a.txt", { before: "1\n", after: "2\n3\n" }),
        Step.pullRequest(),
        Step.artifact("r.md", "hi"),
      ];
      const fake = yield* FakeGateway.make({ respond: () => steps, tools: { echo: (args) => args } });
      const admin = yield* connect(fake, { scopes: ALL_SCOPES });
      const ok = (method: keyof typeof coreMethods, params?: object) =>
        Effect.tap(admin.call(method, params), ({ error, payload }) => {
          expect(error ?? checkResult(coreMethods[method], payload), method).toBeUndefined();
        }).pipe(Effect.map(({ payload }) => payload));

      const { key: sessionKey } = yield* ok("sessions.create", {
        key: "a",
        worktree: true,
        worktreeName: "fix",
      });
      yield* ok("controlUi.sessionPullRequests.subscribe", { sessionKeys: [sessionKey] });
      yield* admin.start("a");
      expect(yield* ok("sessions.diff", { sessionKey })).toMatchObject({
        branch: "openclaw/fix",
        additions: 2,
        deletions: 1,
      });
      const { sessions } = admin.events("controlUi.sessionPullRequests.changed").at(-1);
      expect(sessions[sessionKey].pullRequests).toMatchObject([{ number: 1, branch: "openclaw/fix" }]);
      const [{ id: artifactId }] = (yield* ok("artifacts.list", { sessionKey })).artifacts;
      expect(atob((yield* ok("artifacts.download", { sessionKey, artifactId })).data)).toBe("hi");
      expect((yield* ok("sessions.compact", { key: sessionKey })).compacted).toBe(true);
      yield* ok("sessions.delete", { key: sessionKey });
      const [{ id, snapshotRef }] = (yield* ok("worktrees.list")).worktrees;
      expect(snapshotRef).toContain(id);

      const { agentId } = yield* ok("agents.create", { name: "Code Reviewer" });
      yield* ok("agents.update", { agentId, name: "R" });
      expect((yield* ok("agents.list")).agents[1]).toMatchObject({ id: "code-reviewer", name: "R" });
      expect((yield* ok("tools.invoke", { name: "echo", args: { a: 1 } })).output.details).toEqual({ a: 1 });
      const worker = yield* ok("environments.create", { profileId: "fake", idempotencyKey: "k" });
      expect((yield* ok("environments.destroy", { environmentId: worker.id })).status).toBe("unavailable");
      expect(
        admin.frames.map(({ event = "", payload }) => checkEvent(event, payload)).filter(Boolean),
      ).toEqual([]);
    }),
  );

  it.scoped("can act as a later Gateway", () =>
    Effect.gen(function* () {
      const steps = [Step.exec("true", { background: true }), Step.say("abcd", { chunks: 2 })];
      const { client } = yield* playing(steps, { tasks: false, cumulativeText: "first-frame" });
      yield* client.start("a");
      expect(client.stream("assistant").map(({ text, delta }) => [text, delta])).toEqual([
        ["ab", "ab"],
        [undefined, "cd"],
      ]);
      expect(client.hello.payload.features.methods).not.toContain("tasks.list");
      expect([(yield* client.call("tasks.list")).ok, client.events("task")]).toEqual([false, []]);
    }),
  );
});
