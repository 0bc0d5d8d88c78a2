import { describe, expect, it } from "@effect/vitest";
import { Effect, Metric, Runtime, Schedule } from "effect";
import { advance, begin, connected, puppet, settle, token } from "./puppet.js";

const reconnects = Metric.value(
  Metric.counter("openclaw_reconnects", {
    description: "Times that a lost connection to the Gateway was made again",
    incremental: true,
  }),
);

describe("events", () => {
  it.scoped("drops a repeat, reports a jump before its frame, and counts afresh on a new socket", () =>
    Effect.gen(function* () {
      const { connection, emit, fake } = yield* connected();
      const heard: unknown[] = [];
      connection.listen({ event: (_, payload) => heard.push(payload), gap: () => heard.push("gap") });
      for (const seq of [1, 2, 2, undefined, 5, 3, 6]) emit("x", seq ?? "unnumbered", seq);
      fake.dropSockets();
      yield* settle;
      emit("x", 1, 1);
      expect(heard).toEqual([1, 2, "unnumbered", "gap", 5, 6, 1]);
    }),
  );

  it.scoped("keeps an event that comes ahead of the handshake's reply", () =>
    Effect.gen(function* () {
      const { connection, emit, fake } = yield* connected();
      const heard: unknown[] = [];
      connection.listen({ event: (name) => heard.push(name), gap: () => heard.push("gap") });
      fake.intercept(({ frame }) => void (frame.method === "connect" && emit("early", {}, 1)));
      fake.dropSockets();
      yield* settle;
      emit("later", {}, 2);
      expect(heard).toEqual(["early", "later"]);
    }),
  );

  it.scoped("outlives malformed frames and a listener that throws", () =>
    Effect.gen(function* () {
      const { connection, emit, sockets, logs } = yield* connected();
      const heard: unknown[] = [];
      connection.listen({ event: () => JSON.parse("") });
      connection.listen({ event: (name) => heard.push(name) });
      const junk = [
        "{private",
        "null",
        '["private"]',
        '{"type":"private"}',
        '{"type":"event"}',
        '{"type":"res"}',
      ];
      for (const text of junk) sockets[0]!.message(text);
      sockets[0]!.message('{"type":"res","id":"nobody","ok":true}');
      emit("x", {});
      expect(heard).toEqual(["x"]);
      expect(logs).toHaveLength(junk.length + 1);
      expect(logs.join()).not.toContain("private");
    }),
  );
});

