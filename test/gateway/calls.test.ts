import { describe, expect, it } from "@effect/vitest";
import { Effect, Exit, Fiber, Scope } from "effect";
import { maxInFlight } from "../../src/gateway/CallQueue.js";
import { orUnsupported } from "../../src/gateway/unsupported.js";
import { advance, begin, connected, puppet, settle, token } from "./puppet.js";

const busy = { code: "UNAVAILABLE", message: "server is busy", retryable: true };
const needsAdmin = {
  code: "FORBIDDEN",
  message: "missing scope: operator.admin",
  details: { code: "MISSING_SCOPE", missingScope: "operator.admin" },
};

describe("the queue", () => {
  it.scoped("caps calls in flight, keeps their order and never sends an interrupted one", () =>
    Effect.gen(function* () {
      const { connection, requests, reply } = yield* connected();
      const cursors = Array.from({ length: 100 }, (_, index) => `c${index}`);
      const fibers = yield* Effect.forEach(cursors, (cursor) =>
        Effect.fork(connection.call("tasks.list", { cursor })),
      );
      yield* settle;
      expect(requests).toHaveLength(maxInFlight);
      yield* Fiber.interrupt(fibers.splice(50, 1)[0]!);
      for (const request of requests) reply(request);
      yield* Fiber.joinAll(fibers);
      expect(requests.map(({ params }) => params.cursor)).toEqual(
        cursors.filter((cursor) => cursor !== "c50"),
      );
    }),
  );

  it.scoped("does not count long polls", () =>
    Effect.gen(function* () {
      const { connection, requests } = yield* connected();
      const wait = connection.call("agent.wait", { runId: "r" }, { longPoll: true });
      yield* begin(Effect.all(Array(100).fill(wait), { concurrency: "unbounded" }));
      yield* begin(connection.call("tasks.list", {}));
      expect(requests.at(-1).method).toBe("tasks.list");
    }),
  );

  it.scoped("fails each call at its own deadline, and ignores the late reply", () =>
    Effect.gen(function* () {
      const { connection, requests, reply } = yield* connected();
      const slow = yield* begin(Effect.flip(connection.call("tasks.list", {})));
      const quick = yield* begin(
        Effect.flip(connection.callOnce("tasks.cancel", { taskId: "t" }, { timeoutMs: 1000 })),
      );
      yield* advance(999);
      expect(quick.unsafePoll()).toBeNull();
      yield* advance(1);
      expect(yield* quick).toMatchObject({ _tag: "OutcomeUnknown", method: "tasks.cancel" });
      reply(requests[1]);
      yield* advance(58_999);
      expect(slow.unsafePoll()).toBeNull();
      yield* advance(1);
      expect(yield* slow).toMatchObject({ _tag: "ConnectionFailed", reason: "timeout", retryable: true });
    }),
  );

  it.scoped("ends open and later calls when the scope closes", () =>
    Effect.gen(function* () {
      const gateway = yield* puppet();
      const scope = yield* Scope.make();
      const connection = yield* Scope.extend(gateway.connect(), scope);
      const read = yield* begin(Effect.flip(connection.call("tasks.list", {})));
      const write = yield* begin(Effect.flip(connection.callOnce("tasks.cancel", { taskId: "t" })));
      yield* Scope.close(scope, Exit.void);
      expect(yield* read).toMatchObject({ reason: "closed" });
      expect(yield* write).toMatchObject({ _tag: "OutcomeUnknown" });
      expect(yield* Effect.flip(connection.call("tasks.list", {}))).toMatchObject({ reason: "closed" });
      yield* settle;
      expect(gateway.fake.connections()).toBe(0);
    }),
  );
});

describe("checks", () => {
  it.scoped("refuses bad params and an oversized request before sending", () =>
    Effect.gen(function* () {
      const { connection, requests } = yield* connected({}, { maxPayload: 2000 });
      const stray = yield* Effect.flip(connection.call("tasks.list", { colour: 1 } as any));
      expect(stray).toMatchObject({ _tag: "InvalidInput", field: "colour" });
      const params = { sessionKey: "s", idempotencyKey: "k", message: "€".repeat(700) };
      const large = yield* Effect.flip(connection.callOnce("chat.send", params));
      expect(large).toMatchObject({ _tag: "InvalidInput", field: "message" });
      expect(requests).toEqual([]);
      yield* begin(connection.callOnce("chat.send", { ...params, message: "e".repeat(700) }));
      expect(requests).toHaveLength(1);
    }),
  );

  it.scoped("names the path of a wrong reply", () =>
    Effect.gen(function* () {
      const { connection, requests, reply } = yield* connected();
      const call = yield* begin(Effect.flip(connection.call("tasks.list", {})));
      reply(requests[0], { tasks: 3 });
      expect(yield* call).toMatchObject({ _tag: "InvalidReply", path: "tasks" });
    }),
  );
});

