import * as Effect from "effect/Effect";
import { RequestRefused, Unsupported } from "../domain/errors.js";

/** The `code` of a `RequestRefused` for a method, or the params in its `reason`, that this Gateway lacks. */
export const unsupportedCode = "UNSUPPORTED";

/** Reports a method or param that this Gateway lacks as `Unsupported`. */
export const orUnsupported = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E | Unsupported, R> =>
  Effect.mapError(self, (error) =>
    error instanceof RequestRefused && error.code === unsupportedCode
      ? new Unsupported({
          feature: error.reason ? `${error.method} ${error.reason}` : error.method,
          message: error.message,
        })
      : error,
  );
