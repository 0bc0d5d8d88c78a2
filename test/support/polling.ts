import { Effect, Stream } from "effect";

/** Lists until there is something, and gives the first. It needs the live clock. */
export const firstListed = <A, E>(list: Effect.Effect<ReadonlyArray<A>, E>): Effect.Effect<A, E> =>
  Effect.flatMap(list, ([first]) =>
    first === undefined ? Effect.delay(firstListed(list), 20) : Effect.succeed(first),
  );

export const all = <A, E>(stream: Stream.Stream<A, E>) =>
  Effect.map(Stream.runCollect(stream), (chunk) => [...chunk]);

/** Reads a stream into an array, for as long as the test's scope. */
export const collect = <A, E>(stream: Stream.Stream<A, E>) =>
  Effect.gen(function* () {
    const seen: A[] = [];
    const fiber = yield* Effect.forkScoped(
      Stream.runForEach(stream, (item) => Effect.sync(() => seen.push(item))),
    );
    const until = (matches: (item: A) => boolean) => firstListed(Effect.sync(() => seen.filter(matches)));
    return { seen, fiber, until };
  });
