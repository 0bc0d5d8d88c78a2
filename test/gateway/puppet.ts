import { Effect, Logger, LogLevel, TestClock } from "effect";
import { connect } from "../../src/gateway/connect.js";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import type { ConnectionOptions } from "../../src/gateway/options.js";
import { type Dial, type LinkListener, Transport } from "../../src/gateway/Transport.js";
import { FakeGateway } from "../../src/testing/index.js";

export const token = "planted-token-4f1c";

/** Lets every fiber and in-memory frame that can move do so. No real work is pending in these tests. */
export const settle = Effect.promise(async () => {
  for (let turn = 0; turn < 5; turn++) await new Promise((resolve) => setImmediate(resolve));
});

export const advance = (millis: number) => Effect.all([settle, TestClock.adjust(millis), settle]);

const stubDevice = { id: "a".repeat(64), publicKey: "stub", sign: () => Effect.succeed("stub") };

/** A Gateway on which the fake does the handshake, and the test everything else. */
export const puppet = (fakeOptions: FakeGateway.Options = {}) =>
  Effect.gen(function* () {
    const fake = yield* FakeGateway.make(fakeOptions);
    const store = yield* Effect.provide(DeviceStore, DeviceStore.layerDevice(stubDevice));
    const handshakes: any[] = [];
    const requests: any[] = [];
    const sockets: LinkListener[] = [];
    const logs: string[] = [];
    const hooks: { handshake?: ((socket: LinkListener) => void) | undefined } = {};

    const dial: Dial = (target, listener) => {
      const link = fake.dial(target, listener);
      const socket = sockets.push(listener) - 1;
      return {
        close: link.close,
        send(text) {
          const frame = JSON.parse(text);
          if (frame.method === "connect") handshakes.push(frame.params);
          else if (!frame.method.startsWith("device.")) return void requests.push({ ...frame, socket });
          if (hooks.handshake) queueMicrotask(() => hooks.handshake!(listener));
          else link.send(text);
        },
      };
    };
    const respond = (request: any, body: object) =>
      sockets[request.socket]!.message(JSON.stringify({ type: "res", id: request.id, ...body }));
    const logger = Logger.make(({ message }) => void logs.push(String(message)));

    return {
      fake,
      handshakes,
      requests,
      sockets,
      logs,
      hooks,
      respond,
      reply: (request: any, payload: unknown = { tasks: [] }) => respond(request, { ok: true, payload }),
      refuse: (request: any, error: object) => respond(request, { ok: false, error }),
      emit: (event: string, payload: unknown, seq?: number) =>
        sockets.at(-1)!.message(JSON.stringify({ type: "event", event, payload, seq })),
      connect: (options: Partial<ConnectionOptions> = {}) =>
        connect({ url: "ws://127.0.0.1:1", token, ...options }).pipe(
          Effect.provideService(Transport, { dial }),
          Effect.provideService(DeviceStore, store),
          Effect.provide(Logger.replace(Logger.defaultLogger, logger)),
          Logger.withMinimumLogLevel(LogLevel.All),
        ),
    };
  });

export const connected = (options: Partial<ConnectionOptions> = {}, fakeOptions: FakeGateway.Options = {}) =>
  Effect.gen(function* () {
    const gateway = yield* puppet(fakeOptions);
    return { ...gateway, connection: yield* gateway.connect(options) };
  });

/** Starts an effect, and lets it get as far as it can. */
export const begin = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.zipLeft(Effect.fork(effect), settle);
