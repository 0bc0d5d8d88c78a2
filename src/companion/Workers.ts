import type { Host } from "./Host.js";
import { leaseMs, type Offer } from "./protocol.js";

const patienceMs = 1_000;

/** One client in one process, as its latest poll described it. */
export interface Worker {
  readonly id: string;
  readonly device: string;
  /** The runs that it follows, by their ids. */
  readonly offers: Map<string, Offer>;
  /** The ids of the calls that it has been told of. */
  readonly known: Set<string>;
  readonly heardAt: number;
}

/** Knows which clients are there, and which runs each can serve. A client counts until its lease lapses. */
export class Workers {
  readonly #byId = new Map<string, Worker>();
  readonly #waiting = new Set<() => void>();
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Replaces all that was known of a worker, and renews its lease. */
  report(device: string, id: string, offers: ReadonlyArray<Offer>, known: Iterable<string>): Worker {
    const byRun = new Map(offers.map((offer) => [offer.runId, offer]));
    const worker = { id, device, offers: byRun, known: new Set(known), heardAt: this.#host.now() };
    this.#byId.set(`${device} ${id}`, worker);
    for (const look of this.#waiting) look();
    return worker;
  }

  /** Waits, for a moment at most, until the workers that knew of a call have polled again after hearing of its end. */
  untilForgotten(call: Parameters<Workers["following"]>[0] & { readonly id: string }): Promise<void> {
    return new Promise((resolve) => {
      const stopTimer = this.#host.after(patienceMs, () => look(true));
      const look = (force = false): void => {
        if (!force && this.following(call).some(({ known }) => known.has(call.id))) return;
        stopTimer();
        this.#waiting.delete(look);
        resolve();
      };
      this.#waiting.add(look);
      look();
    });
  }

  /** A worker whose lease has lapsed begins again with no runs. */
  get(device: string, id: string): Worker {
    const worker = this.#byId.get(`${device} ${id}`);
    return worker && this.isAlive(worker) ? worker : this.report(device, id, [], []);
  }

  following({ device, runId }: { readonly device: string; readonly runId: string }): ReadonlyArray<Worker> {
    return [...this.#byId.values()].filter(
      (worker) => worker.device === device && worker.offers.has(runId) && this.isAlive(worker),
    );
  }

  sweep(): void {
    for (const [key, worker] of this.#byId) if (!this.isAlive(worker)) this.#byId.delete(key);
  }

  private isAlive({ heardAt }: Worker): boolean {
    return this.#host.now() - heardAt <= leaseMs;
  }
}
