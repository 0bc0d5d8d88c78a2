import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Story } from "../story/Story.js";

const defaultWidth = 32;
/** A tool that takes longer than this may be waiting for a run of its own. */
const lendAfter = "1 second";

interface Entry {
  readonly arrival: number;
  readonly admitted: Effect.Latch;
  waitsForPerson: boolean;
  /** When each of its slow tool calls began, counted in arrivals. */
  readonly slowCalls: Set<{ readonly since: number }>;
}

/**
 * Bounds how many of a client's runs work at once. The Gateway's own cap counts the runs that only wait, too, so
 * `setup` raises it, and this takes its place.
 *
 * A run that waits for a person gives its place up. A run that waits for one of the app's tools lends its place, but
 * only to runs that arrived after the call began. So a run that the tool starts never waits behind its own parent, and
 * a long batch cannot fill the Gateway with parents. A run that goes on does not wait for a place again.
 */
export class WorkingRuns {
  readonly #inside = new Map<string, Entry>();
  readonly #waiting = new Map<string, Entry>();
  #arrivals = 0;

  /** `limit` is the one that the app chose, if it did. */
  constructor(readonly limit: number | undefined) {}

  /** Numbers a run as soon as it is asked for, which can be long before it is ready to `enter`. */
  arrive(): number {
    return ++this.#arrivals;
  }

  /** Waits for a place, which the run keeps until the scope closes. */
  enter(story: Story, arrival: number): Effect.Effect<void, never, Scope.Scope> {
    const { runId } = story.subject;
    const join = (): Entry => {
      const admitted = Effect.unsafeMakeLatch();
      const entry: Entry = { arrival, admitted, waitsForPerson: false, slowCalls: new Set() };
      story.listen(({ type }) => {
        if (!/^(approval|question)\./.test(type)) return;
        entry.waitsForPerson = story.openApprovals.length + story.openQuestions.length > 0;
        this.admit();
      });
      this.#waiting.set(runId, entry);
      this.admit();
      return entry;
    };
    const joined = Effect.acquireRelease(Effect.sync(join), () => Effect.sync(() => this.leave(runId)));
    return Effect.flatMap(joined, ({ admitted }) => admitted.await);
  }

  leave(runId: string): void {
    this.#waiting.delete(runId);
    this.#inside.delete(runId);
    this.admit();
  }

  /** Runs a call of one of a run's tools, and lends the run's place if the call is slow. */
  lendDuring<A, E, R>(runId: string, call: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      const [slowCalls, slow] = [this.#inside.get(runId)?.slowCalls, { since: this.#arrivals }];
      const lend = Effect.sync(() => slowCalls?.add(slow) && this.admit()).pipe(
        Effect.delay(lendAfter),
        Effect.andThen(Effect.never),
        Effect.ensuring(Effect.sync(() => slowCalls?.delete(slow))),
      );
      return Effect.raceFirst(call, Effect.interruptible(lend));
    });
  }

  private admit(): void {
    if (this.#waiting.size === 0) return;
    const busy = [...this.#inside.values()].filter(({ waitsForPerson }) => !waitsForPerson);
    // For each lent place, the arrival number that a run must exceed to take it. The highest comes first.
    const lent = busy
      .filter(({ slowCalls }) => slowCalls.size > 0)
      .map(({ slowCalls }) => Math.min(...[...slowCalls].map(({ since }) => since)))
      .sort((a, b) => b - a);
    let free = (this.limit ?? defaultWidth) - busy.length + lent.length;
    for (const [runId, entry] of this.#waiting) {
      if (free <= 0) return;
      // The free places are all lent ones, and this run came too early for any of them.
      if (entry.arrival <= (lent[free - 1] ?? 0)) continue;
      this.#waiting.delete(runId);
      this.#inside.set(runId, entry);
      entry.admitted.unsafeOpen();
      free--;
    }
  }
}
