import * as Channel from "effect/Channel";
import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import { type ConnectionFailed, CursorExpired } from "../domain/errors.js";
import type { Log } from "./Log.js";

/**
 * The most events that a reader takes at once. A slow reader keeps them in memory even after retention has dropped
 * them.
 */
const batchSize = 1024;

type Events<E> = Channel.Channel<Chunk.Chunk<OpenClawEvent>, unknown, E, unknown, unknown>;

const origins = new WeakMap<object, () => Reader<unknown>>();

/**
 * If a stream comes straight from a reader, this gives a new reader at the same place, so that the stream can be
 * skipped.
 */
export const readerBehind = (stream: object): Reader<unknown> | undefined => origins.get(stream)?.();

/** A place in a log. It buffers nothing, so a slow one costs nobody else anything. */
export class Reader<E> {
  constructor(
    readonly log: Log<E>,
    private seq: number,
    private readonly skipRetold: boolean,
  ) {}

  /** The next events, how the log ended, or `undefined` when there is nothing yet. */
  take(): Array<OpenClawEvent> | { readonly error?: E | ConnectionFailed | CursorExpired } | undefined {
    if (this.seq < this.log.floor) {
      const message =
        "This reader fell behind by more than the journal keeps. Read faster, or raise `retention`.";
      return { error: new CursorExpired({ message }) };
    }
    const entries = this.log.after(this.seq, batchSize);
    if (entries.length === 0) return this.log.ending;
    const events: Array<OpenClawEvent> = [];
    for (const entry of entries) {
      this.seq = entry.seq;
      if (!(this.skipRetold && entry.log?.retold)) events.push(entry.event);
    }
    return events;
  }

  /** Whether the log has ended well and this reader has had all of it. */
  get finished(): boolean {
    const { log, seq } = this;
    return log.ending !== undefined && !log.ending.error && log.after(seq, 1).length === 0;
  }

  /** Each run of the stream starts from where this reader stands now. */
  toStream(): Stream.Stream<OpenClawEvent, E | ConnectionFailed | CursorExpired> {
    const { log, seq, skipRetold } = this;
    const stream = Stream.suspend(() => {
      const reader = new Reader(log, seq, skipRetold);
      const more = Effect.async<void>((resume) => {
        const wake = (): void => resume(Effect.void);
        log.notify(wake);
        // The fiber may have yielded since it last looked.
        if (log.ending !== undefined || log.after(reader.seq, 1).length > 0) wake();
        return Effect.sync(() => log.cancelNotice(wake));
      });
      // This builds the channel by hand, because each operator between the log and the reader costs time for every
      // event.
      const wait = Channel.fromEffect(more);
      const read = (): Events<E | ConnectionFailed | CursorExpired> => {
        const next = reader.take();
        if (next === undefined) return Channel.flatMap(wait, read);
        if (Array.isArray(next)) return Channel.flatMap(Channel.write(Chunk.unsafeFromArray(next)), read);
        return next.error ? Channel.fail(next.error) : Channel.void;
      };
      return Stream.fromChannel(read());
    });
    origins.set(stream, () => new Reader(log, seq, skipRetold));
    return stream;
  }
}
