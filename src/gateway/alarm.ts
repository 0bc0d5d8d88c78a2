import type * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";

/** Starts a fiber that ends with the connection. It runs at once, up to its first wait. */
export type RunFork = (effect: Effect.Effect<void>) => Fiber.RuntimeFiber<void>;

const longestTimerMs = 2 ** 31 - 1;

/**
 * One timer for all of a socket's deadlines. It returns a function that makes sure `ring` is called by a given time.
 * The timer remembers only the earliest time, so `ring` itself has to ask for the next deadline.
 */
export const makeAlarm = (clock: Clock.Clock, fork: RunFork, ring: () => void): ((time: number) => void) => {
  let due = Infinity;
  let sleeper: Fiber.RuntimeFiber<void> | undefined;

  return (time) => {
    if (time >= due) return;
    const delay = Math.max(1, time - clock.unsafeCurrentTimeMillis());
    if (delay > longestTimerMs) return;
    due = time;
    sleeper?.unsafeInterruptAsFork(FiberId.none);
    sleeper = fork(
      Effect.map(clock.sleep(Duration.millis(delay)), () => {
        due = Infinity;
        sleeper = undefined;
        ring();
      }),
    );
  };
};
