import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { mostVariableChars } from "../companion/protocol.js";
import { isVariableName } from "../companion/shellText.js";
import type { CommandPolicy } from "../confinement/commands.js";
import { sandboxFields } from "../domain/commandPolicy.js";
import { type InvalidInput, Unsupported } from "../domain/errors.js";
import { decodeInput, invalid } from "../domain/input.js";
import { present } from "../domain/values.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { EnvironmentLease, EnvironmentPolicy, EnvironmentProvider } from "./EnvironmentProvider.js";
import { readSecrets } from "./secrets.js";

const byName = <A>(value: Schema.Schema<A>) =>
  Schema.optional(
    Schema.Record({ key: Schema.String, value }).pipe(
      Schema.filter((variables) => Object.keys(variables).every(isVariableName), {
        message: () => "a variable's name has only letters, digits and _, and does not begin with a digit",
      }),
    ),
  );

const Value = Schema.String.pipe(
  Schema.filter((text) => !text.includes("\0"), { message: () => "must not hold a NUL character" }),
);

export const policyFields = {
  ...sandboxFields,
  env: byName(Schema.UndefinedOr(Value)),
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

const builtInsDo = "Environment.directory, worktree and scratch can, with the companion.";

/** Gives the provider the run's own `sandbox` and `network`, and refuses it if it cannot enforce what it is asked for. */
export const checkProvider = (
  value: unknown,
  ofRun: Pick<EnvironmentPolicy, "sandbox" | "network"> = {},
): Effect.Effect<EnvironmentProvider, InvalidInput | Unsupported> =>
  Effect.gen(function* () {
    const provider = yield* decodeProvider(value);
    const own = yield* decodePolicy(provider.policy ?? {});
    for (const name of ["sandbox", "network"] as const)
      if (own[name] !== undefined && ofRun[name] !== undefined && `${own[name]}` !== `${ofRun[name]}`)
        return yield* invalid(name, "the run and its environment differ in it. Give it in one place");
    const added = present({ sandbox: ofRun.sandbox, network: ofRun.network });
    const { sandbox, network = "open", env = {}, secrets = {} } = { ...own, ...added };
    const demands = [
      ["sandbox", sandbox, "enforce a sandbox"],
      ["networkPolicy", network !== "open", "enforce a network policy"],
      ["secrets", Object.keys({ ...env, ...secrets }).length > 0, "bind variables to a run"],
    ] as const;
    for (const [feature, demanded, what] of demands) {
      if (demanded && !provider.capabilities[feature])
        return yield* new Unsupported({
          feature,
          message: `The ${provider.id} provider cannot ${what}. ${builtInsDo}`,
        });
    }
    if (Object.keys(added).length === 0) return provider;
    const { id, capabilities, policy } = provider;
    return {
      id,
      capabilities,
      policy: { ...policy, ...added },
      prepare: (request) => provider.prepare(request),
    };
  });

/** What the companion is to enforce for a lease. This reads its secrets, and has the run mask them. */
export const commandPolicyOf = Effect.fnUntraced(function* (
  run: ActiveRun,
  { policy }: EnvironmentProvider,
  { enforce }: EnvironmentLease,
): Effect.fn.Return<CommandPolicy, InvalidInput> {
  // A provider that has a sandbox of its own needs none from the companion, not even for an end user.
  if (enforce === undefined) return { sandbox: policy?.sandbox === undefined ? undefined : false };
  const { sandbox, network, env = {} } = yield* decodePolicy(enforce);
  const secrets = yield* readSecrets(enforce.secrets);
  Object.values(secrets).forEach(run.secrets.addOfLease);
  const variables = { ...(present(env) as Record<string, string>), ...secrets };
  if (JSON.stringify(variables).length > mostVariableChars)
    return yield* invalid("env", `with the secrets, it is longer than ${mostVariableChars} characters`);
  return { sandbox, network, variables };
});
