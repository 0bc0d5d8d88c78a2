import { describe, expect, it } from "@effect/vitest";
import { Effect, TestClock } from "effect";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { connect, settled } from "./memoryClient.js";

const pass = (duration: Parameters<typeof TestClock.adjust>[0]) =>
  Effect.zipRight(TestClock.adjust(duration), settled);

const playing = (steps: Step[], options: FakeGateway.Options = { tasks: false }) =>
  Effect.gen(function* () {
    const respond = (prompt: string) => (prompt === "do a" ? steps : [Step.say("Later.")]);
    const fake = yield* FakeGateway.make({ respond, ...options });
    const client = yield* connect(fake);
    yield* client.ok("sessions.messages.subscribe", { key: "a" });
    yield* client.start("a");
    const processes = Effect.map(
      client.ok("sessions.processes.list", { key: "a" }),
      (list) => list.processes,
    );
    return { fake, client, processes };
  });

const longCommand = Step.exec("true", {
  output: "built",
  duration: "1 minute",
  afterwards: [Step.say("Built.")],
});

describe("the fake as a newer Gateway", () => {
  it.scoped("lists a long command, and wakes the agent in a turn that nothing marks", () =>
    Effect.gen(function* () {
      const { client, processes } = yield* playing([longCommand, Step.say("Started.")]);
      yield* pass("11 seconds");
      expect(yield* processes).toMatchObject([{ name: "true", status: "running", canStop: true }]);
      yield* pass("1 minute");
      expect(yield* processes).toMatchObject([{ status: "completed", exitCode: 0, tail: "built" }]);
      const { messages } = yield* client.ok("chat.history", { sessionKey: "a" });
      expect(messages.at(-1).content[0].text).toBe("Built.");
      expect(JSON.stringify([messages, client.frames])).not.toMatch(/turnBoundary|"isHeartbeat":true/);
    }),
  );

  it.scoped("stops a run's children and commands with it, and a background command only by name", () =>
    Effect.gen(function* () {
      const { fake, client, processes } = yield* playing([
        Step.exec("pwd", { background: true }),
        Step.delegate([Step.hang()]),
        longCommand,
        Step.hang(),
      ]);
      const children = Effect.map(client.ok("sessions.list", { spawnedBy: "agent:main:a" }), ({ sessions }) =>
        sessions.map((row: any) => row.subagentRunState),
      );
      yield* pass("11 seconds");
      expect(yield* children).toEqual(["active"]);
      yield* client.ok("chat.abort", { sessionKey: "a", runId: "a" });
      const { sessionId, processes: rows } = yield* client.ok("sessions.processes.list", { key: "a" });
      expect([yield* children, rows.map(({ status }: any) => status)]).toEqual([
        ["historical"],
        ["killed", "running"],
      ]);
      const { processId, instanceId } = rows[1];
      const stop = client.ok("sessions.processes.stop", { key: "a", sessionId, processId, instanceId });
      expect([yield* stop, yield* stop]).toEqual([{ requested: true }, { requested: false }]);
      yield* pass("2 minutes");
      expect([fake.activeRuns(), fake.prompts]).toEqual([[], ["do a"]]);
      fake.expire();
      expect([yield* children, yield* processes]).toEqual([[], []]);
    }),
  );

  it.scoped("accepts any leaf of the branch, and tells of rows in a rush without them", () =>
    Effect.gen(function* () {
      const { client } = yield* playing([Step.say("Hi.")]);
      expect(client.events("session.message")).toHaveLength(1);
      expect(client.events("sessions.changed")).toMatchObject([{ phase: "message" }]);
      const send = (idempotencyKey: string, expectedLeafEntryId: string | null) =>
        client.call("chat.send", { sessionKey: "a", message: "More", idempotencyKey, expectedLeafEntryId });
      expect([(yield* send("b", null)).ok, (yield* send("c", "elsewhere")).ok]).toEqual([true, false]);
    }),
  );

  it.scoped("sends the text so far in each socket's first frame", () =>
    Effect.gen(function* () {
      const { fake } = yield* playing([Step.say("abc", { chunks: 3, delay: 10 })]);
      const late = yield* connect(fake);
      yield* pass(30);
      expect(late.stream("assistant").map(({ text }) => text)).toEqual(["ab", undefined]);
    }),
  );

  it.scoped("can lack processes too", () =>
    Effect.gen(function* () {
      const { client } = yield* playing([Step.say("Hi.")], { tasks: false, processes: false });
      expect(client.hello.payload.features.methods.join()).not.toMatch(/tasks|processes/);
    }),
  );
});

it.scoped("runs a steer that comes as its run ends under a random id", () =>
  Effect.gen(function* () {
    const { client } = yield* playing([Step.say("Hi.")], { endingTakes: 50 });
    yield* client.ok("chat.send", {
      sessionKey: "a",
      message: "Also",
      idempotencyKey: "s",
      queueMode: "steer",
    });
    yield* pass(200);
    const { messages } = yield* client.ok("chat.history", { sessionKey: "a" });
    expect(messages.at(-1)).toMatchObject({
      content: [{ text: "Later." }],
      __openclaw: { runId: expect.stringMatching(/^[\da-f-]{36}$/) },
    });
  }),
);
