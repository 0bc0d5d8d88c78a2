import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Usage } from "../../domain/RunResult.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { RunLimits } from "../start/params.js";
import type { Ledger } from "./Budget.js";

/** Time for the Gateway to end the run itself, so that its own records say `timeout` and not `cancelled`. */
const graceMs = 5_000;

/** Stops a run at its time limit. The Gateway's own clock stands still while an approval is pending. */
export const enforceTimeout = (run: ActiveRun, timeoutMs: number): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const started = Effect.unsafeMakeLatch(run.story.started !== undefined);
    run.story.listen(({ type }) => type === "run.started" && started.unsafeOpen());
    yield* Effect.forkScoped(
      Effect.gen(function* () {
        yield* started.await;
        yield* Effect.sleep(timeoutMs);
        if (run.story.approvals.size + run.story.questions.size === 0) yield* Effect.sleep(graceMs);
        run.stop.ask("timeout");
      }),
    );
  });

/** A call that only makes other calls, as `tool_call` and a cell of Code Mode do, counts as those calls. */
export const toolCallsOf = ({ story, meter }: ActiveRun): number => {
  const wrappers = new Set([...story.tools.values()].map(({ started }) => started.parentToolCallId));
  return [...story.tools.keys()].filter((id) => !wrappers.has(id)).length + meter.childToolCalls;
};

/** The first of its limits that a run has passed. */
export const passedLimit = (
  run: ActiveRun,
  limits: RunLimits,
  usage: Usage | undefined,
): keyof RunLimits | undefined => {
  const toolCalls = toolCallsOf(run);
  const used = { tokens: usage?.totalTokens ?? 0, costUsd: usage?.costUsd ?? 0, toolCalls };
  return (["tokens", "costUsd", "toolCalls"] as const).find(
    (name) => used[name] > (limits[name] ?? used[name]),
  );
};

export const isUnpriced = (limits: RunLimits | undefined, usage: Usage | undefined): boolean =>
  limits?.costUsd !== undefined && usage !== undefined && usage.costUsd === undefined;

/** Stops a run once it is seen to have passed a limit. */
export const enforceLimits = (run: ActiveRun, limits: RunLimits): void => {
  const check = (): void => {
    if (run.stop.cause || run.joined) return;
    const { usage } = run.meter;
    if (isUnpriced(limits, usage) || passedLimit(run, limits, usage)) run.stop.ask("limit");
  };
  run.story.listen(({ type }) => type === "tool.call.started" && check());
  run.meter.listen(check);
};

/** Charges a run's model calls to a budget, and stops the run if it would go on after that is spent. */
export const enforceBudget = (run: ActiveRun, ledger: Ledger): Effect.Effect<void, never, Scope.Scope> => {
  let goesOn = false;
  const check = (): void => {
    if (goesOn && ledger.exhausted && !run.stop.cause && !run.joined) run.stop.ask("budget");
  };
  return Effect.map(ledger.open(check), (charge) =>
    run.meter.listen((more) => {
      goesOn = more;
      if (!run.joined) charge(run.meter.chargeable);
      check();
    }),
  );
};
