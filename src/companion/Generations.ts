import type { GenerateParams, GenerateReply, ModelOutcome } from "./generation.js";
import type { Host } from "./Host.js";
import { RecentMap } from "./RecentMap.js";

/** A client that reconnects asks again for the replies that it missed. */
const mostRememberedReplies = 1_000;

/** A model call in progress, which every caller with the same key waits for. */
interface Flight {
  readonly digest: string | undefined;
  readonly controller: AbortController;
  readonly callers: Set<string>;
}

interface Waiter {
  readonly flightId: string;
  readonly reply: Promise<GenerateReply>;
  readonly settle: (reply: GenerateReply) => void;
}

/** Serves `models.generate`. A key gets one model call, and a call that nobody waits for is stopped. */
export class Generations {
  readonly #host: Host;
  readonly #flights = new Map<string, Flight>();
  readonly #waiters = new Map<string, Waiter>();
  readonly #replies = new RecentMap<string, GenerateReply>(mostRememberedReplies);

  constructor(host: Host) {
    this.#host = host;
  }

  generate(params: GenerateParams): GenerateReply | Promise<GenerateReply> {
    const { caller, key, timeoutMs } = params;
    const repeated = this.#replies.get(caller) ?? this.#waiters.get(caller)?.reply;
    if (repeated) return repeated;
    const flightId = key?.id ?? caller;
    const flight = this.#flights.get(flightId) ?? this.start(flightId, params);
    if (flight.digest !== key?.digest) return { outcome: { status: "other-request" }, paid: false };

    // The client has the same deadline. This one is for a client that has died.
    const stopTimer = this.#host.after(timeoutMs, () => this.leave(caller, "timed-out"));
    let resolve: (reply: GenerateReply) => void;
    const reply = new Promise<GenerateReply>((given) => {
      resolve = given;
    });
    const settle = (settled: GenerateReply): void => {
      stopTimer();
      flight.callers.delete(caller);
      this.#waiters.delete(caller);
      resolve(settled);
    };
    flight.callers.add(caller);
    this.#waiters.set(caller, { flightId, reply, settle });
    return reply;
  }

  /** Ends one caller's wait. The model call goes on while another caller waits for it. */
  leave(caller: string, status: "timed-out" | "stopped" = "stopped"): void {
    const waiter = this.#waiters.get(caller);
    if (waiter === undefined) return;
    waiter.settle({ outcome: { status }, paid: false });
    const flight = this.#flights.get(waiter.flightId);
    if (flight?.callers.size !== 0) return;
    this.#flights.delete(waiter.flightId);
    flight.controller.abort();
  }

  /** Removes stored answers that turned out to be of no use, so that their key can be tried again. */
  async discard(ids: ReadonlyArray<string>): Promise<void> {
    await Promise.all(ids.map((id) => this.#host.models.answers.remove(id)));
  }

  stop(): void {
    for (const caller of [...this.#waiters.keys()]) this.leave(caller);
  }

  private start(flightId: string, params: GenerateParams): Flight {
    const flight: Flight = {
      digest: params.key?.digest,
      controller: new AbortController(),
      callers: new Set(),
    };
    this.#flights.set(flightId, flight);
    void this.answer(params, flight.controller.signal)
      .catch((error): GenerateReply => {
        const outcome: ModelOutcome = { status: "unavailable", reason: (error as Error).message };
        return { outcome, paid: false };
      })
      .then(({ outcome, paid }) => {
        if (this.#flights.get(flightId) === flight) this.#flights.delete(flightId);
        for (const [at, caller] of [...flight.callers].entries()) {
          const reply = { outcome, paid: paid && at === 0 };
          this.#replies.set(caller, reply);
          this.#waiters.get(caller)?.settle(reply);
        }
      });
    return flight;
  }

  private async answer(params: GenerateParams, signal: AbortSignal): Promise<GenerateReply> {
    const { key } = params;
    const { answers, complete } = this.#host.models;
    const kept = key && (await answers.read(key.id));
    if (key && kept) {
      const { digest, text, model, usage } = kept;
      const outcome: ModelOutcome =
        digest === key.digest ? { status: "answered", text, model, usage } : { status: "other-request" };
      return { outcome, paid: false };
    }
    signal.throwIfAborted();
    const outcome = await complete(params, signal);
    if (key && outcome.status === "answered") {
      const { text, model, usage } = outcome;
      await answers.write(key.id, { version: 1, digest: key.digest, text, model, usage });
    }
    return { outcome, paid: true };
  }
}
