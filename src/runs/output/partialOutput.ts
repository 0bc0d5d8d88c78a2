import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { Allow, parse } from "partial-json";
import type { OpenClawEvent } from "../../domain/Event.js";
import { unfinishedJson } from "./findJson.js";

/**
 * The JSON of a value of type `A`, while the model is still writing it. Any field may be missing, and a string may be
 * cut short. No schema has decoded it, so what JSON has no form for, such as a `Date`, is `unknown`.
 */
export type PartialOutput<A> = A extends string
  ? string
  : A extends number | boolean | null
    ? A
    : A extends ReadonlyArray<infer Item>
      ? ReadonlyArray<PartialOutput<Item>>
      : A extends Date | URL | Uint8Array | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
        ? unknown
        : A extends object
          ? { readonly [Key in keyof A]?: PartialOutput<Exclude<A[Key], undefined>> }
          : unknown;

/** Numbers are not allowed to be partial, because the first digits of a price are a wrong price. */
const parsePartial = Option.liftThrowable((json: string): unknown =>
  parse(json, Allow.OBJ | Allow.ARR | Allow.STR),
);

/** A message is parsed again once it has grown by this factor, so that a long answer costs linear time. */
const growth = 1.005;

/** The JSON in a run's latest message, each time that it changes. A completed run's last value is whole. */
export const partialValues = <E>(events: Stream.Stream<OpenClawEvent, E>): Stream.Stream<unknown, E> =>
  Stream.suspend(() => {
    let message = { id: "", text: "", parsedLength: 0 };
    let shown: string | undefined;

    const ifChanged = (value: unknown): ReadonlyArray<unknown> => {
      const json = JSON.stringify(value);
      if (json === undefined || json === shown) return [];
      shown = json;
      return [value];
    };
    const parseMessage = (): ReadonlyArray<unknown> => {
      message.parsedLength = message.text.length;
      const json = Option.fromNullable(unfinishedJson(message.text));
      return Option.toArray(Option.flatMap(json, parsePartial)).flatMap(ifChanged);
    };

    return Stream.mapConcat(events, ({ type, data }) => {
      if (type === "run.completed") return ifChanged(data.output?.value);
      if (type === "assistant.message") {
        // A mask would look like any other string, so masked text gives no value.
        message = { id: data.messageId, text: data.masked ? "" : data.text, parsedLength: 0 };
        return parseMessage();
      }
      if (type !== "assistant.delta") return [];
      if (data.messageId !== message.id) message = { id: data.messageId, text: "", parsedLength: 0 };
      message.text += data.delta;
      return message.text.length >= message.parsedLength * growth ? parseMessage() : [];
    });
  });
