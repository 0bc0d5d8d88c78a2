import type { Usage } from "../../domain/RunResult.js";
import type { AgentEventData, HistoryRow } from "../../protocol/generated/types.js";
import { usageOf } from "../../resources/rows.js";

export const sumUsage = (parts: ReadonlyArray<Usage | undefined>): Usage | undefined => {
  const total: Record<string, number> = {};
  for (const [name, count = 0] of parts.flatMap((usage) => Object.entries<number | undefined>({ ...usage })))
    total[name] = (total[name] ?? 0) + count;
  return Object.keys(total).length > 0 ? total : undefined;
};

export interface ChildSpending {
  readonly usage: Usage | undefined;
  readonly toolCalls: number;
}

/** What a run's model calls have used so far. Usage shows only when a call has finished. */
export class Meter {
  readonly #calls = new Map<unknown, HistoryRow>();
  /** The calls that frames have reported and no row has yet. */
  #reported: Array<HistoryRow> = [];
  #outputSoFar = 0;
  readonly #listeners = new Set<(goesOn: boolean) => void>();

  readonly #children = new Map<string, ChildSpending>();
  /** The children that the app's tools started. Unlike sub-agents, they are charged to a budget by themselves. */
  readonly #startedByTools = new Set<string>();

  /** What a budget is charged for this run. */
  get chargeable(): Usage | undefined {
    return this.withChildren(usageOf(this.#calls.values()), this.#startedByTools);
  }

  /** Whether the usage includes runs of which the Gateway does not know that they belong to this one. */
  get countsToolRuns(): boolean {
    return this.#startedByTools.size > 0;
  }

  get usage(): Usage | undefined {
    return this.withChildren(usageOf(this.#calls.values()));
  }

  get childToolCalls(): number {
    return [...this.#children.values()].reduce((sum, { toolCalls }) => sum + toolCalls, 0);
  }

  /** Adds what the run's own rows lack: its sub-agents' usage, and that of a Codex turn which has not finished. */
  withChildren(own: Usage | undefined, except?: ReadonlySet<string>): Usage | undefined {
    const children = [...this.#children].filter(([runId]) => !except?.has(runId));
    const others = [usageOf(this.#reported), ...children.map(([, { usage }]) => usage)];
    return others.some(Boolean) ? sumUsage([own, ...others]) : own;
  }

  /**
   * Takes in what a sub-agent has used. Its parent always makes another model call afterwards, so listeners hear that
   * the run goes on.
   */
  setChild(runId: string, spending: Partial<ChildSpending>): void {
    this.#children.set(runId, { usage: undefined, toolCalls: 0, ...this.#children.get(runId), ...spending });
    this.announce();
  }

  markStartedByTool(runId: string): void {
    this.#startedByTools.add(runId);
  }

  add({ role, usage, stopReason, __openclaw }: HistoryRow): void {
    if (usage === undefined) return;
    if (usage.totalTokens && !this.#calls.has(__openclaw?.id)) this.#reported = [];
    this.#calls.set(__openclaw?.id, { role, usage });
    for (const listener of this.#listeners) listener(stopReason === "toolUse");
  }

  /** Codex stores a turn's usage only at its end. Its frames give the output so far, and then each call's input. */
  addReported({ inputTokens, cachedInputTokens, outputTokens }: AgentEventData): void {
    this.#outputSoFar = outputTokens ?? this.#outputSoFar;
    if (typeof inputTokens !== "number") return;
    const cacheRead = cachedInputTokens ?? 0;
    const output = Math.max(0, this.#outputSoFar - (usageOf(this.#reported)?.outputTokens ?? 0));
    this.#reported.push({ role: "assistant", usage: { input: inputTokens - cacheRead, cacheRead, output } });
    this.announce();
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
