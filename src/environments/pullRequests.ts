import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { unsupportedCode } from "../gateway/unsupported.js";
import { checkEvent, type EventPayload } from "../protocol/events.js";

const changed = "controlUi.sessionPullRequests.changed";
type PullRequests = EventPayload<typeof changed>["sessions"][string]["pullRequests"];

/** A subscription replaces the connection's last one, so each names every session that is waiting. */
const waiting = new WeakMap<ConnectionService, Set<string>>();

/** The pull requests of a session's branch. The Gateway tells them only to a subscriber. */
export const readPullRequests = (
  connection: ConnectionService,
  sessionKey: string,
): Effect.Effect<PullRequests, GatewayError | Error> =>
  Effect.gen(function* () {
    const keys = waiting.get(connection) ?? new Set<string>();
    waiting.set(connection, keys.add(sessionKey));
    const subscribe = Effect.suspend(() =>
      connection.call(
        "controlUi.sessionPullRequests.subscribe",
        { sessionKeys: [...keys] },
        { scope: "agent.run" },
      ),
    );
    const answer = yield* Deferred.make<PullRequests>();
    const stop = connection.listen({
      event: (name, payload) => {
        if (name !== changed || checkEvent(name, payload)) return;
        const found = (payload as EventPayload<typeof changed>).sessions[sessionKey];
        if (found) Deferred.unsafeDone(answer, Effect.succeed(found.pullRequests));
      },
    });
    const leave = Effect.suspend(() => {
      stop();
      keys.delete(sessionKey);
      return Effect.ignore(subscribe);
    });
    return yield* Effect.andThen(subscribe, Deferred.await(answer)).pipe(
      Effect.timeoutFail({
        duration: "20 seconds",
        onTimeout: () => new Error("The Gateway did not answer."),
      }),
      Effect.ensuring(leave),
      Effect.catchIf(
        (error) => "code" in error && error.code === unsupportedCode,
        () => Effect.succeed([]),
      ),
    );
  });
