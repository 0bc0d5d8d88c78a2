// A client waits patiently for a Gateway that is away, which suits a job. A person at a page must hear of it at once.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { ConnectionFailed } from "../domain/errors.js";
import { OpenClaw } from "../OpenClaw.js";

const away = (reason: "unreachable" | "timeout"): ConnectionFailed =>
  new ConnectionFailed({
    reason,
    retryable: true,
    message: "The Gateway cannot be reached. Check that it is running; the client keeps trying to connect.",
  });

/** Fails once the connection has been down for three seconds. */
export const whileReachable = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ConnectionFailed, R | OpenClaw> =>
  Effect.flatMap(OpenClaw, ({ gateway }) =>
    Effect.raceFirst(
      Effect.disconnect(work),
      gateway.status.pipe(
        Stream.map(({ state }) => state !== "connected"),
        Stream.changes,
        Stream.debounce("3 seconds"),
        Stream.filter((isDown) => isDown),
        Stream.runHead,
        Effect.flatMap((down) => (Option.isSome(down) ? away("unreachable") : Effect.never)),
      ),
    ),
  );

/** For a call that is always quick. A Gateway that hangs can leave its connection open. */
export const promptly = <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A, E | ConnectionFailed> =>
  Effect.timeoutFail(call, { duration: "15 seconds", onTimeout: () => away("timeout") });
