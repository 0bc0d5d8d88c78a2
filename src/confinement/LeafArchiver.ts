import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import type * as Scope from "effect/Scope";
import type { GatewayError } from "../domain/errors.js";
import { isLeafKey } from "../domain/ids.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { isParked, setArchived } from "../resources/archive.js";
import { isBusy, readState } from "../resources/history.js";
import { hasOpenTask } from "../resources/tasks.js";
import type { watchCapabilities } from "./capabilities.js";

/** Archiving stops a session's work, so it waits until a follow-up from another process is unlikely. */
const idleMs = 60_000;
const strayMs = 3_600_000;

/** The Gateway deletes idle leaves, but keeps archived ones. This archives them once nothing is lost by it. */
export interface LeafArchiver {
  /** Parks a leaf soon, or when the client closes. */
  readonly later: (sessionKey: string) => Effect.Effect<void>;
  /** Keeps it from being parked, and brings it back if it is. Gives whether it was. */
  readonly wake: (sessionKey: string) => Effect.Effect<boolean, GatewayError>;
}

export const makeLeafArchiver = Effect.fnUntraced(function* (
  connection: ConnectionService,
  capabilities: Effect.Effect.Success<ReturnType<typeof watchCapabilities>>,
): Effect.fn.Return<LeafArchiver, never, Scope.Scope> {
  const scope = connection.hasScope("agent.run") ? "agent.run" : "session.write";
  const due = new Set<string>();

  /** Gives false if the leaf is still at work. */
  const park = Effect.fnUntraced(function* (key: string): Effect.fn.Return<boolean, GatewayError> {
    if (yield* hasOpenTask(connection, key, scope)) return false;
    const state = yield* readState(connection, key, scope);
    if (state.sessionId === undefined || state.info.archived || state.info.worktree) return true;
    if (isBusy(state)) return false;
    yield* connection.call(
      "sessions.patch",
      { key, expectedSessionId: state.sessionId, archived: true },
      { scope },
    );
    return true;
  });
  const parkAll = (keys: Iterable<string>): Effect.Effect<void> =>
    Effect.forEach(keys, (key) => Effect.ignore(park(key)), { concurrency: 16, discard: true });

  /** Those that a process left behind when it died. */
  const parkStrays = Effect.gen(function* () {
    const { sessions } = yield* connection.call(
      "sessions.list",
      { search: ":subagent:", limit: 500 },
      { scope },
    );
    const before = (yield* Clock.currentTimeMillis) - strayMs;
    yield* parkAll(
      sessions
        .filter(({ key, updatedAt, worktree }) => isLeafKey(key) && !worktree && (updatedAt ?? 0) < before)
        .map(({ key }) => key),
    );
  });

  yield* Effect.addFinalizer(() =>
    due.size > 0 && connection.status().state === "connected"
      ? Effect.ignore(Effect.interruptible(Effect.timeout(parkAll(due), "10 seconds")))
      : Effect.void,
  );
  const timers = yield* FiberMap.make<string>();
  const start = yield* FiberMap.runtime(timers)<never>();
  let swept = false;

  const whenIdle = Effect.fnUntraced(function* (key: string): Effect.fn.Return<void, GatewayError> {
    const pauseMs = Math.min(idleMs, (yield* capabilities(scope)).pruneAfterMs / 4);
    yield* Effect.repeat(Effect.delay(park(key), pauseMs), { until: (done) => done });
    due.delete(key);
  });

  return {
    later: (key) =>
      Effect.sync(() => {
        if (!isLeafKey(key)) return;
        due.add(key);
        start(key, Effect.ignore(whenIdle(key)));
        if (!swept) start("", Effect.ignore(parkStrays));
        swept = true;
      }),
    wake: Effect.fnUntraced(function* (key) {
      if (!isLeafKey(key)) return false;
      yield* FiberMap.remove(timers, key);
      const { info, sessionId } = yield* readState(connection, key, scope);
      if (!isParked(key, info)) return false;
      yield* setArchived(connection, { key, sessionId }, false, { scope });
      return true;
    }),
  };
});
