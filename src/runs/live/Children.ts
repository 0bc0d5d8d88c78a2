import * as Effect from "effect/Effect";
import type { RunRef, RunResult } from "../../domain/RunResult.js";
import type { Spending } from "../limits/Meter.js";

/** Follows a sub-agent's run to its result, and reports what it has spent on the way. */
export type FollowChild = (
  ref: RunRef,
  onSpending: (spending: Spending) => void,
) => Effect.Effect<RunResult, unknown>;

/** What a run's sub-agents came to. Each is a run of its own, with its own events. */
export class Children {
  readonly #results = new Map<string, RunResult>();
  /** By the child's run id. */
  readonly results: ReadonlyMap<string, RunResult> = this.#results;

  constructor(private readonly followChild: FollowChild) {}

  follow(ref: RunRef, onSpending: (spending: Partial<Spending>) => void): Effect.Effect<RunResult, unknown> {
    return Effect.tap(this.followChild(ref, onSpending), (result) => {
      this.#results.set(ref.runId, result);
      onSpending({ usage: result.usage });
    });
  }
}
