import * as Schedule from "effect/Schedule";
import type { GatewayError, OutcomeUnknown } from "../../domain/errors.js";

/** For a message that a busy or restarting Gateway has refused for now. */
export const whileRefusedForNow = {
  schedule: Schedule.exponential("200 millis").pipe(
    Schedule.union(Schedule.spaced("5 seconds")),
    Schedule.upTo("5 minutes"),
  ),
  while: (error: GatewayError | OutcomeUnknown): boolean =>
    error._tag === "RequestRefused" && error.retryable && error.reason !== "run-ended",
};
