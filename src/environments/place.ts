import * as Effect from "effect/Effect";
import type { Place } from "../runs/Placement.js";
import type { Plan } from "../runs/params.js";

/** Where a plan runs. */
export const placeFor =
  (_plan: Plan): Place =>
  () =>
    Effect.succeed({});
