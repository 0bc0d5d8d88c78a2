import { Context, Effect, type Layer } from "effect";
import { makeCore, OpenClawCore } from "../../src/Core.js";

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
    const core = yield* makeCore({ url: "ws://127.0.0.1:1", token: "secret", ...options }).pipe(
      Effect.provideService(Transport, { dial: fake.dial }),
      Effect.provide(DeviceStore.layerMemory),
    );
    const { connection } = core;
    const context = Context.make(OpenClawCore, core);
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
      core,
      context,
      sent,
      onRequest: (hook: typeof onRequest) => {
        onRequest = hook;
      },
      service: <Id, Service>(
        tag: Effect.Effect<Service, never, Id> & { layer: Layer.Layer<Id, never, OpenClawCore> },
      ) => tag.pipe(Effect.provide(tag.layer), Effect.provide(context)),
    };
  });
