import type { Usage } from "../domain/RunResult.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import { usageOf } from "../resources/rows.js";
/** What a run's model calls have used so far. Usage shows only when a call has finished. */
export class Meter {
  readonly #calls = new Map<unknown, HistoryRow>();
  readonly #listeners = new Set<(goesOn: boolean) => void>();

  get usage(): Usage | undefined {
    return usageOf(this.#calls.values());
  }

  add({ role, usage, stopReason, __openclaw }: HistoryRow): void {
    if (usage === undefined) return;
    this.#calls.set(__openclaw?.id, { role, usage });
    for (const listener of this.#listeners) listener(stopReason === "toolUse");
  }

  /** A turn is about to be sent. */
  announce(): void {
    for (const listener of this.#listeners) listener(true);
  }

  /** `goesOn` says that another model call will follow. */
  listen(listener: (goesOn: boolean) => void): void {
    this.#listeners.add(listener);
  }
}
