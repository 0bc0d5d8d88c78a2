import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type { Run } from "./state/Run.js";

/** Splits a text into at most `count` pieces, never inside a character. */
export function split(text: string, count: number): Array<string> {
  const letters = [...text];
  const size = Math.max(1, Math.ceil(letters.length / count));
  return Array.from({ length: Math.ceil(letters.length / size) }, (_, index) =>
    letters.slice(index * size, (index + 1) * size).join(""),
  );
}

/** The model writes `pieces`, with a pause after each if there is a `delay`. */
export const speak = (
  { reply }: Run,
  pieces: ReadonlyArray<string>,
  tokens: number,
  delay: Duration.DurationInput | undefined,
): Effect.Effect<void> =>
  Effect.gen(function* () {
    reply.count(tokens);
    if (delay === undefined) return reply.hold(pieces);
    reply.flush();
    for (const piece of pieces) {
      reply.stream(piece);
      yield* Effect.sleep(delay);
    }
  });
