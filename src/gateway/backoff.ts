import * as Duration from "effect/Duration";
import * as Schedule from "effect/Schedule";

/**
 * From 100 ms to 5 s, with jitter. Delays are whole milliseconds, because a fraction would stay in a `TestClock`'s
 * time.
 */
export const backoff: Schedule.Schedule<unknown> = Schedule.exponential(100).pipe(
  Schedule.union(Schedule.spaced(5000)),
  Schedule.jittered,
  Schedule.delayed((delay) => Math.round(Duration.toMillis(delay))),
);