describe("refusals", () => {
  it.scoped("retries after retryAfterMs, for a bounded time", () =>
    Effect.gen(function* () {
      const { connection, requests, refuse } = yield* connected();
      const call = yield* begin(Effect.flip(connection.call("tasks.list", {})));
      refuse(requests[0], { ...busy, retryAfterMs: 50_000 });
      yield* advance(49_999);
      expect(requests).toHaveLength(1);
      yield* advance(1);
      refuse(requests[1], { ...busy, retryAfterMs: 50_000 });
      expect(yield* call).toMatchObject({ _tag: "RequestRefused", retryable: true, retryAfterMs: 50_000 });
    }),
  );

  it.scoped("lasts through a five-minute drain", () =>
    Effect.gen(function* () {
      const { connection, requests, refuse, reply } = yield* connected();
      const call = yield* begin(connection.call("tasks.list", {}));
      for (let round = 0; round < 6; round++) {
        refuse(requests[round], { ...busy, retryAfterMs: 50_000, details: { reason: "gateway-restarting" } });
        yield* advance(50_000);
      }
      reply(requests[6]);
      expect(yield* call).toEqual({ tasks: [] });
    }),
  );

  it.scoped.each([
    ["call", { error: { code: "UNAVAILABLE", message: "x", details: { type: "t", code: "c" } } }, "t"],
    ["call", { error: busy, payload: { runId: "r" } }, "run-ended"],
    ["callOnce", { error: { ...busy, details: { code: "c" } } }, "c"],
    ["call", { error: 7 }, undefined],
  ] as const)("does not retry %j", ([how, body, reason]) =>
    Effect.gen(function* () {
      const { connection, requests, respond } = yield* connected();
      const call = yield* begin(Effect.flip(connection[how]("tasks.list", {})));
      respond(requests[0], { ok: false, ...body });
      const error: any = yield* call;
      expect([error._tag, error.reason]).toEqual(["RequestRefused", reason]);
    }),
  );

  it.scoped.each([
    [needsAdmin, "tasks.list"],
    [{ code: "INVALID_REQUEST", message: "unknown method: tasks.list" }, "tasks.list"],
    [
      {
        code: "INVALID_REQUEST",
        message: "invalid tasks.list params: at root: unexpected property 'cursor'",
      },
      "tasks.list cursor",
    ],
  ] as const)("reports what this Gateway lacks as Unsupported: %j", ([error, feature]) =>
    Effect.gen(function* () {
      const { connection, requests, refuse } = yield* connected({}, { tasks: false, version: "2027.1.1" });
      const call = yield* begin(Effect.flip(orUnsupported(connection.call("tasks.list", { cursor: "c" }))));
      refuse(requests[0], error);
      expect(yield* call).toMatchObject({
        _tag: "Unsupported",
        feature,
        message: expect.stringContaining("2027.1.1"),
      });
    }),
  );
});

