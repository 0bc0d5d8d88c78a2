import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import type * as Scope from "effect/Scope";
import type { Call, Ending } from "../../companion/protocol.js";
import { newSessionName } from "../../domain/ids.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import { callCompanion } from "../../resources/companion.js";

export interface Follower {
  /** This client bound the run, so the companion sends its calls unasked, and its loss is news. */
  readonly bound: boolean;
  /** Whether this client would take the run over from a worker that is gone. */
  readonly inherits: () => boolean;
  readonly call: (call: Call) => void;
  readonly ended: (ending: Ending) => void;
  readonly lost: () => void;
}

/** One long poll of the companion for all of a client's runs. */
export interface Link {
  readonly worker: string;
  readonly follow: (runId: string, follower: Follower) => Effect.Effect<void, never, Scope.Scope>;
  /** Asks anew, because what a follower `inherits` has changed. */
  readonly refresh: () => void;
}

export const makeLink = Effect.fnUntraced(function* (
  connection: ConnectionService,
): Effect.fn.Return<Link, never, Scope.Scope> {
  const worker = newSessionName();
  const followers = new Map<Follower, string>();
  const known = new Map<string, Call>();
  const restart = yield* FiberHandle.makeRuntime<never>();
  let polling = false;

  const of = (runId: string): Array<Follower> =>
    [...followers].flatMap(([follower, id]) => (id === runId ? [follower] : []));
  const idsWhere = (wanted: (follower: Follower) => boolean): Array<string> =>
    [...followers].flatMap(([follower, id]) => (wanted(follower) ? [id] : []));
  const lose = (follower: Follower): void => {
    followers.delete(follower);
    follower.lost();
  };

  const poll = Effect.suspend(() =>
    callCompanion(connection, "next", {
      worker,
      follows: idsWhere(({ bound }) => !bound),
      inherits: idsWhere((follower) => !follower.bound && follower.inherits()),
      bound: idsWhere(({ bound }) => bound),
      known: [...known.keys()],
    }),
  ).pipe(
    Effect.andThen(({ calls, ended, lost }) => {
      for (const ending of ended) {
        for (const follower of of(known.get(ending.id)?.runId ?? "")) follower.ended(ending);
        known.delete(ending.id);
      }
      for (const call of calls) {
        known.set(call.id, call);
        for (const follower of of(call.runId)) follower.call(call);
      }
      lost.flatMap(of).forEach(lose);
    }),
    // An outage loses nothing, as calls wait. Any other failure means that the plugin is gone.
    Effect.catchAll((error) =>
      error._tag === "ConnectionFailed"
        ? Effect.sleep("1 second")
        : Effect.sync(() => [...followers.keys()].forEach(lose)),
    ),
  );
  const refresh = (): void => {
    polling = true;
    const goesOn = (): boolean => {
      polling = followers.size > 0;
      return polling;
    };
    restart(Effect.repeat(poll, { while: goesOn }));
  };

  return {
    worker,
    refresh,
    follow: (runId, follower) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => {
            followers.set(follower, runId);
            for (const call of known.values())
              if (call.runId === runId && call.kind === "approval") follower.call(call);
            if (!polling || !follower.bound) refresh();
          }),
          () => Effect.sync(() => followers.delete(follower)),
        ),
      ),
  };
});
