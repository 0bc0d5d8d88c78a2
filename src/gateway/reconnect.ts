import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schedule from "effect/Schedule";
import { type ConnectError, ConnectionFailed } from "../domain/errors.js";
import type { Greeted } from "./handshake.js";
import type { ReconnectSchedule } from "./options.js";

/** Why a round of attempts ended without a socket. After a `final` one, no other round may start. */
export interface GaveUp {
  readonly error: ConnectionFailed;
  readonly final: boolean;
}

/** The socket that was lost. */
export interface Drop {
  readonly error: ConnectionFailed;
  readonly livedMs: number;
}

/** The schedule starts afresh after each drop, unless this many sockets in a row have closed soon after opening. */
const toleratedFlaps = 5;
const healthyAfterMs = 2000;

const gaveUp = (last: ConnectionFailed): GaveUp => ({
  final: false,
  error: new ConnectionFailed({
    reason: last.reason,
    retryable: true,
    message: `Gave up reconnecting; the next call will try again. ${last.message}`,
  }),
});

const refused = (error: ConnectError): GaveUp => ({
  // The owner can still approve the device, and asking again costs nothing.
  final: error._tag !== "PairingRequired",
  error: new ConnectionFailed({ reason: "refused", message: error.message }),
});

/**
 * Returns a function that tries to connect until the schedule ends. If no socket was lost, its first attempt is made at
 * once.
 */
export const makeReconnect = (
  schedule: ReconnectSchedule,
  signIn: Effect.Effect<Greeted, ConnectError>,
  onAttempt: (attempt: number) => void,
): ((drop: Drop | undefined) => Effect.Effect<Greeted, GaveUp>) => {
  let driver: Schedule.ScheduleDriver<unknown, ConnectionFailed> | undefined;
  let flaps = 0;

  return (drop) =>
    Effect.gen(function* () {
      flaps = drop && drop.livedMs < healthyAfterMs ? flaps + 1 : 0;
      if (!driver || flaps <= toleratedFlaps) driver = yield* Schedule.driver(schedule);
      let last = drop?.error;
      let retryAfterMs = 0;
      for (let attempt = 1; ; attempt++) {
        onAttempt(attempt);
        if (last && Either.isLeft(yield* Effect.either(driver.next(last))))
          return yield* Effect.fail(gaveUp(last));
        if (retryAfterMs > 0) yield* Effect.sleep(retryAfterMs);
        const outcome = yield* Effect.either(signIn);
        if (Either.isRight(outcome)) return outcome.right;
        const error = outcome.left;
        if (error._tag === "ConnectionFailed") {
          [last, retryAfterMs] = [error, 0];
        } else if (error._tag === "AuthFailed" && error.retryable) {
          last = new ConnectionFailed({ reason: "unreachable", retryable: true, message: error.message });
          retryAfterMs = error.retryAfterMs ?? 0;
        } else {
          return yield* Effect.fail(refused(error));
        }
      }
    });
};
