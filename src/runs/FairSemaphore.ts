import * as Effect from "effect/Effect";

/** A place in a `FairSemaphore`. */
export interface Ticket {
  readonly isAdmitted: () => boolean;
  readonly admitted: Effect.Effect<void>;
  /** Gives up the place, admitted or not. Leaving twice is harmless. */
  readonly leave: () => void;
}

/**
 * Admits `width` at a time, in the order that they came. Effect's semaphore keeps no order, and wakes every
 * waiter at each release, which is quadratic for ten thousand.
 */
export class FairSemaphore {
  private readonly inside = new Set<Effect.Latch>();
  private readonly waiting = new Set<Effect.Latch>();

  constructor(
    private readonly width: number,
    private readonly onEmpty?: () => void,
  ) {}

  join(): Ticket {
    const latch = Effect.unsafeMakeLatch();
    this.waiting.add(latch);
    this.admit();
    return {
      isAdmitted: () => this.inside.has(latch),
      admitted: latch.await,
      leave: () => {
        if (!this.inside.delete(latch) && !this.waiting.delete(latch)) return;
        this.admit();
        if (this.inside.size === 0) this.onEmpty?.();
      },
    };
  }

  private admit(): void {
    for (const latch of this.waiting) {
      if (this.inside.size >= this.width) return;
      this.waiting.delete(latch);
      this.inside.add(latch);
      latch.unsafeOpen();
    }
  }
}
