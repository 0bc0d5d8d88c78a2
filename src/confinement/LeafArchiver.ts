import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { GatewayError } from "../domain/errors.js";
import { isLeafKey } from "../domain/ids.js";
import type { Params } from "../protocol/methods.js";
import { isParked, setArchived } from "../resources/archive.js";
import { isBusy, readState } from "../resources/history.js";
import { hasOpenTask } from "../resources/tasks.js";
import type { GatewayKnowledge } from "./capabilities.js";

const idleMs = 60_000;
/** A leaf that has been idle this long was left by a process that died. */
const strayMs = 3_600_000;
/** Archiving removes a leaf's worktree, so that waits until the Gateway would remove an idle one anyway. */
const idleWorktreeMs = 7 * 86_400_000;
const sweepEveryMs = 86_400_000;
const archivingColor = "cyan";

const unitMs: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
const toMillis = (days: string | number): number =>
  [...`${days}`.toLowerCase().matchAll(/([\d.]+)\s*(ms|[smhd])?/g)].reduce(
    (sum, [, count, unit = "d"]) => sum + Number(count) * (unitMs[unit] as number),
    0,
  );

/**
 * Archives idle leaves, because the Gateway deletes those that are not archived.
 *
 * Archiving cancels a session's run, and the Gateway cannot archive "only if idle". So a client that is about to send
 * marks the leaf as unread, and one that is about to archive gives it a color. The reply to each patch shows the
 * other's mark, so at least one of the two sees the other and gives way.
 */
export interface LeafArchiver {
  /** Archives a leaf soon, or when the client closes. */
  readonly later: (sessionKey: string) => Effect.Effect<void>;
  /** Keeps any client from archiving a leaf until `later` is called. Gives true if it had to be restored. */
  readonly wake: (sessionKey: string) => Effect.Effect<boolean, GatewayError>;
}

export const makeLeafArchiver = Effect.fnUntraced(function* ({
  connection,
  capabilities,
}: GatewayKnowledge): Effect.fn.Return<LeafArchiver, never, Scope.Scope> {
  const scope = connection.hasScope("agent.run") ? "agent.run" : "session.write";
  const due = new Set<string>();
  /** When this client marked each leaf as unread, by the Gateway's clock. */
  const ownMarks = new Map<string, unknown>();
  const patch = (params: Params<"sessions.patch">) =>
    Effect.map(connection.call("sessions.patch", params, { scope }), ({ entry = {} }) => entry);

  /** Gives false if the leaf is still at work. */
  const archive = Effect.fnUntraced(function* (
    key: string,
    isStray: boolean = false,
  ): Effect.fn.Return<boolean, GatewayError> {
    if (yield* hasOpenTask(connection, key, scope)) return false;
    const state = yield* readState(connection, key, scope);
    if (state.sessionId === undefined || state.info.archived) return true;
    if (state.info.worktree && !isStray) return true;
    if (isBusy(state)) return false;
    const leaf = { key, expectedSessionId: state.sessionId };
    const { markedUnreadAt: mark, updatedAt } = yield* patch({ ...leaf, color: archivingColor });
    // The client that marked it last archives it, after its own run.
    const isWanted =
      typeof mark === "number" && mark !== ownMarks.get(key) && Number(updatedAt) - mark < strayMs;
    yield* patch({ ...leaf, color: null, ...(!isWanted && { archived: true, unread: false }) });
    return true;
  });
  const archiveAll = (keys: Iterable<string>, areStrays = false): Effect.Effect<void> =>
    Effect.forEach(keys, (key) => Effect.ignore(archive(key, areStrays)), { concurrency: 16, discard: true });

  const archiveStrays = Effect.gen(function* () {
    const { sessions } = yield* connection.call(
      "sessions.list",
      { search: ":subagent:", limit: 500 },
      { scope },
    );
    const now = yield* Clock.currentTimeMillis;
    const strays = sessions.filter(
      ({ key, worktree, updatedAt }) =>
        isLeafKey(key) && now - (updatedAt ?? 0) > (worktree ? idleWorktreeMs : strayMs),
    );
    yield* archiveAll(
      strays.map(({ key }) => key),
      true,
    );
  });

  yield* Effect.addFinalizer(() =>
    due.size > 0 && connection.status().state === "connected"
      ? Effect.ignore(Effect.interruptible(Effect.timeout(archiveAll(due), "10 seconds")))
      : Effect.void,
  );
  const timers = yield* FiberMap.make<string>();
  const start = yield* FiberMap.runtime(timers)<never>();
  let swept = false;

  const whenIdle = Effect.fnUntraced(function* (key: string): Effect.fn.Return<void, GatewayError> {
    const { pruneAfter = 30 } = (yield* capabilities(scope)).config.session?.maintenance ?? {};
    const pauseMs = Math.min(idleMs, toMillis(pruneAfter) / 4);
    yield* Effect.repeat(Effect.delay(archive(key), pauseMs), { until: (done) => done });
    due.delete(key);
    ownMarks.delete(key);
  });

  return {
    later: (key) =>
      Effect.sync(() => {
        if (!isLeafKey(key)) return;
        due.add(key);
        start(key, Effect.ignore(whenIdle(key)));
        if (!swept) start("", Effect.repeat(Effect.ignore(archiveStrays), Schedule.spaced(sweepEveryMs)));
        swept = true;
      }),
    wake: Effect.fnUntraced(function* (key) {
      if (!isLeafKey(key)) return false;
      yield* FiberMap.remove(timers, key);
      due.delete(key);
      let entry = yield* patch({ key, unread: true });
      // The wait is limited, because the color stays for good if the client that set it died before it archived the
      // leaf.
      for (let waits = 0; entry.color === archivingColor && waits < 40; waits++)
        entry = yield* Effect.delay(patch({ key, unread: true }), "250 millis");
      ownMarks.set(key, entry.markedUnreadAt);
      if (!isParked(key, { ...entry, archived: typeof entry.archivedAt === "number" })) return false;
      yield* setArchived(connection, { key, sessionId: entry.sessionId ?? undefined }, false, { scope });
      return true;
    }),
  };
});
