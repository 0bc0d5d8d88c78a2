import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Stream from "effect/Stream";
import { iterate, settle } from "./settle.js";
import type { Abortable, Handlers } from "./types.js";

export type Extras = Handlers & Abortable;

/** What cannot be mapped: the calls that start runs, and the handle of a run. */
export interface RunCover {
  readonly start: (call: Effect.Effect<unknown, unknown>, extras: Extras, waits: boolean) => Promise<unknown>;
  readonly handle: (value: object) => object | undefined;
}

const mayStartRun: ReadonlySet<string> = new Set(["run", "create", "start", "attach", "send"]);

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

const isStream = (value: unknown): value is Stream.Stream<unknown, unknown> =>
  Predicate.hasProperty(value, Stream.StreamTypeId);

const hasCalls = (value: unknown): value is object =>
  Predicate.isRecord(value) && Object.values(value).some(Predicate.isFunction);

/** Gives the function that turns a service or handle, and the handles that its calls give, into the Promise API. */
export const makeCover = (runs: RunCover): ((service: object) => Record<string, unknown>) => {
  const coverResult = (value: unknown): unknown => {
    if (Array.isArray(value)) return hasCalls(value[0]) ? value.map(coverResult) : value;
    if (isStream(value)) return iterate(value);
    if (hasCalls(value)) return runs.handle(value) ?? cover(value);
    return Predicate.hasProperty(value, "task") && hasCalls(value.task) ? cover(value) : value;
  };

  const coverCall =
    (name: string, call: (...args: Array<unknown>) => unknown, waits = false) =>
    (...args: Array<unknown>): unknown => {
      const [last, extras] = splitExtras(args.at(-1));
      const out = call(...args.slice(0, -1), last);
      if (!Effect.isEffect(out))
        return isStream(out) ? { [Symbol.asyncIterator]: () => iterate(out, extras.signal) } : out;
      const effect = out as Effect.Effect<unknown, unknown>;
      return (mayStartRun.has(name) ? runs.start(effect, extras, waits) : settle(effect, extras.signal)).then(
        coverResult,
      );
    };

  const coverField = (service: object, name: string, field: unknown): unknown => {
    // Every `run` waits for the result, except an agent's, which gives a handle.
    if (Predicate.isFunction(field))
      return coverCall(name, field as () => unknown, name === "run" && !("isDefault" in service));
    if (isStream(field) || Effect.isEffect(field)) return coverCall(name, () => field);
    return hasCalls(field) ? cover(field) : field;
  };

  const cover = (service: object): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(service).map(([name, field]) => [name, coverField(service, name, field)]),
    );
  return cover;
};
