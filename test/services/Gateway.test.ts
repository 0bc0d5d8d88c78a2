import { expect, it } from "@effect/vitest";
import { Chunk, Effect, Exit, Schedule, Scope, Stream } from "effect";
import type { ConnectionOptions } from "../../src/gateway/options.js";
import { OpenClawCore } from "../../src/index.js";
import { Gateway } from "../../src/services/Gateway.js";
import { advance, begin, puppet, settle, token } from "../gateway/puppet.js";

const open = (options: Partial<ConnectionOptions> = {}) =>
  Effect.gen(function* () {
    const peer = yield* puppet();
    const scope = yield* Effect.acquireRelease(Scope.make(), Scope.close);
    const connection = yield* Scope.extend(peer.connect(options), scope);
    const gateway = yield* Gateway.pipe(
      Effect.provide(Gateway.layer),
      Effect.provideService(OpenClawCore, { connection } as never),
    );
    // Loads the methods outside the core, so that nothing later waits on real work.
    yield* Effect.flip(gateway.call("no.such" as any, {}));
    return { ...peer, gateway, close: Scope.close(scope, Exit.void) };
  });

it.scoped("checks the params and scope of any method", () =>
  Effect.gen(function* () {
    const { gateway, requests } = yield* open();
    expect(yield* Effect.flip(gateway.call("cron.list", { colour: 1 } as any))).toMatchObject({
      field: "colour",
    });
    expect(yield* Effect.flip(gateway.call("constructor" as any, {}))).toMatchObject({ field: "method" });
    expect(yield* Effect.flip(gateway.call("agents.delete", { agentId: "a" }))).toMatchObject({
      scope: "admin",
    });
    expect(yield* Effect.flip(gateway.callUnknown("tools.invoke", {}))).toMatchObject({
      scope: "tools.invoke",
    });
    expect(requests).toEqual([]);
  }),
);

it.scoped("resends only a method that reads", () =>
  Effect.gen(function* () {
    const { gateway, requests, fake, reply } = yield* open();
    const read = yield* begin(gateway.callUnknown("cron.list", { newer: true }));
    const write = yield* begin(Effect.flip(gateway.call("tasks.cancel", { taskId: "t" })));
    const unknown = yield* begin(Effect.flip(gateway.callUnknown("plugin.thing")));
    fake.dropSockets();
    yield* settle;
    expect(requests.slice(3)).toMatchObject([{ method: "cron.list", params: { newer: true } }]);
    reply(requests[3], 7);
    expect([yield* read, (yield* write)._tag, (yield* unknown)._tag]).toEqual([
      7,
      "OutcomeUnknown",
      "OutcomeUnknown",
    ]);
  }),
);

it.scoped("takes a timeout", () =>
  Effect.gen(function* () {
    const { gateway } = yield* open();
    const call = yield* begin(Effect.flip(gateway.call("tasks.list", {}, { timeout: "1 second" })));
    yield* advance(1000);
    expect(yield* call).toMatchObject({ reason: "timeout" });
  }),
);

it.scoped("streams masked events, marks gaps, and shows each state until the client closes", () =>
  Effect.gen(function* () {
    const { gateway, emit, fake, close } = yield* open();
    const events = yield* begin(Stream.runCollect(gateway.events));
    const states = yield* begin(Stream.runCollect(Stream.map(gateway.status, ({ state }) => state)));
    emit("a", { text: token }, 1);
    emit("b", 2, 3);
    fake.dropSockets();
    yield* settle;
    yield* close;
    const gap = { event: "sdk.gap" };
    expect([...(yield* events)]).toEqual([
      { event: "a", payload: { text: "[redacted]" } },
      gap,
      { event: "b", payload: 2 },
      gap,
    ]);
    expect([...(yield* states)]).toEqual(["connected", "reconnecting", "connected"]);
  }),
);

it.scoped("gives a slow reader all that fitted, and then an error", () =>
  Effect.gen(function* () {
    const { gateway, emit } = yield* open();
    const reading = yield* begin(Stream.runCollect(Stream.either(gateway.events)));
    for (let seq = 1; seq <= 5000; seq++) emit("a", seq, seq);
    const seen = Chunk.toArray(yield* reading) as any[];
    expect(seen.pop().left._tag).toBe("CursorExpired");
    expect(seen.map(({ right }) => right.payload)).toEqual(
      Array.from({ length: 4096 }, (_, index) => index + 1),
    );
  }),
);

it.scoped("fails the events when reconnecting gives up, and a new reader tries again", () =>
  Effect.gen(function* () {
    const { gateway, fake, emit } = yield* open({ reconnect: Schedule.stop });
    const first = yield* begin(Effect.flip(Stream.runDrain(gateway.events)));
    fake.dropSockets();
    expect((yield* first)._tag).toBe("ConnectionFailed");
    const second = yield* begin(Effect.flatten(Stream.runHead(gateway.events)));
    emit("a", 1, 1);
    expect(yield* second).toEqual({ event: "a", payload: 1 });
  }),
);
