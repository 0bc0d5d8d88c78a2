import type { Binding } from "./Bindings.js";
import type { Host } from "./Host.js";
import { approvalMs, type Call, type Ending, type ToolAnswer, toolMs } from "./protocol.js";

const mostOpenCalls = 10_000;
const mostEndings = 2_000;

export type Outcome = Omit<Ending, "id"> & ToolAnswer;

export interface Held {
  readonly binding: Binding;
  readonly call: Call;
  /** The worker that was given a tool to run. */
  runner?: string;
  mayHaveRun?: boolean;
  readonly settle: (outcome: Outcome) => void;
}

export type NewCall = Omit<Call, "id" | "runId" | "sessionKey" | "expiresAt">;

/** The calls that wait for an app, and how the latest ones ended. */
export class Calls {
  readonly open = new Map<string, Held>();
  readonly ended = new Map<
    string,
    { readonly device: string; readonly call: Call; readonly ending: Ending }
  >();
  readonly #host: Host;
  readonly #changed: () => void;

  constructor(host: Host, changed: () => void) {
    this.#host = host;
    this.#changed = changed;
  }

  /** An app that is away for a moment misses nothing: the call waits until it expires. */
  hold(binding: Binding, given: NewCall, signal: AbortSignal | undefined): Promise<Outcome> {
    if (signal?.aborted) return Promise.resolve({ status: "cancelled" });
    if (this.open.size >= mostOpenCalls)
      return Promise.resolve({ status: "denied", reason: "Too many calls are waiting." });
    return new Promise((resolve) => {
      const { runId, sessionKey, device } = binding;
      const id = `held-${this.#host.newId()}`;
      const lastsMs = given.kind === "tool" ? toolMs : approvalMs;
      const call = { ...given, id, runId, sessionKey, expiresAt: this.#host.now() + lastsMs };
      const cancel = (): void => settle({ status: "cancelled" });
      const stopTimer = this.#host.after(lastsMs, () => settle({ status: "expired" }));
      const settle = (outcome: Outcome): void => {
        if (!this.open.delete(id)) return;
        stopTimer();
        signal?.removeEventListener("abort", cancel);
        // Arguments can be large, and are not needed any more.
        this.ended.set(id, {
          device,
          call: { ...call, args: {} },
          ending: { id, status: outcome.status, reason: outcome.reason },
        });
        if (this.ended.size > mostEndings) this.ended.delete(this.ended.keys().next().value as string);
        resolve(outcome);
        this.#changed();
      };
      signal?.addEventListener("abort", cancel);
      this.open.set(id, { binding, call, settle });
      this.#changed();
    });
  }

  cancelAll(binding: Binding): void {
    for (const held of this.open.values()) if (held.binding === binding) held.settle({ status: "cancelled" });
  }
}
