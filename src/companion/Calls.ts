import type { Binding } from "./Bindings.js";
import type { Host } from "./Host.js";
import {
  approvalMs,
  type Call,
  type CallEnding,
  type Methods,
  type ToolAnswer,
  toolMs,
  wording,
} from "./protocol.js";
import type { Worker, Workers } from "./Workers.js";

const mostOpenCalls = 10_000;
const mostEndings = 2_000;
const mostKeptArgChars = 10_000;
/** How long only the workers of the highest rank are offered a tool's call. */
const headStartMs = 2_000;

export type CallOutcome = Omit<CallEnding, "id"> & ToolAnswer;

export interface Held {
  readonly binding: Binding;
  readonly call: Call;
  readonly since: number;
  /** Who is running the tool. The call stays theirs for as long as they follow its run. */
  lease?: { readonly worker: string; readonly attempt: string; readonly mayHaveRun: boolean };
  readonly settle: (outcome: CallOutcome) => void;
}

export type NewCall = Omit<Call, "id" | "runId" | "sessionKey" | "expiresAt">;

const restarting: CallOutcome = { status: "cancelled", reason: wording.restarting };

/** The calls that wait for an app, who may serve each, and how the latest ones ended. */
export class Calls {
  readonly #open = new Map<string, Held>();
  readonly #ended = new Map<
    string,
    { readonly device: string; readonly call: Call; readonly ending: CallEnding }
  >();
  readonly #host: Host;
  readonly #workers: Workers;
  readonly #changed: () => void;
  #draining = false;

  constructor(host: Host, workers: Workers, changed: () => void) {
    this.#host = host;
    this.#workers = workers;
    this.#changed = changed;
  }

  /** An app that is away for a moment misses nothing: the call waits until it expires. */
  hold(binding: Binding, given: NewCall, signal: AbortSignal | undefined): Promise<CallOutcome> {
    if (this.#draining) return Promise.resolve(restarting);
    // No app will come back for a run that has ended.
    const isForsaken = binding.released && this.#workers.following(binding).length === 0;
    if (signal?.aborted || isForsaken) return Promise.resolve({ status: "cancelled" });
    if (this.#open.size >= mostOpenCalls)
      return Promise.resolve({ status: "denied", reason: "Too many calls are waiting." });
    return new Promise((resolve) => {
      const { runId, sessionKey, device } = binding;
      const id = `held-${this.#host.newId()}`;
      const since = this.#host.now();
      const lastsMs = given.kind === "tool" ? toolMs : approvalMs;
      const call = { ...given, id, runId, sessionKey, expiresAt: since + lastsMs };
      const cancel = (): void => settle({ status: "cancelled" });
      const timers = [this.#host.after(lastsMs, () => settle({ status: "expired" }))];
      if (given.kind === "tool") timers.push(this.#host.after(headStartMs + 1, this.#changed));
      const settle = (outcome: CallOutcome): void => {
        if (!this.#open.delete(id)) return;
        for (const stop of timers) stop();
        signal?.removeEventListener("abort", cancel);
        const ending = { id, status: outcome.status, reason: outcome.reason };
        // An approval can be read after its end, but large arguments are not worth keeping for that.
        const keepsArgs = call.kind === "approval" && JSON.stringify(call.args).length <= mostKeptArgChars;
        this.#ended.set(id, { device, call: keepsArgs ? call : { ...call, args: {} }, ending });
        if (this.#ended.size > mostEndings) this.#ended.delete(this.#ended.keys().next().value as string);
        // The Gateway's events could overtake a poll, and a client would then show a denied call as one that failed.
        if (outcome.status === "denied")
          void this.#workers.untilForgotten({ device, runId, id }).then(() => resolve(outcome));
        else resolve(outcome);
        this.#changed();
      };
      signal?.addEventListener("abort", cancel);
      this.#open.set(id, { binding, call, since, settle });
      this.#changed();
    });
  }

  find(device: string, id: string, kind: Call["kind"]): Held | undefined {
    const held = this.#open.get(id);
    return held?.binding.device === device && held.call.kind === kind ? held : undefined;
  }

  /** A call that is not remembered counts as cancelled. */
  endingOf(device: string, id: string): CallEnding {
    const ended = this.#ended.get(id);
    return ended?.device === device ? ended.ending : { id, status: "cancelled" };
  }

  /** A device's open approvals, or the one with this id, open or not. */
  approvals(device: string, id: string | undefined): ReturnType<Methods["approvals"]>["approvals"] {
    const open = [...this.#open.values()].map(({ binding, call }) => ({
      device: binding.device,
      call,
      ending: undefined,
    }));
    const found =
      id === undefined ? open : [...open, ...this.#ended.values()].filter(({ call }) => call.id === id);
    return found
      .filter((one) => one.device === device && one.call.kind === "approval")
      .map(({ call, ending }) => ({ call, ending }));
  }

  /** The runs that wait for an approval from any device but this one. */
  elsewhere(device: string): ReturnType<Methods["approvals"]>["elsewhere"] {
    const waiting = [...this.#open.values()]
      .filter(({ binding, call }) => binding.device !== device && call.kind === "approval")
      .map(({ call: { runId, sessionKey } }) => [runId, { runId, sessionKey }] as const);
    return [...new Map(waiting).values()];
  }

  /** What a worker does not know yet. This changes nothing, so a reply that is lost does no harm. */
  newsFor(worker: Worker): Omit<ReturnType<Methods["next"]>, "lost"> {
    const isNews = ({ binding, call }: Held): boolean =>
      binding.device === worker.device && worker.offers.has(call.runId) && !worker.known.has(call.id);
    return {
      calls: [...this.#open.values()]
        .filter((held) => isNews(held) && (held.call.kind === "approval" || this.isOfferedTo(worker, held)))
        .map(({ call }) => call),
      ended: [...worker.known]
        .filter((id) => !this.#open.has(id))
        .map((id) => this.endingOf(worker.device, id)),
    };
  }

  take(device: string, { id, worker, attempt }: Parameters<Methods["take"]>[0]): ReturnType<Methods["take"]> {
    const held = this.find(device, id, "tool");
    if (held === undefined || this.isLeasedToAnother(held, worker))
      return { taken: false, mayHaveRun: false };
    if (held.lease?.attempt !== attempt)
      held.lease = { worker, attempt, mayHaveRun: held.lease !== undefined };
    return { taken: true, mayHaveRun: held.lease.mayHaveRun };
  }

  cancelAll(binding: Binding): void {
    for (const held of this.#open.values())
      if (held.binding === binding) held.settle({ status: "cancelled" });
  }

  /** A draining Gateway refuses every answer and waits for its runs, so no call may wait meanwhile. */
  setDraining(draining: boolean): void {
    this.#draining = draining;
    if (draining) for (const held of this.#open.values()) held.settle(restarting);
  }

  private isLeasedToAnother({ lease, binding }: Held, worker: string): boolean {
    if (lease === undefined || lease.worker === worker) return false;
    return this.#workers.following(binding).some(({ id }) => id === lease.worker);
  }

  private isOfferedTo(worker: Worker, held: Held): boolean {
    const rankOf = ({ offers }: Worker): number => offers.get(held.call.runId)?.toolRank ?? -1;
    if (rankOf(worker) < 0 || this.isLeasedToAnother(held, worker.id)) return false;
    return (
      this.#host.now() - held.since >= headStartMs ||
      this.#workers.following(held.binding).every((other) => rankOf(other) <= rankOf(worker))
    );
  }
}
