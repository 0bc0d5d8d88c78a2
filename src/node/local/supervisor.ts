import { once } from "node:events";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { attempt, childProcess } from "../exec.js";

/**
 * Runs the Gateway until its input closes, which also happens when this process is killed. The Gateway is then
 * asked to stop, because only that ends the commands that it started, and is killed if it takes too long. Its home
 * is removed then, and kept for the next start if the Gateway ended by itself. While it stops, the lock on its state
 * is renewed, since the process that held it may be gone.
 */
const script = `
home=$1; lock=$2; shift 2
exec 3<&0
"$@" </dev/null 3<&- &
gateway=$!
(
  read -r _ <&3; : >"$home/stopping"; kill -TERM "$gateway"
  left=15
  while [ $((left -= 1)) -ge 0 ]; do echo stopping >>"$lock"; sleep 1; done
  kill -KILL "$gateway"
) &
wait "$gateway"
[ -e "$home/stopping" ] && rm -rf "$home"
kill -KILL 0`;

export interface Launch {
  readonly command: ReadonlyArray<string>;
  readonly home: string;
  readonly lock: string | undefined;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The descriptor of the file that takes the Gateway's output. */
  readonly output: number;
}

/** Starts the Gateway for as long as the scope, and gives an effect that waits for its end. */
export const supervise = ({
  command,
  home,
  lock = "/dev/null",
  env,
  output,
}: Launch): Effect.Effect<Effect.Effect<void>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { spawn } = yield* childProcess;
    const { exited } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const args = ["-c", script, "openclaw-supervisor", home, lock, ...command, "gateway"];
        const child = spawn("/bin/sh", args, {
          cwd: home,
          env,
          stdio: ["pipe", output, output],
          detached: true,
        });
        const ended = once(child, "exit");
        return { child, exited: Effect.ignore(attempt(() => ended)) };
      }),
      ({ child, exited }) =>
        Effect.andThen(
          Effect.sync(() => child.stdin?.destroy()),
          exited,
        ),
    );
    return exited;
  });
