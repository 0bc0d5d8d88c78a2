import type { ExecFileOptions } from "node:child_process";
import * as Effect from "effect/Effect";

/** Loaded on first use, as most programs that import `/node` start no process. */
export const childProcess = Effect.promise(() => import("node:child_process"));

/** Runs a program to its end, without a shell, and gives its output. A failure's message is what it complained of. */
export const exec = (
  [program = "", ...args]: ReadonlyArray<string>,
  options: Pick<ExecFileOptions, "cwd" | "env">,
): Effect.Effect<Buffer, Error> =>
  Effect.flatMap(childProcess, ({ execFile }) =>
    Effect.async<Buffer, Error>((resume, signal) => {
      const settings = { ...options, signal, encoding: "buffer", maxBuffer: 2 ** 30 } as const;
      execFile(program, args, settings, (error, stdout, stderr) => {
        const complaint =
          error?.code === "ENOENT" ? `There is no program ${program}.` : stderr.toString().trim();
        resume(
          error
            ? Effect.fail(new Error(complaint || `${program} failed (${error.code}).`))
            : Effect.succeed(stdout),
        );
      }).stdin?.end();
    }),
  );

export const attempt = <A>(action: () => Promise<A>): Effect.Effect<A, Error> =>
  Effect.tryPromise({ try: action, catch: (error) => error as Error });
