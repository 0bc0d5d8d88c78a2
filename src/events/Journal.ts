import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Context from "effect/Context";
import * as Either from "effect/Either";
import type { EventData, EventType, OpenClawEvent } from "../domain/Event.js";
import { type ConnectionFailed, CursorExpired, type InvalidInput } from "../domain/errors.js";
import { cursorPrefix, parseCursor } from "./cursor.js";
import { Log } from "./Log.js";
import { Reader } from "./Reader.js";

/** Whom an event is about. */
export interface Subject {
  readonly runId?: string | undefined;
  readonly sessionId?: string | undefined;
  readonly sessionKey?: string | undefined;
  readonly taskId?: string | undefined;
  readonly agentId?: string | undefined;
}

/** Where an event came from, when there is something to say. */
export interface Origin {
  readonly recovered?: boolean | undefined;
  readonly raw?: unknown;
}

/** Records one event of a known subject. */
export type Emit = <Type extends EventType>(type: Type, data: EventData<Type>, origin?: Origin) => void;

export const defaultRetentionBytes = 64 * 1024 * 1024;

/** An upper estimate of the heap that an event holds: its objects, and two bytes a character. */
const weigh = (event: OpenClawEvent): number => {
  const raw = event.raw === undefined ? 0 : 3 * JSON.stringify(event.raw).length;
  if (event.type === "assistant.delta" || event.type === "thinking.delta") {
    return 320 + 2 * event.data.delta.length + raw;
  }
  // The margin also pays for the record that the client keeps of a run while its events last.
  return 900 + 2 * JSON.stringify(event.data).length + raw;
};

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

  /** A log for one run or task. It answers only to cursors from now on, unless it is `complete`. */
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
    const draft: Record<string, unknown> = { version: 1, id: this.prefix + seq, ts: this.now(), type, data };
    if (subject.runId !== undefined) draft.runId = subject.runId;
    if (subject.sessionId !== undefined) draft.sessionId = subject.sessionId;
    if (subject.sessionKey !== undefined) draft.sessionKey = subject.sessionKey;
    if (subject.agentId !== undefined) draft.agentId = subject.agentId;
    if (subject.taskId !== undefined) draft.taskId = subject.taskId;
    if (origin?.recovered) draft.recovered = true;
    if (origin?.raw !== undefined) draft.raw = origin.raw;
    const event = draft as unknown as OpenClawEvent;
    const entry = { seq, bytes: weigh(event), event, log };
    this.bytes += entry.bytes;
    // Room is made first, so that the newest event is readable however large it is.
    for (let old = this.all.oldest; old && this.bytes > this.maxBytes; old = this.all.oldest) {
      this.bytes -= old.bytes;
      this.all.dropOldest();
      old.log?.dropOldest();
    }
    this.all.push(entry);
    log?.push(entry);
    return event;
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

export class Journal extends Context.Tag("@openclaw/sdk/Journal")<Journal, MemoryJournal>() {}
