import { setImmediate as quiet } from "node:timers/promises";
import { Clock, Duration, Effect, type Exit, Layer, Logger, LogLevel, Random, Scheduler } from "effect";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { Transport } from "../../src/gateway/Transport.js";
import { layerClient, OpenClaw, type OpenClawOptions } from "../../src/OpenClaw.js";
import type { FakeGateway } from "../../src/testing/index.js";

const epoch = 1_800_000_000_000;
const patienceMs = 3_600_000;

/**
 * Runs an effect on a clock that jumps to the next timer whenever nothing else can happen. Unlike `TestClock`,
 * it needs no driving, and it lets the in-memory sockets drain before each jump. It throws if the effect hangs,
 * or leaves a timer behind.
 */
export async function inVirtualTime<A, E>(effect: Effect.Effect<A, E>, seed = 0): Promise<A> {
  let now = epoch;
  const timers = new Set<{ at: number; ring: () => void }>();
  const nanos = () => BigInt(now) * 1_000_000n;
  const clock: Clock.Clock = {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: () => now,
    unsafeCurrentTimeNanos: nanos,
    currentTimeMillis: Effect.sync(() => now),
    currentTimeNanos: Effect.sync(nanos),
    sleep: (duration) =>
      Effect.async((resume) => {
        const timer = { at: now + Math.ceil(Duration.toMillis(duration)), ring: () => resume(Effect.void) };
        timers.add(timer);
        return Effect.sync(() => timers.delete(timer));
      }),
  };
  const fiber = effect.pipe(
    Effect.withClock(clock),
    Effect.withRandom(Random.make(seed)),
    // The default scheduler now and then waits for a real timer.
    Effect.withScheduler(new Scheduler.MixedScheduler(Number.POSITIVE_INFINITY)),
    Logger.withMinimumLogLevel(LogLevel.Error),
    Effect.runFork,
  );
  for (await quiet(); fiber.unsafePoll() === null; await quiet()) {
    const next = [...timers].reduce((first, { at }) => Math.min(first, at), Number.POSITIVE_INFINITY);
    if (next - epoch > patienceMs) throw new Error("It hangs.");
    now = next;
    for (const timer of [...timers]) if (timer.at === now && timers.delete(timer)) timer.ring();
  }
  const value = await Effect.runPromise(fiber.unsafePoll() as Exit.Exit<A, E>);
  if (timers.size > 0) throw new Error(`${timers.size} timers were left running.`);
  return value;
}

/** Real signing happens on another thread, which a virtual clock would not wait for. */
const device = DeviceStore.layerDevice({
  id: "device",
  publicKey: "key",
  sign: () => Effect.succeed("signed"),
});

/** A client in memory. All are the same device. */
export const layerOn = (
  { dial }: Pick<FakeGateway.FakeGateway, "dial">,
  options?: Partial<OpenClawOptions>,
) =>
  Layer.provide(layerClient({ url: "ws://127.0.0.1:1", token: "fake-token", ...options }), [
    Layer.succeed(Transport, { dial }),
    device,
  ]);

export const clientOf = <E>(layer: Layer.Layer<OpenClaw, E>) =>
  Effect.flatMap(Layer.build(layer), (context) => Effect.provide(OpenClaw, context));

/** The client of `layerOn`, for as long as the scope. */
export const clientOn = (...args: Parameters<typeof layerOn>) => clientOf(layerOn(...args));
