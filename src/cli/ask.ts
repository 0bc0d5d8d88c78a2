import { createInterface } from "node:readline/promises";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";

/** Prints what would be done, and asks whether to. With `agreed` it only prints. */
export const ask = (heading: string, steps: ReadonlyArray<string>, agreed: boolean): Effect.Effect<boolean> =>
  Effect.gen(function* () {
    yield* Console.log(`${heading}\n${steps.map((step) => `  ${step}`).join("\n")}`);
    if (agreed || !process.stdin.isTTY) return agreed;
    const terminal = createInterface({ input: process.stdin, output: process.stdout });
    const answer = yield* Effect.promise(() =>
      terminal
        .question("Do this? [y/N] ")
        .catch(() => "")
        .finally(() => terminal.close()),
    );
    return /^y(es)?$/i.test(answer.trim());
  });

export const notAgreed = (): Error =>
  new Error(
    process.stdin.isTTY
      ? "Nothing was changed."
      : "Nothing was changed: there is no terminal to ask at. Pass --yes to agree to all of this.",
  );
