import { Effect, Layer } from "effect";
import { Feeds } from "../../src/events/Feeds.js";
import { defaultRetentionBytes, Journal, MemoryJournal } from "../../src/events/Journal.js";
import { Connection } from "../../src/gateway/Connection.js";
import { connect } from "../../src/gateway/connect.js";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import type { ConnectionOptions } from "../../src/gateway/options.js";
import { Transport } from "../../src/gateway/Transport.js";
import { FakeGateway } from "../../src/testing/index.js";

/** A bare connection to a fake in memory, for testing one service without the rest of the client. */
export const fakeConnection = (
  fakeOptions: FakeGateway.Options = {},
  options: Partial<ConnectionOptions> = {},
) =>
  Effect.gen(function* () {
    const fake = yield* FakeGateway.make(fakeOptions);
    const connection = yield* connect({ url: "ws://127.0.0.1:1", token: "secret", ...options }).pipe(
      Effect.provideService(Transport, { dial: fake.dial }),
      Effect.provide(DeviceStore.layerMemory),
    );
    const base = Layer.merge(
      Layer.succeed(Connection, connection),
      Layer.succeed(Journal, new MemoryJournal(defaultRetentionBytes, Date.now)),
    );
    const context = yield* Layer.build(Layer.provideMerge(Feeds.layer, base));
    /** The methods that the client has sent. */
    const sent: string[] = [];
    let onRequest: ((frame: any) => FakeGateway.Fault | undefined) | undefined;
    fake.intercept(({ direction, frame }) => {
      if (direction !== "toGateway") return undefined;
      sent.push(frame.method as string);
      return onRequest?.(frame);
    });
    return {
      fake,
      connection,
      context,
      sent,
      onRequest: (hook: typeof onRequest) => {
        onRequest = hook;
      },
      service: <Id, Service>(
        tag: Effect.Effect<Service, never, Id> & { layer: Layer.Layer<Id, never, Connection | Feeds> },
      ) => tag.pipe(Effect.provide(tag.layer), Effect.provide(context)),
    };
  });
