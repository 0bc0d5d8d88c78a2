import * as Migrator from "@effect/sql/Migrator";
import { SqlClient } from "@effect/sql/SqlClient";
import type { SqlError } from "@effect/sql/SqlError";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import { JournalUnavailable } from "../domain/errors.js";
import type { Database } from "./Database.js";

/** A released migration is never edited: add the next one. */
const migrations = {
  "1_runs_and_events": Effect.gen(function* () {
    const sql = yield* SqlClient;
    yield* sql`CREATE TABLE openclaw_runs (
      run_id TEXT PRIMARY KEY,
      session_key TEXT NOT NULL,
      journal TEXT NOT NULL UNIQUE,
      writer TEXT NOT NULL,
      lease_until BIGINT NOT NULL,
      ended INTEGER NOT NULL DEFAULT 0)`;
    yield* sql`CREATE TABLE openclaw_events (
      journal TEXT NOT NULL,
      seq INTEGER NOT NULL,
      event TEXT NOT NULL,
      PRIMARY KEY (journal, seq))`;
  }),
};

export const migrate = (db: Database): Effect.Effect<void, JournalUnavailable, SqlClient> =>
  Effect.gen(function* () {
    const migrator = Migrator.make({})({
      loader: Migrator.fromRecord(migrations),
      table: "openclaw_migrations",
    });
    // Of two replicas that make the migrator's own table at once, one fails.
    yield* Effect.retry(db.query(migrator), { times: 2 });
    const known = Object.keys(migrations).length;
    const later = yield* db.query(db.sql`SELECT name FROM openclaw_migrations WHERE migration_id > ${known}`);
    const message = "The journal's tables are from a newer version of this SDK. Upgrade it.";
    if (later.length > 0) return yield* new JournalUnavailable({ message });
  });

/** A row of `openclaw_runs`. */
export interface Head {
  readonly run_id: string;
  readonly session_key: string;
  /** Names this telling of the run in its cursors, so that those of a pruned one expire. */
  readonly journal: string;
  /** Until then, only its writer may add events. Postgres gives it as a string. */
  readonly lease_until: number | string;
  readonly ended: number;
}

/** Runs a statement for a few hundred items at a time, to stay within the databases' limits. */
export const inBatches = <A, Row>(
  items: Iterable<A>,
  statement: (batch: ReadonlyArray<A>) => Effect.Effect<ReadonlyArray<Row>, SqlError>,
): Effect.Effect<ReadonlyArray<Row>, SqlError> =>
  Effect.map(Effect.forEach(Arr.chunksOf(items, 400), statement), Arr.flatten);

export const readHeads = (
  sql: SqlClient,
  runIds: Iterable<string>,
): Effect.Effect<ReadonlyArray<Head>, SqlError> =>
  inBatches(
    runIds,
    (batch) => sql<Head>`SELECT * FROM openclaw_runs WHERE ${sql.in("run_id", batch)}`.unprepared,
  );

export const deleteRuns = (
  sql: SqlClient,
  journals: ReadonlyArray<string>,
): Effect.Effect<unknown, SqlError> =>
  inBatches(journals, (batch) =>
    Effect.andThen(
      sql`DELETE FROM openclaw_runs WHERE ${sql.in("journal", batch)}`.unprepared,
      sql`DELETE FROM openclaw_events WHERE ${sql.in("journal", batch)}`.unprepared,
    ),
  );

/** Removes the runs that nobody has written since `before`. */
export const prune = (db: Database, before: number): Effect.Effect<void, JournalUnavailable> =>
  db.sql<Head>`SELECT journal FROM openclaw_runs WHERE lease_until < ${before} LIMIT 400`.pipe(
    Effect.tap((old) =>
      deleteRuns(
        db.sql,
        old.map(({ journal }) => journal),
      ),
    ),
    (statements) => db.transaction(statements),
    Effect.repeat({ until: (old) => old.length === 0 }),
    Effect.asVoid,
  );
