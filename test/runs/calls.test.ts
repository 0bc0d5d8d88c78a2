// Every call costs the Gateway time on its one thread, so a change that adds one to a common run has to change this.
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, OpenClaw } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Fiber, Schema, TestClock } from "effect";
import { fakeOptionsOf, type Kind } from "../support/kinds.js";

type Work = (oc: OpenClaw["Type"], key: string) => Effect.Effect<unknown, unknown, ApprovalHandler>;

/** The calls of a piece of work, up to its last clean-up, once the client knows its Gateway. */
const callsOf = (kind: Kind, work: Work) =>
  Effect.gen(function* () {
    const [oc, gateway] = [yield* OpenClaw, yield* TestOpenClaw];
    const toEnd = (key: string) => Effect.andThen(work(oc, key), TestClock.adjust("2 minutes"));
    yield* toEnd("first");
    const methods: string[] = [];
    gateway.intercept(({ frame: { method } }) => {
      // One long poll serves all of a client's runs.
      if (typeof method === "string" && method !== "openclaw-sdk.next") methods.push(method);
    });
    yield* toEnd("second");
    return methods.map((method) => method.replace(/^(openclaw-sdk|sessions\.messages)\./, "")).sort();
  }).pipe(
    Effect.provide([
      ApprovalHandler.denyAll,
      TestOpenClaw.layer(() => [Step.wait(0), Step.answer(1)], { gateway: fakeOptionsOf[kind] }),
    ]),
  );

const plain: Work = ({ runs }) => runs.run("Hello");
const typed: Work = ({ runs }, idempotencyKey) =>
  runs.run({ input: "Hello", output: Schema.Number, idempotencyKey });
const generated: Work = ({ models }, idempotencyKey) =>
  models.generate({ input: "Hello", output: Schema.Number, idempotencyKey });

const following = ["subscribe", "chat.send", "agent.wait", "chat.history", "unsubscribe"];
const anyRun = ["sessions.create", ...following];
const archiving = ["tasks.list", "chat.history", "sessions.patch", "sessions.patch"];
const binding = ["bind", "release"];
const keyLookUp = ["sessions.describe", "chat.history"];
const notesInLabel = ["sessions.patch", "chat.history", "sessions.patch"];

it.effect.each<[string, Kind, Work, string[]]>([
  ["a default run", "narrowed", plain, anyRun],
  ["a default run", "open", plain, [...anyRun, ...archiving]],
  ["a default run", "companion", plain, [...following, ...binding]],
  ["a typed run with a key", "narrowed", typed, [...anyRun, ...keyLookUp, ...notesInLabel]],
  ["a typed run with a key", "open", typed, [...anyRun, ...keyLookUp, ...notesInLabel, ...archiving]],
  [
    "a typed run with a key",
    "companion",
    typed,
    [...following, ...keyLookUp, ...binding, "record", "record"],
  ],
  ["models.generate", "companion", generated, ["generate"]],
])("makes only these calls for %s: %s", ([, kind, work, expected]) =>
  Effect.map(callsOf(kind, work), (calls) => expect(calls).toEqual(expected.toSorted())),
);

it.effect("reads a long run's transcript only at its end", () =>
  Effect.gen(function* () {
    const [oc, gateway] = [yield* OpenClaw, yield* TestOpenClaw];
    const methods: unknown[] = [];
    gateway.intercept(({ frame: { method } }) => void methods.push(method));
    const run = yield* Effect.fork(oc.runs.run("Hello"));
    yield* TestClock.adjust("2 minutes");
    expect((yield* Fiber.join(run)).output.text).toBe("Done.");
    expect(methods.filter((method) => method === "chat.history")).toHaveLength(1);
  }).pipe(
    Effect.provide([
      ApprovalHandler.denyAll,
      TestOpenClaw.layer(() => [Step.wait("1 minute"), Step.say("Done.")], {
        gateway: fakeOptionsOf.companion,
      }),
    ]),
  ),
);
