import { isRetryable } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { Plan } from "./start/params.js";
// The one place that says whether a call that starts a run may be made again.

/** Whether running the plan anew would repeat nothing: no act, and no prompt in a conversation that is kept. */
export const isRepeatable = (
  plan: Plan,
  { sideEffects }: Pick<RunResult, "sideEffects">,
  promptStored: boolean,
): boolean => sideEffects === "none" && !(promptStored && plan.sessionKey !== undefined);

/** Whether a run's bad ending is worth another call. `passing` says that its cause may be gone by then. */
export const isWorthRetrying = (
  run: ActiveRun,
  plan: Plan | undefined,
  { status, sideEffects }: Pick<RunResult, "status" | "sideEffects">,
  { passing, promptStored }: { readonly passing: boolean; readonly promptStored: boolean },
): boolean => {
  if (plan === undefined || !isRepeatable(plan, { sideEffects }, promptStored)) return false;
  // An attempt that was joined and then cancelled was most likely left by a process on its way down.
  if (plan.ifFailed === "retry") return passing || (status === "cancelled" && run.joined && !run.stop.cause);
  // A key that has been sent would only join the same failure.
  return passing && (plan.idempotencyKey === undefined || !run.turns.everSent);
};

/** For any error that reaches a run's caller once the run exists. Only its result can say that it did nothing. */
export const unlessItMayHaveActed = <E extends object>(error: E): E =>
  isRetryable(error) && !("result" in error)
    ? new (error.constructor as new (fields: object) => E)({
        ...error,
        message: Reflect.get(error, "message"),
        retryable: false,
      })
    : error;
