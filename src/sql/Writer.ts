import type { SqlClient } from "@effect/sql/SqlClient";
import type { SqlError } from "@effect/sql/SqlError";
import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Effect from "effect/Effect";
import { isTerminal, type OpenClawEvent } from "../domain/Event.js";
import type { RunRef } from "../domain/RunResult.js";
import { formatCursor } from "../events/cursor.js";
import { deleteRuns, type Head, inBatches, readHeads } from "./tables.js";

/** What may wait for a database that is down. Past it, a run is left for a reader to rebuild from the Gateway. */
const mostWaitingChars = 32 * 1024 * 1024;

/** This process's right to write one run. */
export interface Claim {
  readonly ref: RunRef;
  readonly journal: string;
  /** `own` and `found` have no row yet. A run that this process started replaces an ended one of the same id. */
  state: "own" | "found" | "stored";
  seq: number;
  readonly waiting: Array<{ readonly journal: string; readonly seq: number; readonly event: string }>;
  ended: boolean;
  closed: boolean;
  /** Opens once its row is written, or is known to be another's. */
  readonly settled: Effect.Latch;
  /** Opens when it may write no more. */
  readonly lost: Effect.Latch;
}

/** Writes the events of all of this process's runs, one transaction at a time. */
export class Writer {
  readonly claims = new Map<string, Claim>();
  readonly dirty = Effect.unsafeMakeLatch();
  private readonly id = bytesToHex(randomBytes(12));
  private waitingChars = 0;
  private renewedAt = 0;

  constructor(
    private readonly sql: SqlClient,
    private readonly leaseMs: number,
    private readonly now: () => number,
  ) {}

  claim(ref: RunRef, state: Claim["state"], journal = bytesToHex(randomBytes(6)), seq = 0): Claim {
    const [settled, lost] = [Effect.unsafeMakeLatch(state === "stored"), Effect.unsafeMakeLatch()];
    const claim = { ref, journal, state, seq, waiting: [], ended: false, closed: false, settled, lost };
    const earlier = this.claims.get(ref.runId);
    if (earlier) this.drop(earlier);
    this.claims.set(ref.runId, claim);
    return claim;
  }

  /** Takes a run whose lease has run out. It gives its stored events, or nothing if another process was first. */
  takeOver({ journal }: Head): Effect.Effect<ReadonlyArray<OpenClawEvent> | undefined, SqlError> {
    return Effect.gen(this, function* () {
      const { sql, id, leaseMs } = this;
      const won = yield* sql`UPDATE openclaw_runs SET writer = ${id}, lease_until = ${this.now() + leaseMs}
        WHERE journal = ${journal} AND ended = 0 AND lease_until <= ${this.now()} RETURNING journal`;
      if (won.length === 0) return undefined;
      const rows = yield* sql<{
        event: string;
      }>`SELECT event FROM openclaw_events WHERE journal = ${journal} ORDER BY seq`;
      return rows.map(({ event }): OpenClawEvent => JSON.parse(event));
    });
  }

  append(claim: Claim, told: OpenClawEvent): void {
    if (this.claims.get(claim.ref.runId) !== claim) return;
    const { journal } = claim;
    const seq = ++claim.seq;
    const event = JSON.stringify({ ...told, id: formatCursor({ journal, seq }) });
    claim.waiting.push({ journal, seq, event });
    claim.ended = isTerminal(told);
    this.waitingChars += event.length;
    if (this.waitingChars > mostWaitingChars) this.drop(claim);
    this.dirty.unsafeOpen();
  }

  close(claim: Claim): void {
    claim.closed = true;
    this.dirty.unsafeOpen();
  }

  /** Stores what is waiting, and renews the leases when due. After a failure it is safe to run again. */
  get flush(): Effect.Effect<void, SqlError> {
    return Effect.gen(this, function* () {
      const now = this.now();
      const renews = now - this.renewedAt >= this.leaseMs / 4;
      // A run that nothing has been told of may not exist, and gets no row.
      for (const claim of this.claims.values()) if (claim.closed && claim.seq === 0) this.drop(claim);
      const batch = [...this.claims.values()]
        .filter(({ seq, waiting, closed }) => seq > 0 && (renews || closed || waiting.length > 0))
        .map((claim) => ({ claim, rows: claim.waiting.slice(), ended: claim.ended, closed: claim.closed }));
      if (batch.length === 0) return;
      const held = yield* this.sql.withTransaction(this.store(batch, now));
      if (renews) this.renewedAt = now;
      for (const { claim, rows, ended, closed } of batch) {
        claim.state = "stored";
        claim.settled.unsafeOpen();
        this.forget(claim.waiting.splice(0, rows.length));
        if (ended || closed || !held.has(claim.journal)) this.drop(claim);
      }
    });
  }

  private store(
    batch: ReadonlyArray<{ claim: Claim; rows: Claim["waiting"]; ended: boolean; closed: boolean }>,
    now: number,
  ): Effect.Effect<ReadonlySet<string>, SqlError> {
    return Effect.gen(this, function* () {
      const { sql, id: writer } = this;
      const lease_until = now + this.leaseMs;
      const fresh = batch.map(({ claim }) => claim).filter(({ state }) => state !== "stored");
      const own = new Map(
        fresh.flatMap(({ state, ref, journal }) => (state === "own" ? [[ref.runId, journal]] : [])),
      );
      const replaced = (yield* readHeads(sql, own.keys())).filter(
        ({ ended, run_id, journal }) => ended && own.get(run_id) !== journal,
      );
      yield* deleteRuns(
        sql,
        replaced.map(({ journal }) => journal),
      );
      yield* inBatches(
        fresh.map(({ ref, journal }) => ({
          run_id: ref.runId,
          session_key: ref.sessionKey,
          journal,
          writer,
          lease_until,
        })),
        (rows) => sql`INSERT INTO openclaw_runs ${sql.insert(rows)} ON CONFLICT DO NOTHING`.unprepared,
      );

      const update = (change: Record<string, number>, entries: typeof batch) =>
        inBatches(
          entries.map(({ claim }) => claim.journal),
          (journals) =>
            sql<Head>`UPDATE openclaw_runs SET ${sql.update(change)}
            WHERE writer = ${writer} AND ${sql.in("journal", journals)} RETURNING journal`.unprepared,
        );
      // This is the fence: it locks the rows that are still ours until the events are in.
      const held = new Set((yield* update({ lease_until }, batch)).map(({ journal }) => journal));
      yield* inBatches(
        batch.flatMap(({ claim, rows }) => (held.has(claim.journal) ? rows : [])),
        (rows) => sql`INSERT INTO openclaw_events ${sql.insert(rows)} ON CONFLICT DO NOTHING`.unprepared,
      );
      yield* update(
        { lease_until: now, ended: 1 },
        batch.filter(({ ended }) => ended),
      );
      yield* update(
        { lease_until: now },
        batch.filter(({ ended, closed }) => closed && !ended),
      );
      return held;
    });
  }

  private forget(rows: Claim["waiting"]): void {
    for (const { event } of rows) this.waitingChars -= event.length;
  }

  private drop(claim: Claim): void {
    if (this.claims.get(claim.ref.runId) === claim) this.claims.delete(claim.ref.runId);
    this.forget(claim.waiting.splice(0));
    claim.settled.unsafeOpen();
    claim.lost.unsafeOpen();
  }
}
