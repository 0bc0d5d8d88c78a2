// Chooses the variables that a Gateway of ours gets. It installs a plugin from the network for each variable whose
// name it knows, such as MODEL_API_KEY, so values travel under names of our own and the config is rewritten to match.
import * as Effect from "effect/Effect";
import { isRecord } from "effect/Predicate";
import * as Record from "effect/Record";
import type { InvalidInput } from "../../domain/errors.js";
import { invalid } from "../../domain/input.js";
import { type GatewayConfig, merged, valueAt } from "../gatewayConfig.js";
import { knownProviders, providersOf } from "./providers.js";

/** How to find programs, reach the network and tell the time. These keep their names. */
export const hostVariables: ReadonlyArray<string> = [
  ...["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]),
  ...["PATH", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "LANG", "TZ"],
];

const ownName = (name: string): string => `OPENCLAW_SDK_SECRET_${name}`;

/** Renames each variable that a config refers to, as `${NAME}` in a text or as `{ source: "env", id: "NAME" }`. */
const renamed = (value: unknown, rename: (name: string) => string): unknown => {
  // A second dollar sign makes it plain text.
  if (typeof value === "string")
    return value.replace(/(?<!\$)\$\{([A-Z_][A-Z0-9_]*)\}/g, (_, name) => `\${${rename(name)}}`);
  if (Array.isArray(value)) return value.map((item) => renamed(item, rename));
  if (!isRecord(value)) return value;
  if (value.source === "env" && typeof value.id === "string") return { ...value, id: rename(value.id) };
  return Record.map(value, (item) => renamed(item, rename));
};

/** The variables that a config refers to, but for those that the Gateway has anyway. */
const referencesIn = (config: GatewayConfig): ReadonlyArray<string> => {
  const names = new Set<string>();
  renamed(config, (name) => {
    names.add(name);
    return name;
  });
  const isSupplied = (name: string): boolean =>
    ["HOME", "OPENCLAW_STATE_DIR", ...hostVariables].includes(name) ||
    (valueAt(config, "env", name) ?? valueAt(config, "env", "vars", name)) !== undefined;
  return [...names].filter((name) => !isSupplied(name));
};

/** The variables that are for the Gateway alone: those that the config names, and its providers' usual ones. */
export const privateVariables = (config: GatewayConfig): ReadonlyArray<string> => [
  ...referencesIn(config),
  ...providersOf(config).flatMap(({ keyVariables, addressVariable = [] }) =>
    [keyVariables, addressVariable].flat(),
  ),
];

export interface BoundConfig {
  readonly config: GatewayConfig;
  readonly env: Readonly<Record<string, string>>;
  /** The values to keep out of messages. */
  readonly secrets: ReadonlyArray<string>;
}

/** Gives a config the values that it needs. `howToSupply` is the sentence that tells the caller how to add one. */
export const bindVariables = (
  config: GatewayConfig,
  values: Readonly<Record<string, string | undefined>>,
  howToSupply: (name: string) => string,
): Effect.Effect<BoundConfig, InvalidInput> =>
  Effect.gen(function* () {
    const references = referencesIn(config);
    const unset = references.find((name) => !values[name]);
    if (unset)
      return yield* invalid("config", `it refers to ${unset}, which has no value. ${howToSupply(unset)}`);

    const used = [...references];
    const providers: Record<string, object> = {};
    for (const { id, isDescribed, keyVariables, addressVariable = "", needsKey } of providersOf(config)) {
      const [usual] = keyVariables;
      if (!isDescribed && usual === undefined)
        return yield* invalid(
          "model",
          `there is no provider "${id}". Use one of ${knownProviders().join(", ")}, or describe it in config.models.providers`,
        );
      const key = keyVariables.find((name) => values[name]);
      if (needsKey && !key && usual)
        return yield* invalid("model", `${id} needs a key. ${howToSupply(usual)}`);
      if (key) used.push(key);
      providers[id] = {
        // Left to itself, the Gateway would fetch Codex for OpenAI's models, where the companion can do much less.
        agentRuntime: { id: "openclaw" },
        // The Gateway never writes the value behind such a reference to its files.
        ...(key && { apiKey: { source: "env", provider: "default", id: ownName(key) } }),
        ...(values[addressVariable] && { baseUrl: values[addressVariable] }),
      };
    }

    const valuesOf = (names: ReadonlyArray<string>, nameOf: (name: string) => string) =>
      Object.fromEntries(names.flatMap((name) => (values[name] ? [[nameOf(name), values[name]]] : [])));
    const secrets = valuesOf(used, ownName);
    const rewritten = renamed(config, (name) => (references.includes(name) ? ownName(name) : name));
    return {
      config: merged({ models: { providers } }, rewritten as GatewayConfig),
      env: { ...valuesOf(hostVariables, (name) => name), ...secrets },
      secrets: Object.values(secrets),
    };
  });
