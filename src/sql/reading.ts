import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import { CursorExpired, type EventsError, type JournalUnavailable } from "../domain/errors.js";
import { isTerminal } from "../domain/isTerminal.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";
import { type Cursor, formatCursor, parseCursor } from "../events/cursor.js";
import type { DurableJournalService, Narrate } from "../events/DurableJournal.js";
import { noRun } from "../gateway/notFound.js";
import { type Database, unavailable } from "./Database.js";
import type { Tail } from "./Tail.js";
import { type Head, readHeads } from "./tables.js";
import type { Claim, Writer } from "./Writer.js";

export interface Parts {
  readonly db: Database;
  readonly writer: Writer;
  readonly tail: Tail;

  /** Runs work that belongs to the journal, not to the reader who caused it. */
  readonly fork: <A, E>(work: Effect.Effect<A, E>) => Fiber.Fiber<A, E>;
}

const expired = (cursor: Cursor): CursorExpired =>
  new CursorExpired({
    cursor: formatCursor(cursor),
    message: "The cursor is from another journal, or its run has been pruned. Read from the start instead.",
  });

export const makeReading = ({
  db,
  writer,
  tail,
  fork,
}: Parts): Omit<DurableJournalService, "record" | "erase"> => {
  const { sql, patienceMs } = db;
  /** The runs that this process is rebuilding from the Gateway. */
  const narrations = new Map<string, Fiber.Fiber<void, EventsError>>();

  const headOf = (runId: string): Effect.Effect<Head | undefined, JournalUnavailable> =>
    Effect.map(db.patiently(readHeads(sql, [runId])), ([head]) => head);

  const narrateInto = (claim: Claim, narrate: Narrate, stored: ReadonlyArray<OpenClawEvent>) =>
    narrate(stored, (event) => writer.append(claim, event)).pipe(
      Effect.raceFirst(claim.lost.await),
      Effect.ensuring(Effect.sync(() => writer.close(claim))),
    );

  const startNarration = (
    runId: string,
    work: Effect.Effect<void, EventsError>,
  ): Fiber.Fiber<void, EventsError> => {
    const fiber =
      narrations.get(runId) ??
      fork(
        Effect.ensuring(
          Effect.andThen(Effect.yieldNow(), work),
          Effect.sync(() => narrations.delete(runId)),
        ),
      );
    narrations.set(runId, fiber);
    return fiber;
  };

  const takeOver = (head: Head, narrate: Narrate): Effect.Effect<void, EventsError> =>
    Effect.gen(function* () {
      const stored = yield* db.patiently(writer.takeOver(head));
      const ref = { runId: head.run_id, sessionKey: head.session_key };
      if (stored)
        yield* narrateInto(writer.claim(ref, "stored", head.journal, stored.length), narrate, stored);
    });

  /** Waits for a step, and fails if the narration that it depends on does. */
  const unlessFailed = <A>(
    step: Effect.Effect<A, EventsError>,
    narration: Fiber.Fiber<void, EventsError> | undefined,
  ) => (narration ? Effect.raceFirst(step, Effect.andThen(Fiber.join(narration), Effect.never)) : step);

  /** The run's row, which is made from the Gateway's transcript if no process has written one. */
  const storedHead = (ref: RunRef, narrate: Narrate): Effect.Effect<Head, EventsError> =>
    Effect.gen(function* () {
      const { runId } = ref;
      if (!writer.claims.has(runId)) {
        const head = yield* headOf(runId);
        if (head) return head;
      }
      let claim = writer.claims.get(runId);
      if (claim === undefined) {
        claim = writer.claim(ref, "found");
        startNarration(runId, narrateInto(claim, narrate, []));
      }
      const narration = narrations.get(runId);
      yield* unlessFailed(claim.settled.await, narration).pipe(
        Effect.timeoutFail({
          duration: patienceMs,
          onTimeout: () => unavailable({ message: "The run could not be stored." }),
        }),
      );
      const head = yield* headOf(runId);
      return head ?? (yield* Effect.andThen(narration ? Fiber.join(narration) : Effect.void, noRun(runId)));
    });

  const eventsAfter = (
    runId: string,
    start: Cursor,
    narrate: Narrate,
  ): Stream.Stream<OpenClawEvent, EventsError> =>
    Stream.paginateChunkEffect(start, (cursor) =>
      Effect.gen(function* () {
        const { head, events } = yield* unlessFailed(tail.next(runId, cursor), narrations.get(runId));
        if (events.length === 0) {
          if (head?.journal !== cursor.journal || head.ended) return yield* expired(cursor);
          startNarration(runId, takeOver(head, narrate));
        }
        const next = { ...cursor, seq: cursor.seq + events.length };
        return [
          Chunk.unsafeFromArray(events),
          events.some(isTerminal) ? Option.none() : Option.some(next),
        ] as const;
      }),
    );

  return {
    locate: (runId) =>
      Effect.map(
        db.query(readHeads(sql, [runId])),
        ([head]) => head && { runId, sessionKey: head.session_key },
      ),
    recall: (runId) =>
      Effect.map(
        db.query(sql<{
          event: string;
        }>`SELECT e.event FROM openclaw_runs r JOIN openclaw_events e ON e.journal = r.journal
        WHERE r.run_id = ${runId} AND r.ended = 1 ORDER BY e.seq DESC LIMIT 1`),
        ([last]): RunResult | undefined => last && JSON.parse(last.event).data,
      ),
    open: (ref, after, narrate) =>
      Effect.gen(function* () {
        const cursor = after === undefined ? undefined : yield* parseCursor(after);
        const { journal, session_key } = yield* storedHead(ref, narrate);
        if (session_key !== ref.sessionKey) return yield* noRun(ref.runId);
        if (cursor === undefined) return eventsAfter(ref.runId, { journal, seq: 0 }, narrate);
        const [last] = yield* db.patiently(
          sql<{
            event: string;
          }>`SELECT event FROM openclaw_events WHERE journal = ${journal} AND seq = ${Math.min(cursor.seq, 2 ** 31 - 1)}`,
        );
        if (cursor.journal !== journal || last === undefined) return yield* expired(cursor);
        return isTerminal(JSON.parse(last.event)) ? Stream.empty : eventsAfter(ref.runId, cursor, narrate);
      }),
  };
};
