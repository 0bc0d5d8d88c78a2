import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Either from "effect/Either";
import type { EventData, EventType, OpenClawEvent } from "../domain/Event.js";
import { type ConnectionFailed, CursorExpired, type InvalidInput } from "../domain/errors.js";
import { cursorPrefix, parseCursor } from "./cursor.js";
import { makeEvent, type Origin, Piece, type Subject, weigh } from "./entries.js";
import { type Entry, Log } from "./Log.js";
import { Reader } from "./Reader.js";

/** Records one event of a known subject. */
export type Emit = <Type extends EventType>(type: Type, data: EventData<Type>, origin?: Origin) => void;

export const defaultRetentionBytes = 64 * 1024 * 1024;

/** Numbers every event that this client sees, and keeps the newest that fit in `maxBytes`. */
export class MemoryJournal {
  private readonly id = bytesToHex(randomBytes(6));
  private readonly prefix = cursorPrefix(this.id);
  private seq = 0;
  private bytes = 0;
  private readonly all = new Log<never>(0);

  constructor(
    private readonly maxBytes: number,
    private readonly now: () => number,
  ) {}

  /** Opens a log for one run or task. It refuses cursors from before it was opened, unless it is `complete`. */
  openLog(options: { readonly complete?: boolean; readonly retold?: boolean } = {}): Log {
    return new Log(options.complete ? 0 : this.seq, options.retold);
  }

  append<Type extends EventType>(
    log: Log | undefined,
    subject: Subject,
    type: Type,
    data: EventData<Type>,
    origin?: Origin,
  ): OpenClawEvent {
    const seq = ++this.seq;
    const event = makeEvent(this.prefix + seq, this.now(), type, data, subject, origin);
    this.keep({ seq, bytes: weigh(event), event, log });
    return event;
  }

  /**
   * A faster `append` for a piece of a run's text that has no `raw` or `recovered` mark, which is what most events are.
   */
  appendPiece(log: Log, subject: Subject, { messageId, delta }: EventData<"assistant.delta">): Entry {
    const last = log.newest;
    const head =
      last instanceof Piece && last.head.messageId === messageId && last.head.sessionId === subject.sessionId
        ? last.head
        : { ...subject, cursorPrefix: this.prefix, messageId };
    const piece = new Piece(++this.seq, log, head, this.now(), delta);
    this.keep(piece);
    return piece;
  }

  private keep(entry: Entry): void {
    this.bytes += entry.bytes;
    // Room is made first, so that the newest event is readable however large it is.
    for (let old = this.all.oldest; old && this.bytes > this.maxBytes; old = this.all.oldest) {
      this.bytes -= old.bytes;
      this.all.dropOldest();
      old.log?.dropOldest();
    }
    this.all.push(entry);
    entry.log?.push(entry);
  }

  /** Reads a log from its start, or after a cursor. */
  read<E>(log: Log<E>, after?: string): Either.Either<Reader<E>, InvalidInput | CursorExpired> {
    if (after === undefined && log.truncated) {
      const message =
        "The first events are past retention. Read on from a later cursor, or raise `retention`.";
      return Either.left(new CursorExpired({ message }));
    }
    return Either.map(this.position(log, after), (seq) => new Reader(log, seq, false));
  }

  /** Reads what a log still holds, whether or not that is all of it. */
  readRetained<E>(log: Log<E>): Reader<E> {
    return new Reader(log, log.floor, false);
  }

  /** Reads everything that the client sees, from now on or after a cursor. */
  readAll(after?: string): Either.Either<Reader<never>, InvalidInput | CursorExpired> {
    const start = after === undefined ? Either.right(this.seq) : this.position(this.all, after);
    return Either.map(start, (seq) => new Reader(this.all, seq, true));
  }

  /** Ends the client-wide stream. */
  close(error: ConnectionFailed): void {
    this.all.end(error);
  }

  private position<E>(log: Log<E>, after?: string): Either.Either<number, InvalidInput | CursorExpired> {
    if (after === undefined) return Either.right(log.floor);
    return Either.flatMap(parseCursor(after), ({ journal, seq }) => {
      const foreign = journal !== this.id || seq > this.seq;
      if (!foreign && seq >= log.floor) return Either.right(seq);
      const cause = foreign ? "from another journal, such as an earlier process's" : "past retention";
      const message = `The cursor is ${cause}. Read from the start instead, or keep a durable journal.`;
      return Either.left(new CursorExpired({ cursor: after, message }));
    });
  }
}
