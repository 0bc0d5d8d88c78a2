import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

/** Reads a variable through Effect's `Config`. One that is set to nothing, as in a blank line of an env file, counts as unset. */
export const variable = (name: string): Effect.Effect<string | undefined, InvalidInput> =>
  Config.string(name).pipe(
    Config.withDefault(""),
    Effect.mapBoth({
      onSuccess: (value) => value.trim() || undefined,
      onFailure: () => invalid(name, "it cannot be read"),
    }),
  );
