import type { SqlClient } from "@effect/sql/SqlClient";
import type { SqlError } from "@effect/sql/SqlError";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { OpenClawEvent } from "../domain/Event.js";
import type { JournalUnavailable } from "../domain/errors.js";
import type { Cursor } from "../events/cursor.js";
import { type Head, inBatches, readHeads } from "./tables.js";

const pageSize = 500;

/** What came after a cursor. With no events, the run is gone, has been told anew, or has lost its writer. */
export interface Page {
  readonly head: Head | undefined;
  readonly events: ReadonlyArray<OpenClawEvent>;
}

interface Waiter extends Cursor {
  readonly runId: string;
  readonly resume: (page: Effect.Effect<Page, JournalUnavailable>) => void;
}

/** Serves all of this process's readers with one pair of queries at a time. */
export class Tail {
  /** Opens when there is a reason to look before the next poll. */
  readonly nudged = Effect.unsafeMakeLatch();
  private readonly waiters = new Set<Waiter>();

  constructor(
    private readonly sql: SqlClient,
    /** Whether somebody is still writing a run. */
    private readonly isWritten: (head: Head) => boolean,
    /** Why a run that this process writes is not being stored. */
    private readonly obstacle: (runId: string) => JournalUnavailable | undefined,
  ) {}

  get idle(): boolean {
    return this.waiters.size === 0;
  }

  next(runId: string, cursor: Cursor): Effect.Effect<Page, JournalUnavailable> {
    return Effect.async((resume) => {
      const waiter = { runId, ...cursor, resume };
      this.waiters.add(waiter);
      this.nudged.unsafeOpen();
      return Effect.sync(() => this.waiters.delete(waiter));
    });
  }

  get poll(): Effect.Effect<void, SqlError> {
    return Effect.gen(this, function* () {
      const { sql } = this;
      const waiters = [...this.waiters];
      // Heads come first: all events of a run that has ended are then certain to be found.
      const heads = new Map(
        (yield* readHeads(sql, new Set(waiters.map(({ runId }) => runId)))).map((head) => [
          head.run_id,
          head,
        ]),
      );
      const cursors = new Map(waiters.map((waiter) => [`${waiter.journal}.${waiter.seq}`, waiter]));
      const rows = yield* inBatches(cursors, (batch) => {
        const wanted = batch.map(
          ([key, { journal, seq }]) => sql`(${key}, ${journal}, CAST(${seq} AS INTEGER))`,
        );
        const page = sql.literal(`${pageSize}`);
        const joined = sql.onDialectOrElse({
          // Given a plain join, Postgres may scan every event at each poll.
          pg: () => sql`CROSS JOIN LATERAL (SELECT seq, event FROM openclaw_events
            WHERE journal = w.journal AND seq > w.seq ORDER BY seq LIMIT ${page}) e`,
          orElse: () =>
            sql`JOIN openclaw_events e ON e.journal = w.journal AND e.seq > w.seq AND e.seq <= w.seq + ${page}`,
        });
        return sql<{ cursor_key: string; event: string }>`
          WITH wanted (cursor_key, journal, seq) AS (VALUES ${sql.csv(wanted)})
          SELECT w.cursor_key, e.event FROM wanted w ${joined} ORDER BY e.seq`.unprepared;
      });
      const pages = Arr.groupBy(rows, ({ cursor_key }) => cursor_key);
      for (const waiter of waiters) {
        const head = heads.get(waiter.runId);
        const events = (pages[`${waiter.journal}.${waiter.seq}`] ?? []).map(
          ({ event }): OpenClawEvent => JSON.parse(event),
        );
        const mustWait = events.length === 0 && head?.journal === waiter.journal && this.isWritten(head);
        const page = mustWait ? this.obstacle(waiter.runId) : Effect.succeed({ head, events });
        if (page && this.waiters.delete(waiter)) waiter.resume(page);
      }
    });
  }

  fail(error: JournalUnavailable): void {
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const { resume } of waiters) resume(Effect.fail(error));
  }
}