describe("reconnection", () => {
  it.scoped("is at once; resends only what is safe, behind the listeners' subscriptions", () =>
    Effect.gen(function* () {
      const { connection, requests, fake, reply } = yield* connected();
      const runFork = Runtime.runFork(yield* Effect.runtime());
      const before = (yield* reconnects).count;
      connection.listen({
        status: ({ state }) => state === "connected" && runFork(connection.call("sessions.subscribe", {})),
      });
      const read = yield* begin(connection.call("tasks.list", {}));
      const write = yield* begin(Effect.flip(connection.callOnce("tasks.cancel", { taskId: "t" })));
      fake.dropSockets();
      expect(yield* write).toMatchObject({ _tag: "OutcomeUnknown" });
      yield* settle;
      expect(requests.slice(2).map(({ method }) => method)).toEqual(["sessions.subscribe", "tasks.list"]);
      reply(requests[3]);
      expect(yield* read).toEqual({ tasks: [] });
      expect((yield* reconnects).count).toBe(before + 1);
    }),
  );

  it.scoped("takes two missed ticks for a drop", () =>
    Effect.gen(function* () {
      const { fake, sockets } = yield* connected({}, { tickInterval: 1000 });
      for (let tick = 0; tick < 4; tick++) yield* advance(1000);
      fake.goHalfOpen();
      yield* advance(1999);
      expect(sockets).toHaveLength(1);
      yield* advance(1);
      expect(sockets).toHaveLength(2);
    }),
  );

  it.scoped("gives up after five minutes, and heals on the next call", () =>
    Effect.gen(function* () {
      const { connection, fake, requests, sockets } = yield* connected();
      fake.refuseConnections();
      fake.dropSockets();
      yield* settle;
      const waiting = yield* begin(Effect.flip(connection.callOnce("tasks.cancel", { taskId: "t" })));
      for (let second = 0; second < 295; second += 5) yield* advance(5000);
      expect(connection.status().state).toBe("reconnecting");
      for (let step = 0; step < 4; step++) yield* advance(5000);
      expect(yield* waiting).toMatchObject({ _tag: "ConnectionFailed", retryable: true });
      expect(connection.status().state).toBe("failed");
      expect(sockets.length).toBeLessThan(100);

      fake.acceptConnections();
      yield* begin(connection.call("tasks.list", {}));
      expect(requests.map(({ method }) => method)).toEqual(["tasks.list"]);
    }),
  );

  it.scoped("follows the caller's schedule", () =>
    Effect.gen(function* () {
      const { connection, fake, sockets } = yield* connected({ reconnect: Schedule.stop });
      fake.dropSockets();
      yield* settle;
      expect(connection.status()).toMatchObject({ state: "failed", error: { reason: "dropped" } });
      expect(sockets).toHaveLength(1);
      yield* connection.ready;
      expect(connection.status().state).toBe("connected");
    }),
  );

  it.scoped("does not spin on sockets that die young, and is prompt again after a good one", () =>
    Effect.gen(function* () {
      const { connection, fake, sockets } = yield* connected();
      const stop = connection.listen({ status: ({ state }) => state === "connected" && fake.dropSockets() });
      fake.dropSockets();
      for (let round = 0; round < 10; round++) yield* advance(100);
      expect(sockets.length).toBeLessThan(12);
      stop();
      for (let round = 0; round < 3; round++) yield* advance(5000);
      const opened = sockets.length;
      fake.dropSockets();
      yield* settle;
      expect([sockets.length, connection.status().state]).toEqual([opened + 1, "connected"]);
    }),
  );

  it.scoped("never retries a refused credential", () =>
    Effect.gen(function* () {
      const gateway = yield* puppet({ token });
      yield* Effect.scoped(gateway.connect());
      const connection = yield* gateway.connect({ token: undefined });
      gateway.fake.revokeDevices();
      yield* settle;
      const attempts = gateway.handshakes.length;
      yield* advance(60_000);
      const error = yield* Effect.flip(connection.call("tasks.list", {}));
      expect(error).toMatchObject({ reason: "refused", retryable: false });
      expect(gateway.handshakes).toHaveLength(attempts);
    }),
  );

  it.scoped("waits out a rate limit", () =>
    Effect.gen(function* () {
      const { connection, fake, hooks, sockets } = yield* connected();
      const error = { code: "INVALID_REQUEST", retryAfterMs: 30_000, details: { code: "AUTH_RATE_LIMITED" } };
      hooks.handshake = (socket) =>
        socket.message(JSON.stringify({ type: "res", id: "connect", ok: false, error }));
      fake.dropSockets();
      yield* advance(1000);
      hooks.handshake = undefined;
      yield* advance(28_000);
      expect(sockets).toHaveLength(2);
      yield* advance(2000);
      expect(connection.status().state).toBe("connected");
    }),
  );
});

describe("the first handshake", () => {
  it.scoped.each([
    [{ token: "other" }, { _tag: "AuthFailed", code: "AUTH_TOKEN_MISMATCH" }],
    [{ protocol: 5 }, { _tag: "ProtocolMismatch" }],
    [
      { pairing: "manual" },
      { _tag: "PairingRequired", command: expect.stringMatching(/^openclaw devices approve \S+$/) },
    ],
  ] as const)("fails on %j, and leaves no socket", ([fakeOptions, expected]) =>
    Effect.gen(function* () {
      const gateway = yield* puppet(fakeOptions);
      expect(yield* Effect.flip(gateway.connect())).toMatchObject(expected);
      yield* settle;
      expect([gateway.sockets.length, gateway.fake.connections()]).toEqual([1, 0]);
    }),
  );

  it.scoped("times out on a server that says nothing, even for an uninterruptible caller", () =>
    Effect.gen(function* () {
      const gateway = yield* puppet();
      gateway.fake.intercept(() => "lose");
      const connecting = yield* begin(Effect.uninterruptible(Effect.flip(gateway.connect())));
      yield* advance(10_000);
      expect(yield* connecting).toMatchObject({ _tag: "ConnectionFailed", reason: "timeout" });
    }),
  );

  it.scoped("waits for pairing, as long as it was told to", () =>
    Effect.gen(function* () {
      const gateway = yield* puppet({ pairing: "manual" });
      const impatient = yield* begin(Effect.flip(gateway.connect({ waitForPairing: "1 second" })));
      yield* advance(1000);
      const { command } = (yield* impatient) as any;
      expect(gateway.logs).toEqual([expect.stringContaining(command)]);

      const patient = yield* begin(gateway.connect({ waitForPairing: "1 minute" }));
      gateway.fake.approvePairing();
      yield* advance(2000);
      expect((yield* patient).status().state).toBe("connected");
    }),
  );
});
