import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { EnvironmentPolicy, SecretReference } from "./EnvironmentProvider.js";

/** This file is also bundled for browsers, so it imports nothing of Node. */
const readText = (file: string): Promise<string> =>
  process.getBuiltinModule("node:fs/promises").readFile(file, "utf8");

const readSecret = (name: string, reference: SecretReference): Effect.Effect<string, InvalidInput> => {
  const field = `secrets.${name}`;
  const value = Config.isConfig(reference)
    ? Effect.mapBoth(reference, {
        onSuccess: (secret) => Redacted.value(secret as Redacted.Redacted),
        onFailure: () => invalid(field, "its Config has no value"),
      })
    : Effect.tryPromise({
        try: () => readText((reference as { file: string }).file),
        catch: (error) =>
          invalid(
            field,
            `expected a Config or a readable { file } (${(error as { code?: string }).code ?? "a file needs Node 20.16 or later"})`,
          ),
      });
  return value.pipe(
    Effect.map((text) => text.trim()),
    Effect.filterOrFail(
      (text) => text !== "" && !text.includes("\0"),
      () => invalid(field, "it is empty, or no text"),
    ),
  );
};

/** Reads each secret in this process, which may be on another machine than the Gateway. */
export const readSecrets = (
  secrets: EnvironmentPolicy["secrets"] = {},
): Effect.Effect<Record<string, string>, InvalidInput> =>
  Effect.all(
    Object.fromEntries(Object.entries(secrets).map(([name, from]) => [name, readSecret(name, from)])),
  );
