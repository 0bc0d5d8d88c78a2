import { SqlClient } from "@effect/sql/SqlClient";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type { InvalidInput, JournalUnavailable } from "../domain/errors.js";
import { decodeInput, Millis } from "../domain/input.js";
import { DurableJournal } from "../events/DurableJournal.js";
import { Database } from "./Database.js";
import { makeReading } from "./reading.js";
import { Tail } from "./Tail.js";
import { migrate, prune } from "./tables.js";
import { Writer } from "./Writer.js";

/** How a journal keeps runs. */
export interface SqlJournalOptions {
  /** How long a run stays after its last event. The default is 7 days. */
  readonly keepFor?: Duration.DurationInput | undefined;
  /** How long a writer may be silent before another process carries on with its runs. The default is 10 seconds. */
  readonly lease?: Duration.DurationInput | undefined;
  /** How long a reader waits for a database that is down, before `JournalUnavailable`. The default is 30 seconds. */
  readonly patience?: Duration.DurationInput | undefined;
}

const span = Schema.optional(Millis.pipe(Schema.positive({ message: () => "must be longer than 0" })));
const decodeOptions = decodeInput(Schema.Struct({ keepFor: span, lease: span, patience: span }), "options");

/** The least time between two transactions or two reads, in which the next batch gathers. */
const gatherMs = 10;
/** How often readers look for what other processes wrote. */
const pollMs = 50;

const make = (options: SqlJournalOptions) =>
  Effect.gen(function* () {
    const { keepFor = 7 * 86_400_000, lease = 10_000, patience = 30_000 } = yield* decodeOptions(options);
    const db = new Database((yield* SqlClient).withoutTransforms(), patience);
    yield* migrate(db);
    const clock = yield* Effect.clock;
    const now = (): number => clock.unsafeCurrentTimeMillis();
    const writer = new Writer(db, lease, now);
    const tail = new Tail(
      db.sql,
      (head) => !head.ended && (Number(head.lease_until) > now() || writer.claims.has(head.run_id)),
      (runId) => writer.obstacle(runId),
    );

    // Added first, so that it runs after the fibers below have stopped and have given up their runs.
    yield* Effect.addFinalizer(() => {
      writer.closeAll();
      return Effect.ignore(Effect.interruptible(Effect.timeout(writer.flush, "5 seconds")));
    });
    const run = yield* FiberSet.makeRuntime<never>();
    const fork = <A, E>(work: Effect.Effect<A, E>) =>
      run(Effect.withTracerEnabled(Effect.interruptible(work), false));

    const wakeUp = (latch: Effect.Latch, atLatestMs: number | undefined): Effect.Effect<void> =>
      Effect.andThen(
        atLatestMs === undefined ? latch.await : Effect.timeoutOption(latch.await, atLatestMs),
        latch.close,
      );
    const write = Effect.gen(function* () {
      yield* wakeUp(writer.dirty, writer.idleMs);
      yield* writer.flush;
      yield* tail.nudged.open;
      yield* Effect.sleep(gatherMs);
    });
    const read = Effect.gen(function* () {
      yield* wakeUp(tail.nudged, tail.idle ? undefined : pollMs);
      yield* Effect.catchAll(db.patiently(tail.poll), (error) => Effect.sync(() => tail.fail(error)));
      yield* Effect.sleep(gatherMs);
    });
    fork(Effect.forever(write));
    fork(Effect.forever(read));
    fork(
      Effect.repeat(
        Effect.ignore(Effect.suspend(() => prune(db, now() - keepFor))),
        Schedule.spaced(Math.min(keepFor, 3_600_000)),
      ),
    );

    return DurableJournal.of({
      ...makeReading({ db, writer, tail, fork }),
      erase: (sessionKey) => writer.erase(sessionKey),
      record: (ref) => {
        const claim = writer.claim(ref, "own");
        return { append: (event) => writer.append(claim, event), close: () => writer.close(claim) };
      },
    });
  });

/** Keeps runs' events in SQLite or Postgres, so that a cursor survives a restart and works on any replica. */
export const SqlJournal: {
  /** Migrates its tables. Provide it to the client's layer. */
  readonly layer: (
    options?: SqlJournalOptions,
  ) => Layer.Layer<DurableJournal, JournalUnavailable | InvalidInput, SqlClient>;
  /** The same on a database, such as `SqliteClient.layer({ filename })`. It is the Promise client's `journal`. */
  readonly on: <E>(
    database: Layer.Layer<SqlClient, E>,
    options?: SqlJournalOptions,
  ) => Layer.Layer<DurableJournal, JournalUnavailable | InvalidInput | E>;
} = {
  layer: (options = {}) => Layer.scoped(DurableJournal, make(options)),
  on: (database, options) => Layer.provide(SqlJournal.layer(options), database),
};
