import * as Duration from "effect/Duration";
import * as Schedule from "effect/Schedule";

/** From 100 ms to 5 s, with jitter. Delays are whole, or a `TestClock` would go on to tell fractional times. */
export const backoff: Schedule.Schedule<unknown> = Schedule.exponential(100).pipe(
  Schedule.union(Schedule.spaced(5000)),
  Schedule.jittered,
  Schedule.delayed((delay) => Math.round(Duration.toMillis(delay))),
);
