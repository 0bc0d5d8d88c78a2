import { NodeRuntime } from "@effect/platform-node";
import { Cause, Console, Effect, Exit } from "effect";

const INTERRUPTED = 130;

/** Runs a program until it ends or Ctrl-C interrupts it. A failure prints one line, and exits with 1. */
export function main(program: Effect.Effect<unknown, { readonly _tag: string; readonly message: string }>) {
  // npm passes Ctrl-C on a second time, which would end the process before its run has stopped.
  process.on("SIGINT", () => {});
  NodeRuntime.runMain(
    program.pipe(
      Effect.tapError((error) => Console.error(`${error._tag}: ${error.message}`)),
      Effect.tapDefect((defect) => Console.error(Cause.pretty(defect))),
    ),
    {
      disableErrorReporting: true,
      teardown: (exit, onExit) =>
        onExit(Exit.isSuccess(exit) ? 0 : Exit.isInterrupted(exit) ? INTERRUPTED : 1),
    },
  );
}