describe("scopes", () => {
  it.scoped.each([
    [["agent.read", "task.read"], ["read"], false],
    [["agent.run", "agent.read"], ["write"], false],
    [["approval.respond"], ["approvals", "questions"], true],
    [undefined, ["write", "approvals", "questions"], true],
  ] as const)("asks for the fewest: %j", ([scopes, asked, hearsApprovals]) =>
    Effect.gen(function* () {
      const { handshakes } = yield* connected({ scopes });
      expect(handshakes.map((params) => params.scopes)).toEqual([asked.map((name) => `operator.${name}`)]);
      expect(handshakes[0].caps.includes("approvals")).toBe(hearsApprovals);
    }),
  );

  it.scoped("checks each call itself, by the method's scope or the operation's", () =>
    Effect.gen(function* () {
      const { connection, requests } = yield* connected({ scopes: ["agent.run", "session.write"] });
      const missing = (call: Effect.Effect<unknown, any>) =>
        Effect.map(Effect.flip(call), (error) => error.scope);
      expect(yield* missing(connection.callOnce("tools.invoke", { name: "x" }))).toBe("tools.invoke");
      expect(yield* missing(connection.call("chat.history", { sessionKey: "s" }))).toBe("session.read");
      expect(
        yield* missing(connection.call("sessions.compact", { key: "s" }, { scope: "session.write" })),
      ).toBe("admin");
      expect(requests).toEqual([]);
      yield* begin(connection.call("chat.history", { sessionKey: "s" }, { scope: "agent.run" }));
      expect(requests).toHaveLength(1);
    }),
  );

  it.scoped("learns at connect that admin was withheld", () =>
    Effect.gen(function* () {
      const gateway = yield* puppet({ grantScopes: ["operator.write"] });
      const error = yield* Effect.flip(gateway.connect({ scopes: ["agent.run", "environment.write"] }));
      expect(error).toMatchObject({ _tag: "ScopeMissing", scope: "environment.write" });
    }),
  );

  it.scoped("keeps admin on a second socket without caps, opened on first need", () =>
    Effect.gen(function* () {
      const { connection, handshakes, requests, fake, refuse } = yield* connected({ scopes: ["admin"] });
      yield* begin(connection.callOnce("sessions.create", { permissionMode: "full" }));
      expect(fake.connections()).toBe(1);
      expect(handshakes[requests[0].socket].scopes).not.toContain("operator.admin");
      refuse(requests[0], needsAdmin);
      yield* begin(connection.callOnce("agents.create", { name: "a" }));
      expect(fake.connections()).toBe(2);
      expect(requests).toHaveLength(3);
      for (const { socket } of requests.slice(1)) {
        expect(handshakes[socket]).toMatchObject({
          caps: [],
          scopes: expect.arrayContaining(["operator.admin"]),
        });
      }
    }),
  );
});

describe("tracing", () => {
  it.scoped.each([
    ["2026.10.1", true],
    ["2026.7.30", false],
  ] as const)("passes the caller's trace on: %j", ([version, takesIt]) =>
    Effect.gen(function* () {
      const { connection, requests } = yield* connected({}, { version });
      const parent = yield* Effect.makeSpan("parent");
      yield* begin(Effect.withParentSpan(connection.call("tasks.list", {}), parent));
      yield* begin(connection.call("tasks.list", {}));
      const own = expect.stringMatching(
        new RegExp(`^00-${parent.traceId}-(?!${parent.spanId})[0-9a-f]{16}-01$`),
      );
      expect(requests.map((request) => request.traceparent)).toEqual([takesIt ? own : undefined, undefined]);
    }),
  );
});

it.scoped("masks credentials that the server echoes, in errors, logs, status and raw", () =>
  Effect.gen(function* () {
    const secrets = [token, 'pass"word-91', "header-secret-77", "query-secret-12", "userinfo-secret"];
    const gateway = yield* connected({
      url: "ws://user:userinfo-secret@127.0.0.1:1/?key=query-secret-12",
      password: secrets[1],
      headers: { "X-Proxy": "Bearer header-secret-77" },
      raw: "redacted",
    });
    const { connection, requests, logs } = gateway;
    const echo = `${secrets.join(" ")} ${JSON.stringify(secrets)}`;
    const call = yield* begin(Effect.flip(connection.call("tasks.list", {})));
    gateway.refuse(requests[0], { code: echo, message: echo, details: { reason: echo } });
    connection.listen({
      event() {
        throw new Error(echo);
      },
    });
    gateway.emit("x", {});
    gateway.hooks.handshake = (socket) =>
      socket.message(
        JSON.stringify({ type: "res", id: "connect", ok: false, error: { code: "X", message: echo } }),
      );
    gateway.sockets[0]!.close(4000, echo);
    const refused = yield* Effect.flip(connection.ready);
    const raw = connection.raw!({ text: echo, apiKey: "theirs", sessionKey: "s", inputTokens: 3 });

    expect(raw).toMatchObject({ apiKey: "[redacted]", sessionKey: "s", inputTokens: 3 });
    expect(logs).toHaveLength(2);
    expect(connection.hello().auth.deviceToken).toBeUndefined();
    const error = yield* call;
    for (const shown of [
      ...logs,
      error.message,
      JSON.stringify(error),
      refused.message,
      JSON.stringify(raw),
    ]) {
      expect(shown).toContain("[redacted]");
      expect(shown).not.toMatch(/planted|word-91|-secret/);
    }
  }),
);
