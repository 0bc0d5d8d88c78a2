import type { SqlError } from "@effect/sql/SqlError";
import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { OpenClawEvent } from "../domain/Event.js";
import type { JournalUnavailable } from "../domain/errors.js";
import { isTerminal } from "../domain/isTerminal.js";
import type { RunRef } from "../domain/RunResult.js";
import { formatCursor } from "../events/cursor.js";
import type { Database } from "./Database.js";
import { deleteRuns, type Head, inBatches, readHeads } from "./tables.js";

/** What may wait for a database that is down. Past it, a run is left for a reader to rebuild from the Gateway. */
const mostWaitingChars = 32 * 1024 * 1024;

/** The time between tries at what the database did not take. */
const retryMs = 250;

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
  /** Set while its writes fail. */
  failing?: { readonly since: number; readonly error: JournalUnavailable } | undefined;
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
  private readonly writing = Effect.unsafeMakeSemaphore(1);
  private waitingChars = 0;
  private renewedAt = 0;
  private retryAt = 0;

  constructor(
    private readonly db: Database,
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
      const {
        db: { sql },
        id,
        leaseMs,
      } = this;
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
    while (this.waitingChars > mostWaitingChars)
      this.drop([...this.claims.values()].find(({ failing }) => failing) ?? claim);
    this.dirty.unsafeOpen();
  }

  close(claim: Claim): void {
    claim.closed = true;
    this.dirty.unsafeOpen();
  }

  /** Gives up all runs, at the next flush. */
  closeAll(): void {
    for (const claim of this.claims.values()) this.close(claim);
    this.retryAt = 0;
  }

  /** How long the next flush may wait if nothing is appended. */
  get idleMs(): number | undefined {
    if (this.claims.size === 0) return undefined;
    return Math.min(this.leaseMs / 4, this.isFailing ? retryMs : Number.POSITIVE_INFINITY);
  }

  /** Why a run has not been stored for longer than its readers wait. */
  obstacle(runId: string): JournalUnavailable | undefined {
    const failing = this.claims.get(runId)?.failing;
    return failing && this.now() - failing.since > this.db.patienceMs ? failing.error : undefined;
  }

  /** Stores what is waiting, and renews the leases when due. Runs whose writes failed go apart, to hold up no other. */
  get flush(): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const renews = this.now() - this.renewedAt >= this.leaseMs / 4;
      if (renews) this.renewedAt = this.now();
      // A run that nothing has been told of may not exist, and gets no row.
      for (const claim of this.claims.values()) if (claim.closed && claim.seq === 0) this.drop(claim);
      const [sound, failed] = Arr.partition(this.claims.values(), ({ failing }) => failing !== undefined);
      yield* this.write(
        sound.filter(({ seq, waiting, closed }) => seq > 0 && (renews || closed || waiting.length > 0)),
      );
      if (failed.length === 0 || this.now() < this.retryAt) return;
      const stored = yield* this.write(failed);
      if (!stored && failed.length > 1 && (yield* Effect.isSuccess(this.db.query(this.db.sql`SELECT 1`))))
        yield* Effect.forEach(failed, (claim) => this.write([claim]));
      this.retryAt = this.now() + retryMs;
    }).pipe(this.writing.withPermits(1));
  }

  /** Removes a session's runs, stored or waiting. It waits for a write that is under way, which would bring them back. */
  erase(sessionKey: string): Effect.Effect<void, JournalUnavailable> {
    const { sql } = this.db;
    return Effect.suspend(() => {
      for (const claim of this.claims.values()) if (claim.ref.sessionKey === sessionKey) this.drop(claim);
      return sql<Head>`SELECT journal FROM openclaw_runs WHERE session_key = ${sessionKey}`.pipe(
        Effect.flatMap((heads) =>
          deleteRuns(
            sql,
            heads.map(({ journal }) => journal),
          ),
        ),
        (statements) => this.db.transaction(statements),
        Effect.asVoid,
      );
    }).pipe(this.writing.withPermits(1));
  }

  private get isFailing(): boolean {
    return [...this.claims.values()].some(({ failing }) => failing);
  }

  /** One transaction, which is safe to repeat. It tells whether it was stored. */
  private write(claims: ReadonlyArray<Claim>): Effect.Effect<boolean> {
    if (claims.length === 0) return Effect.succeed(true);
    const batch = claims.map((claim) => ({
      claim,
      rows: claim.waiting.slice(),
      ended: claim.ended,
      closed: claim.closed,
    }));
    return Effect.matchEffect(this.db.transaction(this.store(batch, this.now())), {
      onSuccess: (held) => {
        for (const { claim, rows, ended, closed } of batch) {
          claim.state = "stored";
          claim.failing = undefined;
          claim.settled.unsafeOpen();
          this.forget(claim.waiting.splice(0, rows.length));
          if (ended || closed || !held.has(claim.journal)) this.drop(claim);
        }
        return Effect.succeed(true);
      },
      onFailure: (error) => {
        const warning = this.isFailing
          ? Effect.void
          : Effect.logWarning(
              `The journal cannot be written, and keeps trying. Runs go on. ${error.message}`,
            );
        for (const claim of claims) claim.failing = { since: claim.failing?.since ?? this.now(), error };
        return Effect.as(warning, false);
      },
    });
  }

  private store(
    batch: ReadonlyArray<{ claim: Claim; rows: Claim["waiting"]; ended: boolean; closed: boolean }>,
    now: number,
  ): Effect.Effect<ReadonlySet<string>, SqlError> {
    return Effect.gen(this, function* () {
      const {
        db: { sql },
        id: writer,
      } = this;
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
