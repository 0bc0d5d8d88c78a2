import type { SqlClient } from "@effect/sql/SqlClient";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Num from "effect/Number";
import * as Schedule from "effect/Schedule";
import { JournalUnavailable } from "../domain/errors.js";

export const unavailable = ({ message }: { readonly message: string }): JournalUnavailable =>
  new JournalUnavailable({ retryable: true, message: `The journal's database cannot be used. ${message}` });

const againSoon = Schedule.union(Schedule.exponential("50 millis"), Schedule.spaced("1 second"));

const within =
  (ms: number) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, JournalUnavailable, R> =>
    work.pipe(
      // A commit or rollback that fails is a defect in @effect/sql.
      Effect.catchAllDefect(Effect.fail),
      Effect.mapError((error) =>
        error instanceof JournalUnavailable
          ? error
          : unavailable({ message: Cause.prettyErrors(Cause.fail(error))[0]?.message ?? "" }),
      ),
      Effect.timeoutFail({
        duration: ms,
        onTimeout: () => unavailable({ message: `It gave no answer in ${Math.round(ms)} ms.` }),
      }),
    );

/** The only way to the journal's tables: whatever the database does, each use ends, with a value or a typed error. */
export class Database {
  private readonly limitMs: number;

  constructor(
    readonly sql: SqlClient,
    readonly patienceMs: number,
  ) {
    this.limitMs = Num.clamp(patienceMs / 3, { minimum: 1_000, maximum: 10_000 });
  }

  /** A late statement is left running. Interrupting it would put its silent connection back in the pool, for the next. */
  query<A, E, R>(statements: Effect.Effect<A, E, R>): Effect.Effect<A, JournalUnavailable, R> {
    return Effect.flatMap(Effect.forkDaemon(statements), (fiber) => within(this.limitMs)(Fiber.join(fiber)));
  }

  /** A late transaction is rolled back in the background. */
  transaction<A, E>(statements: Effect.Effect<A, E>): Effect.Effect<A, JournalUnavailable> {
    const { sql, limitMs } = this;
    const freeLocksIfCutOff = sql.onDialectOrElse({
      pg: () =>
        sql`SET LOCAL idle_in_transaction_session_timeout = ${sql.literal(`${Math.round(limitMs)}`)}`
          .unprepared,
      orElse: () => Effect.void,
    });
    return sql
      .withTransaction(Effect.andThen(freeLocksIfCutOff, statements))
      .pipe(Effect.disconnect, within(limitMs));
  }

  /** A query for a reader, who waits for a database that is away. */
  patiently<A, E>(statements: Effect.Effect<A, E>): Effect.Effect<A, JournalUnavailable> {
    return within(this.patienceMs)(Effect.retry(this.query(statements), againSoon));
  }
}
