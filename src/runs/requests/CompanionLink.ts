import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberHandle from "effect/FiberHandle";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { Call, CallEnding, Offer } from "../../companion/protocol.js";
import { newSessionName } from "../../domain/ids.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import { callCompanion } from "../../resources/companion.js";

/** A run that listens for the calls that the companion holds for it. */
export interface Follower {
  readonly offer: () => Offer;
  readonly call: (call: Call) => void;
  readonly ended: (ending: CallEnding) => void;
  readonly lost: () => void;
}

/** One long poll of the companion for all of a client's runs. The companion decides who hears of which call. */
export interface CompanionLink {
  readonly worker: string;
  /** The calls that this client has been told of. One that is deleted here is offered to it again. */
  readonly known: Map<string, Call>;
  readonly follow: (follower: Follower) => Effect.Effect<void, never, Scope.Scope>;
  /** Polls again at once, because an offer has changed. */
  readonly refresh: () => void;
  /** Sends something that must still arrive if an outage makes this client lose its run. */
  readonly fork: (send: Effect.Effect<unknown>) => Fiber.RuntimeFiber<unknown>;
}

export const makeLink = Effect.fnUntraced(function* (
  connection: ConnectionService,
): Effect.fn.Return<CompanionLink, never, Scope.Scope> {
  const worker = newSessionName();
  const followers = new Set<Follower>();
  const known = new Map<string, Call>();
  const fork = yield* FiberSet.makeRuntime<never>();
  const restart = yield* FiberHandle.makeRuntime<never>();
  let polling = false;
  const of = (runId: string | undefined): Array<Follower> =>
    [...followers].filter(({ offer }) => offer().runId === runId);

  const poll = Effect.gen(function* () {
    // A run can have two followers in this client. The companion goes by the last offer for a run, so the one with
    // tools is sent last.
    const offers = [...followers]
      .map(({ offer }) => offer())
      .sort((a, b) => (a.toolRank ?? -1) - (b.toolRank ?? -1));
    const news = yield* callCompanion(connection, "next", { worker, offers, known: [...known.keys()] });
    for (const ending of news.ended) {
      for (const follower of of(known.get(ending.id)?.runId)) follower.ended(ending);
      known.delete(ending.id);
    }
    for (const call of news.calls)
      for (const follower of of(call.runId)) {
        known.set(call.id, call);
        follower.call(call);
      }
    for (const follower of news.lost.flatMap(of)) follower.lost();
  }).pipe(
    // Held calls wait in the companion, so an outage loses nothing. Any other failure means that the plugin is gone.
    Effect.catchAll((error) => {
      if (error._tag !== "ConnectionFailed") for (const follower of followers) follower.lost();
      return Effect.sleep("1 second");
    }),
  );
  const isWanted = (): boolean => {
    polling = followers.size > 0;
    return polling;
  };
  const refresh = (): void => void (isWanted() && restart(Effect.repeat(poll, { while: isWanted })));

  const follow: CompanionLink["follow"] = (follower) =>
    Effect.suspend(() => {
      const { runId } = follower.offer();
      followers.add(follower);
      for (const call of known.values())
        if (call.runId === runId && call.kind === "approval") follower.call(call);
      if (!polling) refresh();
      return Effect.addFinalizer(() => Effect.sync(() => followers.delete(follower)));
    }).pipe(Effect.uninterruptible);
  return { worker, known, follow, refresh, fork };
});
