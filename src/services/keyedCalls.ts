import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import { RecentMap } from "../companion/RecentMap.js";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

const mostKeys = 1_000;

/** Makes a call once for its key, and gives every later caller the same outcome. `what` says which call that is. */
export type CallOnceByKey<A, E> = (
  key: string,
  what: string,
  call: Effect.Effect<A, E>,
) => Effect.Effect<A, E | InvalidInput>;

/** For a method whose key the Gateway ignores. An error that `hadNoEffect` leaves the key free for another try. */
export const makeKeyedCalls = <A, E>(hadNoEffect: (error: E) => boolean): CallOnceByKey<A, E> => {
  const calls = new RecentMap<string, { readonly what: string; readonly outcome: Effect.Effect<A, E> }>(
    mostKeys,
  );
  return (key, what, call) =>
    Effect.uninterruptibleMask((restore): Effect.Effect<A, E | InvalidInput> => {
      const known = calls.get(key);
      if (known && known.what !== what)
        return invalid("idempotencyKey", "it was already used for a different call");
      if (known) return restore(known.outcome);
      const done = Deferred.unsafeMake<A, E>(FiberId.none);
      const outcome = Deferred.await(done);
      calls.set(key, { what, outcome });
      // The call outlives its caller, so that one who timed out gets the outcome on a retry. Closing the client ends it.
      return Effect.interruptible(call).pipe(
        Effect.tapError((error) => Effect.sync(() => hadNoEffect(error) && calls.delete(key))),
        Effect.intoDeferred(done),
        Effect.forkDaemon,
        Effect.andThen(restore(outcome)),
      );
    });
};
