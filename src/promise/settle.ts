import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { Reader } from "../events/Reader.js";

/** Throws an effect's own error, where `runPromise` would wrap it. After an abort, it waits for the finalizers. */
export const settle = async <A>(effect: Effect.Effect<A, unknown>, signal?: AbortSignal): Promise<A> => {
  // Without this check, a call whose signal has already aborted would still start.
  signal?.throwIfAborted();
  const exit = await Effect.runPromiseExit(effect, signal && { signal });
  if (Exit.isSuccess(exit)) return exit.value;
  throw signal?.aborted ? signal.reason : Cause.squash(exit.cause);
};

export const close = (scope: Scope.CloseableScope): Promise<void> => settle(Scope.close(scope, Exit.void));

export async function* iterate<A>(
  stream: Stream.Stream<A, unknown>,
  signal?: AbortSignal,
): AsyncGenerator<A> {
  const scope = Effect.runSync(Scope.make());
  try {
    const pull = await settle(Scope.extend(Stream.toPull(stream), scope), signal);
    const next = Effect.catchAll(
      pull,
      Option.match({ onNone: () => Effect.succeed(undefined), onSome: Effect.fail }),
    );
    for (let chunk = await settle(next, signal); chunk; chunk = await settle(next, signal)) yield* chunk;
  } finally {
    await close(scope);
  }
}

/** The next events of a reader, or nothing at its end. Reading the journal needs no fiber. */
export async function nextEvents(
  reader: Reader<unknown>,
  signal?: AbortSignal,
): Promise<Array<OpenClawEvent> | undefined> {
  while (true) {
    signal?.throwIfAborted();
    const next = reader.take();
    if (Array.isArray(next)) return next;
    if (next?.error) throw next.error;
    if (next) return undefined;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        reader.log.cancelNotice(wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      reader.log.notify(wake);
      signal?.addEventListener("abort", wake);
    });
  }
}
