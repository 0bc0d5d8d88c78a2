// Effect's own `unwrap` functions add several channels that every chunk passes through. That is costly when each chunk
// is one event.
import * as Channel from "effect/Channel";
import type * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";

export const unwrap = <A, E, E2, R>(
  open: Effect.Effect<Stream.Stream<A, E>, E2, R>,
): Stream.Stream<A, E | E2, R> =>
  Stream.fromChannel(Channel.flatMap(Channel.fromEffect(open), (stream) => Stream.toChannel(stream)));

export const unwrapScopedWith = <A, E, E2, R>(
  open: (scope: Scope.Scope) => Effect.Effect<Stream.Stream<A, E>, E2, R>,
): Stream.Stream<A, E | E2, R> =>
  Stream.fromChannel(
    Channel.acquireUseRelease(Scope.make(), (scope) => Stream.toChannel(unwrap(open(scope))), Scope.close),
  );
