import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { Core } from "../Core.js";
import type { OpenClawEvent } from "../domain/Event.js";
import type { EventsError } from "../domain/errors.js";
import { choice, decodeInput } from "../domain/input.js";
import { textToAppend } from "../domain/masks.js";
import type { RunRef } from "../domain/RunResult.js";
import { parseCursor } from "../events/cursor.js";
import type { CursorOptions } from "../events/Feeds.js";

import type { RunRecord } from "../runs/RunRecord.js";

/** Where a run's stream begins. */
export interface EventsOptions extends CursorOptions {
  /** `restart` replays the run from its start instead of failing with `CursorExpired`. */
  readonly onExpired?: "fail" | "restart" | undefined;
}

export type RunEvents = Stream.Stream<OpenClawEvent, EventsError>;

const decodeOptions = decodeInput(
  Schema.Struct({
    after: Schema.optional(Schema.String),
    onExpired: Schema.optional(choice("fail", "restart")),
  }),
  "options",
);

/**
 * Opens a run's stream, which after the terminal event is `Stream.empty` itself, so that a route can tell without
 * waiting. `known` is a record that the caller holds, which the client may have forgotten.
 */
export const openRunEvents = (
  { engine, journal }: Core,
  ref: string | RunRef,
  options: EventsOptions = {},
  known?: RunRecord,
): Effect.Effect<RunEvents, EventsError> =>
  Effect.gen(function* () {
    const { after, onExpired } = yield* decodeOptions(options);
    if (after !== undefined) yield* parseCursor(after);
    const durable = yield* engine.durable;

    const open = (cursor: string | undefined): Effect.Effect<RunEvents, EventsError> =>
      Effect.gen(function* () {
        if (durable) {
          const located = known?.ref ?? (yield* engine.locate(ref));
          return yield* durable.open(located, cursor, engine.narrate(located));
        }
        let record = known ?? (yield* engine.find(ref));
        // The transcript still has what retention took.
        if (cursor === undefined && record.log.truncated && !record.active)
          record = yield* engine.retell(record.ref);
        const reader = yield* journal.read(record.log, cursor);
        return reader.finished ? Stream.empty : reader.toStream();
      });

    if (onExpired !== "restart") return yield* open(after);
    const events = yield* Effect.catchTag(open(after), "CursorExpired", () => open(undefined));
    if (events === Stream.empty) return events;
    // A reader that is overtaken later starts over too, once.
    return Stream.catchTag(events, "CursorExpired", () => Stream.unwrap(open(undefined)));
  });

/** The text of a run as it comes, with a blank line between messages. */
export const textOfEvents = <E>(events: Stream.Stream<OpenClawEvent, E>): Stream.Stream<string, E> =>
  Stream.suspend(() => {
    const shown = new Map<string, string>();
    let current: string | undefined;
    const show = (messageId: string, piece: string): ReadonlyArray<string> => {
      if (piece === "") return [];
      const gap = current === undefined || current === messageId ? "" : "\n\n";
      current = messageId;
      shown.set(messageId, (shown.get(messageId) ?? "") + piece);
      return [gap + piece];
    };
    return Stream.mapConcat(events, ({ type, data }) => {
      if (type === "assistant.delta") return show(data.messageId, data.delta);
      if (type !== "assistant.message") return [];
      const before = shown.get(data.messageId) ?? "";
      const rest = textToAppend(before, data.text);
      // A stream is trimmed, so an earlier message can gain its last line break when its stored row is read.
      if (rest?.trim() === "" && current !== data.messageId) return [];
      // The rest of a message would make no sense after another message, so there the whole comes again.
      if (rest === "" || (rest !== undefined && (before === "" || current === data.messageId)))
        return show(data.messageId, rest);
      shown.delete(data.messageId);
      current = "";
      return show(data.messageId, data.text);
    });
  });
