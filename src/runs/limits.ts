import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Usage } from "../domain/RunResult.js";
import { usageOf } from "../events/rows.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { RunLimits } from "./params.js";

/** Time for the Gateway to end the run itself, so that its own records say `timeout` and not `cancelled`. */
const graceMs = 5_000;

/** Stops a run at its time limit. The Gateway's own clock stands still while an approval is pending. */
export const enforceTimeout = (run: ActiveRun, timeoutMs: number): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const started = Effect.unsafeMakeLatch(run.story.started !== undefined);
    run.observers.add({ event: ({ type }) => type === "run.started" && started.unsafeOpen() });
    yield* Effect.forkScoped(
      Effect.gen(function* () {
        yield* started.await;
        yield* Effect.sleep(timeoutMs);
        if (run.story.approvals.size + run.story.questions.size === 0) yield* Effect.sleep(graceMs);
        run.stop("timeout");
      }),
    );
  });

/** The first of its limits that a run has passed. */
export const passedLimit = (
  run: ActiveRun,
  limits: RunLimits,
  usage: Usage | undefined,
): keyof RunLimits | undefined => {
  const toolCalls = [...run.story.tools.values()].filter(({ started }) => !started.parentToolCallId).length;
  const used = { tokens: usage?.totalTokens ?? 0, costUsd: usage?.costUsd ?? 0, toolCalls };
  return (["tokens", "costUsd", "toolCalls"] as const).find(
    (name) => used[name] > (limits[name] ?? used[name]),
  );
};

export const isUnpriced = (limits: RunLimits | undefined, usage: Usage | undefined): boolean =>
  limits?.costUsd !== undefined && usage !== undefined && usage.costUsd === undefined;

/** Stops a run once it is seen to have passed a limit. Usage shows only when a model call has finished. */
export const enforceLimits = (run: ActiveRun, limits: RunLimits): void => {
  const calls = new Map<unknown, HistoryRow>();
  const check = (): void => {
    if (run.stopCause || run.joined) return;
    const usage = usageOf(calls.values());
    const passed = isUnpriced(limits, usage) ? "costUsd" : passedLimit(run, limits, usage);
    if (passed) run.stop(passed);
  };
  run.observers.add({
    event: ({ type }) => type === "tool.call.started" && check(),
    row: ({ role, usage, __openclaw }) => {
      if (usage === undefined) return;
      calls.set(__openclaw?.id, { role, usage });
      check();
    },
  });
};
