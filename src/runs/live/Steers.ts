import type { Params } from "../../protocol/methods.js";

export interface Steer extends Pick<Params<"chat.send">, "message" | "attachments"> {
  readonly id: string;
  /** The caller's own words. A note of the SDK's has none. */
  readonly input?: string | undefined;
}

/** The messages that are added to a live run. */
export class Steers {
  #held: Array<Steer> = [];
  #sending = 0;
  #closed = false;
  #onChange = (): void => {};
  readonly #sent = new Set<string>();
  /** Those that went out, and have not been seen to be done with. */
  readonly sent: ReadonlySet<string> = this.#sent;

  get closed(): boolean {
    return this.#closed;
  }

  /** Some have yet to reach the Gateway. */
  get waiting(): boolean {
    return this.#held.length + this.#sending > 0;
  }

  get isEmpty(): boolean {
    return !this.waiting && this.#sent.size === 0;
  }

  onChange(listener: () => void): void {
    this.#onChange = listener;
  }

  hold(steer: Steer): void {
    this.#held.push(steer);
    this.#onChange();
  }

  /** It did not reach the Gateway, and goes out first. */
  putBack(steer: Steer): void {
    if (this.#closed) return;
    this.#sent.delete(steer.id);
    this.#held.unshift(steer);
    this.#onChange();
  }

  take(): Steer | undefined {
    return this.#held.shift();
  }

  /** Gives the function to call once the Gateway has replied. */
  beginSending(id: string): () => void {
    this.#sending++;
    this.#sent.add(id);
    return () => void this.#sending--;
  }

  settle(id: string): void {
    this.#sent.delete(id);
  }

  close(): void {
    this.#closed = true;
    this.#held = [];
  }
}
