import { expect, it } from "@effect/vitest";
import { ApprovalHandler, OpenClaw, sessionKeyFor } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect } from "effect";

const onFake =
  <A, E>(
    sessionVisibility: "all" | "tree",
    body: (oc: OpenClaw["Type"]) => Effect.Effect<A, E, ApprovalHandler | TestOpenClaw>,
  ) =>
  () =>
    Effect.flatMap(OpenClaw, body).pipe(
      Effect.provide([
        ApprovalHandler.denyAll,
        TestOpenClaw.layer(() => [Step.say("Hi.")], { gateway: { sessionVisibility } }),
      ]),
    );

it("gives other parts another key, and refuses a missing one", () => {
  const parts: Array<[string, ...string[]]> = [
    ["user_2aB"],
    ["user_2Ab"],
    ["a", "b"],
    ["a:b"],
    ["ab"],
    ["a "],
    ["a"],
    ["\ud800"],
    ["\ud801"],
  ];
  expect(new Set(parts.map((one) => sessionKeyFor(...one))).size).toBe(parts.length);
  expect(sessionKeyFor("ann", "support")).toBe("user-ef4c8fe8c376a4c648abd67165097d98");
  expect(() => sessionKeyFor(undefined as never)).toThrow(/none of them empty/);
});

it.effect(
  "confines its own sessions on an open Gateway, unless the mode asks nobody",
  onFake("all", (oc) =>
    Effect.gen(function* () {
      const { runId, sessionKey } = yield* oc.runs.run("Hi");
      expect(sessionKey).toBe(`agent:main:subagent:${runId}`);
      expect((yield* oc.sessions.list()).map(({ key }) => key)).toEqual([sessionKey]);
      expect((yield* oc.runs.run({ input: "Hi", permissionMode: "inherit" })).sessionKey).not.toContain(
        "subagent",
      );
    }),
  ),
);

it.effect(
  "counts a Gateway whose configuration it cannot read as open",
  onFake("tree", (oc) =>
    Effect.gen(function* () {
      (yield* TestOpenClaw).refuseNext("config.get", { code: "INVALID_REQUEST", message: "no" });
      expect((yield* Effect.flip(oc.runs.run({ input: "Hi", sessionKey: "notes" })))._tag).toBe(
        "Unsupported",
      );
    }),
  ),
);

it.effect(
  "sends to no key that the Gateway would fold, and still reads it",
  onFake("tree", (oc) =>
    Effect.gen(function* () {
      yield* oc.runs.run({ input: "Hi", sessionKey: "user_2ab" });
      const session = yield* oc.sessions.resolve("user_2aB");
      expect(yield* session.messages()).toHaveLength(2);
      const calls: Array<Effect.Effect<unknown, unknown, ApprovalHandler>> = [
        oc.runs.run({ input: "Hi", sessionKey: "user_2aB" }),
        session.run("Hi"),
        oc.sessions.create({ key: "user_2aB" }),
        Effect.scoped(oc.sessions.send("user_2aB", "Hi")),
      ];
      for (const call of calls)
        expect(yield* Effect.flip(call)).toMatchObject({
          _tag: "InvalidInput",
          message: expect.stringMatching(/sessionKeyFor.*user_2ab"/),
        });
    }),
  ),
);

it.effect(
  "refuses a rule that nothing would enforce",
  onFake("tree", (oc) =>
    Effect.gen(function* () {
      const run = (permissionMode: "guarded" | "read-only", tool: string) =>
        Effect.provide(
          oc.runs.run({ input: "Hi", permissionMode }),
          ApprovalHandler.policy({ denyTools: [tool] }),
        );
      for (const tool of ["Write", "github__merge"])
        expect((yield* Effect.flip(run("guarded", tool)))._tag).toBe("Unsupported");
      expect((yield* run("read-only", "write")).status).toBe("completed");
      expect((yield* run("guarded", "exec")).status).toBe("completed");
    }),
  ),
);
