import type * as Effect from "effect/Effect";
import { identity } from "effect/Function";
import * as Predicate from "effect/Predicate";
import type * as Stream from "effect/Stream";
import { iterate, settle } from "./settle.js";
import type { Abortable, Handlers } from "./types.js";

export type Extras = Handlers & Abortable;

/** Takes the Promise API's own options out of an argument. Data of the same names is never a signal or a function. */
export const splitExtras = <A>(argument: A): readonly [rest: A, extras: Extras] => {
  if (!Predicate.isRecord(argument)) return [argument, {}];
  const isExtra = ([name, value]: [string, unknown]): boolean =>
    name === "signal"
      ? value === undefined || value instanceof AbortSignal
      : (name === "onApproval" || name === "onQuestion") &&
        (value === undefined || Predicate.isFunction(value));
  const entries = Object.entries(argument);
  if (!entries.some(isExtra)) return [argument, {}];
  return [
    Object.fromEntries(entries.filter((entry) => !isExtra(entry))) as A,
    Object.fromEntries(entries.filter(isExtra)),
  ];
};

/** Any call's last argument may hold a signal. */
const splitArguments = <Args extends Array<unknown>>(
  args: Args,
): readonly [Args, AbortSignal | undefined] => {
  const [last, { signal }] = splitExtras(args.at(-1));
  return [[...args.slice(0, -1), last] as Args, signal];
};

/** A call as one that gives a Promise, with its value passed through `cover`. */
export const coveredBy =
  <Args extends Array<unknown>, A, B>(
    call: (...args: Args) => Effect.Effect<A, unknown>,
    cover: (value: A) => B,
  ) =>
  (...given: Args): Promise<B> => {
    const [args, signal] = splitArguments(given);
    return settle(call(...args), signal).then(cover);
  };

export const promised = <Args extends Array<unknown>, A>(
  call: (...args: Args) => Effect.Effect<A, unknown>,
): ((...args: Args) => Promise<A>) => coveredBy(call, identity);

export const listOf = <Args extends Array<unknown>, A, B>(
  call: (...args: Args) => Effect.Effect<ReadonlyArray<A>, unknown>,
  cover: (value: A) => B,
): ((...args: Args) => Promise<ReadonlyArray<B>>) => coveredBy(call, (all) => all.map((one) => cover(one)));

/** Each loop over the iterable runs the stream anew. */
export const iterable =
  <Args extends Array<unknown>, A>(call: (...args: Args) => Stream.Stream<A, unknown>) =>
  (...given: Args): AsyncIterable<A> => {
    const [args, signal] = splitArguments(given);
    return { [Symbol.asyncIterator]: () => iterate(call(...args), signal) };
  };
