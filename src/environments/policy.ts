import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type InvalidInput, Unsupported } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { EnvironmentProvider } from "./EnvironmentProvider.js";

const byName = <A>(value: Schema.Schema<A>) => Schema.optional(Schema.Record({ key: Schema.String, value }));

export const policyFields = {
  sandbox: Schema.optional(Schema.Boolean),
  network: Schema.optional(Schema.Union(Schema.Literal("open", "none"), Schema.Array(Name))),
  env: byName(Schema.UndefinedOr(Schema.String)),
  secrets: byName(Schema.Object.annotations({ identifier: "a Config or { file }, never the value itself" })),
};

const isProvider = (value: unknown): value is EnvironmentProvider => {
  const { id, capabilities, prepare } = (value ?? {}) as Partial<EnvironmentProvider>;
  return typeof id === "string" && capabilities instanceof Object && typeof prepare === "function";
};

const decodeProvider = decodeInput(
  Schema.declare(isProvider, { identifier: "a provider, such as Environment.worktree({ cwd })" }),
  "environment",
);
const decodePolicy = decodeInput(Schema.Struct(policyFields), "environment");

const onlyTheRunner = "Runner.provider in @openclaw/sdk/node does.";

/** Refuses a provider that is asked for what it cannot enforce. */
export const checkProvider = (
  value: unknown,
): Effect.Effect<EnvironmentProvider, InvalidInput | Unsupported> =>
  Effect.gen(function* () {
    const provider = yield* decodeProvider(value);
    const { sandbox, network = "open", env = {}, secrets = {} } = yield* decodePolicy(provider.policy ?? {});
    const demands = [
      ["sandbox", sandbox, "enforce a sandbox. Set one in the Gateway's configuration instead."],
      ["networkPolicy", network !== "open", "enforce a network policy. Restrict the Gateway's host instead."],
      [
        "secrets",
        Object.keys({ ...env, ...secrets }).length > 0,
        `bind variables to a run. ${onlyTheRunner}`,
      ],
    ] as const;
    for (const [feature, demanded, what] of demands) {
      if (demanded && !provider.capabilities[feature])
        return yield* new Unsupported({ feature, message: `The ${provider.id} provider cannot ${what}` });
    }
    return provider;
  });
