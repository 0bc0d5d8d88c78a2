// Lets `npm start` run on a real model from a fresh clone. Your own program installs the `openclaw` package, and then
// needs only `NodeOpenClaw.layerLocal({ model })`.
import { type ConnectError, EnvironmentFailed, type OpenClawServices } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { Console, Effect, Layer } from "effect";
import { type Fallback, gatewayOrFake } from "./gateway.js";
import { installGateway } from "./installGateway.js";

type Client = Layer.Layer<OpenClawServices, ConnectError | EnvironmentFailed>;

/** Shows that a long step is still going. */
const withProgress = <A, E, R>(step: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const started = Date.now();
    const tick = Effect.suspend(() => Console.error(`  ${Math.round((Date.now() - started) / 1000)} s`));
    return Effect.raceFirst(step, Effect.forever(Effect.delay(tick, "10 seconds")));
  });

const installAndStart = (model: string): Client =>
  Effect.gen(function* () {
    const { node, entry } = yield* Effect.tryPromise({
      try: () => installGateway(),
      catch: (error) => new EnvironmentFailed({ provider: "local", message: (error as Error).message }),
    });
    yield* Console.error(`Starting a Gateway on ${model}.`);
    return yield* Layer.build(NodeOpenClaw.layerLocal({ model, command: [node, entry] }));
  }).pipe(withProgress, Layer.scopedContext);

/** A Gateway of the example's own if `OPENCLAW_MODEL` names a model whose key is set, and otherwise `gatewayOrFake`. */
export function localOrFake(fallback: Fallback): Client {
  const model = process.env.OPENCLAW_MODEL?.trim();
  if (!model) return gatewayOrFake(fallback);
  // The model and its key are checked before the program is, so a try with no program spares a needless download.
  return Layer.catchAll(NodeOpenClaw.layerLocal({ model, command: "false" }), (error): Client => {
    if (error._tag !== "InvalidInput") return installAndStart(model);
    return Layer.unwrapEffect(Effect.as(Console.error(error.message), gatewayOrFake(fallback)));
  });
}
