import type { OpenClawEvent } from "../domain/Event.js";
import type { ConnectionFailed, GatewayError } from "../domain/errors.js";

export interface Entry {
  readonly seq: number;
  readonly bytes: number;
  readonly event: OpenClawEvent;
  /** The run's or task's log that also holds it. */
  readonly log: Log | undefined;
}

/** Entries in order, of which the oldest can be dropped: one run's, one task's, or all of them. */
export class Log<E = GatewayError> {
  private entries: Array<Entry | undefined> = [];
  private head = 0;
  /** Readers that have read everything and want to hear of more. */
  private waiting: Set<() => void> | undefined;
  /** Set once nothing more will come. */
  ending: { readonly error?: E | ConnectionFailed } | undefined;
  /** Whether its first entries are gone. */
  truncated = false;
  /** Called when retention has taken its last entry. */
  onEmpty: (() => void) | undefined;

  constructor(
    /** The log still holds every entry with a higher number than this. */
    public floor: number,
    /** Its events repeat what the client may have seen already, so the client-wide stream skips them. */
    public retold = false,
  ) {}

  get oldest(): Entry | undefined {
    return this.entries[this.head];
  }

  get newest(): Entry | undefined {
    return this.entries.at(-1);
  }

  push(entry: Entry): void {
    this.entries.push(entry);
    this.wake();
  }

  dropOldest(): void {
    this.floor = this.oldest?.seq ?? this.floor;
    this.truncated = true;
    this.entries[this.head++] = undefined;
    if (this.head * 2 >= this.entries.length) {
      this.entries = this.entries.slice(this.head);
      this.head = 0;
    }
    if (this.entries.length === 0) this.onEmpty?.();
  }

  /** At most `most` entries that came after `seq`. */
  after(seq: number, most: number): ReadonlyArray<Entry> {
    const entries = this.entries as ReadonlyArray<Entry>;
    let low = this.head;
    for (let high = entries.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if ((entries[middle] as Entry).seq <= seq) low = middle + 1;
      else high = middle;
    }
    return entries.slice(low, low + most);
  }

  end(error?: E | ConnectionFailed): void {
    this.ending ??= error === undefined ? {} : { error };
    this.wake();
  }

  /** Calls `wake` once, at the next entry or the end. */
  notify(wake: () => void): void {
    this.waiting ??= new Set();
    this.waiting.add(wake);
  }

  cancelNotice(wake: () => void): void {
    this.waiting?.delete(wake);
  }

  private wake(): void {
    const waiting = this.waiting;
    if (waiting === undefined) return;
    this.waiting = undefined;
    for (const wake of waiting) wake();
  }
}
