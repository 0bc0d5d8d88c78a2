import { readFile } from "node:fs/promises";
import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type { InvalidInput } from "../../domain/errors.js";
import { choice, decodeInput, invalid, Name } from "../../domain/input.js";
import type { EnvironmentPolicy, SecretReference } from "../../environments/EnvironmentProvider.js";
import { policyFields } from "../../environments/policy.js";

/** What a runner checks out, and the Gateway that it starts. Of this process's variables, that gets only `PATH`. */
export interface RunnerOptions extends EnvironmentPolicy {
  /** A path or URL that `git fetch` takes. */
  readonly repo: string;
  /** A branch, tag or full commit id. The default is `HEAD`. */
  readonly ref?: string | undefined;
  /** The Gateway's `openclaw.json`, with at least a model. `${NAME}` in it refers to one of the `secrets`. */
  readonly config: Readonly<Record<string, unknown>>;
  /** The installed `openclaw` program, with any arguments before its own. The default is `openclaw`. */
  readonly command?: string | ReadonlyArray<string> | undefined;
  /** Costly artifacts to collect besides the patch and the log. `workspace` is the checkout as a `.tar.gz`. */
  readonly collect?: ReadonlyArray<"trajectory" | "workspace"> | undefined;
}

export const decodeRunnerOptions = decodeInput(
  Schema.Struct({
    ...policyFields,
    repo: Name,
    ref: Schema.optional(Name),
    config: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
    command: Schema.optional(Schema.Union(Name, Schema.NonEmptyArray(Name))),
    collect: Schema.optional(Schema.Array(choice("trajectory", "workspace"))),
  }),
  "environment",
);

const readSecret = (name: string, reference: SecretReference): Effect.Effect<string, InvalidInput> => {
  const field = `secrets.${name}`;
  const value = Config.isConfig(reference)
    ? Effect.mapBoth(reference, {
        onSuccess: (secret) => Redacted.value(secret as Redacted.Redacted),
        onFailure: () => invalid(field, "its Config has no value"),
      })
    : Effect.tryPromise({
        try: () => readFile((reference as { file: string }).file, "utf8"),
        catch: (error) =>
          invalid(
            field,
            `expected a Config or a readable { file } (${(error as NodeJS.ErrnoException).code})`,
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

export const readSecrets = (
  secrets: EnvironmentPolicy["secrets"] = {},
): Effect.Effect<Record<string, string>, InvalidInput> =>
  Effect.all(
    Object.fromEntries(Object.entries(secrets).map(([name, from]) => [name, readSecret(name, from)])),
  );
