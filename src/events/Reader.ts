import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import { type ConnectionFailed, CursorExpired } from "../domain/errors.js";
import type { Log } from "./Log.js";

/** What a slow reader may hold on to beyond retention. */
const batchSize = 1024;

const origins = new WeakMap<object, () => Reader<unknown>>();

/** A new reader of what a stream would give, if it is nothing but a reader's stream. */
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
      type Pull = Effect.Effect<
        Chunk.Chunk<OpenClawEvent>,
        Option.Option<E | ConnectionFailed | CursorExpired>
      >;
      const pull = (): Pull => {
        const next = reader.take();
        if (next === undefined) return Effect.flatMap(more, pull);
        return Array.isArray(next)
          ? Effect.succeed(Chunk.unsafeFromArray(next))
          : Effect.fail(Option.fromNullable(next.error));
      };
      return Stream.repeatEffectChunkOption(Effect.suspend(pull));
    });
    origins.set(stream, () => new Reader(log, seq, skipRetold));
    return stream;
  }
}
