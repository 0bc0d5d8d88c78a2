import * as Record from "effect/Record";

/** Drops the fields that are `undefined`, so that what the Gateway did not give is absent. */
export const present = <const A extends object>(value: A): A =>
  Record.filter(value as Record<string, unknown>, (field) => field !== undefined) as A;

/** One of the values that the SDK knows, or `"unknown"` for a newer Gateway's. */
export const knownOr = <const A extends string>(known: ReadonlyArray<A>, value: unknown): A | "unknown" =>
  known.find((candidate) => candidate === value) ?? "unknown";
