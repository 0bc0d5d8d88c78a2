import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Name } from "../../domain/input.js";
import { exec } from "../exec.js";

/** The version of the Gateway that the SDK is tested on. */
export const testedVersion = "2026.9.6";

export const Command = Schema.Union(Name, Schema.NonEmptyArray(Name));

/** The app's own `openclaw` package, or else a program of that name on the `PATH`. */
const installed: Effect.Effect<ReadonlyArray<string>> = Effect.orElseSucceed(
  Effect.try(() => [process.execPath, createRequire(import.meta.url).resolve("openclaw/cli-entry")]),
  () => ["openclaw"],
);

const fromHere = (word: string): string => (word.includes("/") && existsSync(word) ? resolve(word) : word);

/** OpenClaw's launcher names the versions of Node that it needs, so only the way round is ours to add. */
const advice = (complaint: string): string =>
  /\bnvm install\b/.test(complaint)
    ? `Run the app on such a Node, or give only the Gateway one: command: ["/path/to/node", "node_modules/openclaw/openclaw.mjs"].`
    : `Install OpenClaw with \`npm install openclaw@${testedVersion}\`, which needs Node 24.16 or later, or name its program in the command option.`;

/** The command that starts OpenClaw, once it has shown that it runs here. */
export const findProgram = (
  given: typeof Command.Type | undefined,
  env: Readonly<Record<string, string | undefined>>,
): Effect.Effect<ReadonlyArray<string>, Error> =>
  Effect.gen(function* () {
    // The Gateway runs in a folder of its own, and the caller's paths start from this process's.
    const command = given === undefined ? yield* installed : [given].flat().map(fromHere);
    yield* Effect.mapError(
      exec([...command, "--version"], { env }),
      ({ message }) => new Error(`${message}\n${advice(message)}`),
    );
    return command;
  });
