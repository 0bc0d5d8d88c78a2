import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { InvalidInput } from "../../domain/errors.js";
import { decodeInput } from "../../domain/input.js";
import type { Usage } from "../../domain/RunResult.js";
/** Caps on many runs together. */
export interface BudgetLimits {
  readonly tokens?: number | undefined;
  readonly costUsd?: number | undefined;
}

/** What the runs under a budget have used. */
export interface Spending {
  readonly tokens: number;
  readonly costUsd: number;
}

/** The accounts behind a budget. */
export class Ledger {
  readonly #spent = { tokens: 0, costUsd: 0 };
  readonly #watchers = new Set<() => void>();
  #unpriced = false;

  constructor(
    private readonly limits: BudgetLimits,
    /** A budget within another spends from both. */
    private readonly outer: Ledger | undefined,
  ) {}

  get spent(): Spending {
    return { ...this.#spent };
  }

  get capsCost(): boolean {
    return this.limits.costUsd !== undefined || (this.outer?.capsCost ?? false);
  }

  /** The cap that has been reached, and how to say so. */
  get exhausted(): { readonly limit: keyof BudgetLimits; readonly message: string } | undefined {
    const limit = (["tokens", "costUsd"] as const).find(
      (name) => this.#spent[name] >= (this.limits[name] ?? Number.POSITIVE_INFINITY),
    );
    if (limit) return { limit, message: `The budget of ${this.limits[limit]} ${limit} is spent.` };
    if (this.#unpriced && this.limits.costUsd !== undefined)
      return {
        limit: "costUsd",
        message: "A model has no prices on this Gateway, so the budget's costUsd cannot be enforced.",
      };
    return this.outer?.exhausted;
  }

  /** Opens one run's account, which is told its whole usage each time. `watcher` hears of the budget running out. */
  open(watcher: () => void): Effect.Effect<(usage: Usage | undefined) => void, never, Scope.Scope> {
    return Effect.gen(this, function* () {
      const chargeOuter = this.outer && (yield* this.outer.open(watcher));
      this.#watchers.add(watcher);
      yield* Effect.addFinalizer(() => Effect.sync(() => this.#watchers.delete(watcher)));
      let charged: Spending = { tokens: 0, costUsd: 0 };
      return (usage) => {
        const used = { tokens: usage?.totalTokens ?? 0, costUsd: usage?.costUsd ?? 0 };
        this.#spent.tokens += used.tokens - charged.tokens;
        this.#spent.costUsd += used.costUsd - charged.costUsd;
        this.#unpriced ||= used.tokens > 0 && usage?.costUsd === undefined;
        charged = used;
        chargeOuter?.(usage);
        if (this.exhausted) for (const tell of this.#watchers) tell();
      };
    });
  }
}

/** A budget, as its layer provides it. */
export interface BudgetService {
  /** What the finished model calls have used. A run that was joined, and not started, counts nothing. */
  readonly spent: Effect.Effect<Spending>;
  /** @internal */
  readonly ledger: Ledger;
}

const cap = Schema.optional(Schema.NonNegative);
const decodeLimits = decodeInput(Schema.Struct({ tokens: cap, costUsd: cap }), "limits");

/**
 * Caps all the runs that are started under it, retries and repairs included.
 *
 * @example
 * import { Budget } from "@openclaw/sdk";
 * const fiveDollars = Budget.layer({ costUsd: 5 });
 */
export class Budget extends Context.Tag("@openclaw/sdk/Budget")<Budget, BudgetService>() {
  /** Once a cap is reached, runs that would go on are stopped and new ones fail, both with `LimitExceeded`. */
  static layer(limits: BudgetLimits = {}): Layer.Layer<Budget, InvalidInput> {
    return Layer.effect(
      Budget,
      Effect.zipWith(decodeLimits(limits), Effect.serviceOption(Budget), (caps, outer) => {
        const ledger = new Ledger(caps, Option.getOrUndefined(outer)?.ledger);
        return { spent: Effect.sync(() => ledger.spent), ledger };
      }),
    );
  }
}
