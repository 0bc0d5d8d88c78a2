// Which of the Gateway's variables hold its model keys and its token.
import type { HostConfig } from "./pluginApi.js";

/** The Gateway provides this module to its plugins. */
const providerVariables = "openclaw/plugin-sdk/provider-env-vars";
const gatewaysOwn = /^OPENCLAW_\w*(TOKEN|PASSWORD|SECRET|KEY)/;
/** A shorter value, such as `1` or `main`, could be part of a key by chance. */
const shortestKey = 8;

/** The variables from which the Gateway's model providers take their keys, such as `ANTHROPIC_API_KEY`. */
export const providerKeyNames = async (): Promise<ReadonlyArray<string>> =>
  (await import(/* @vite-ignore */ providerVariables)).listKnownProviderAuthEnvVarNames();

const stringsIn = (value: unknown): Array<string> =>
  typeof value === "string"
    ? [value]
    : typeof value === "object" && value !== null
      ? Object.values(value).flatMap(stringsIn)
      : [];

/** The config has each credential's value, or else a reference with the name of its variable. */
export function keyVariables(
  env: Readonly<Record<string, string | undefined>>,
  config: HostConfig,
  providerKeys: ReadonlyArray<string>,
): ReadonlyArray<string> {
  const { token, password } = config.gateway?.auth ?? {};
  const providers = Object.values(config.models?.providers ?? {});
  const credentials = stringsIn([token, password, providers.map(({ apiKey, headers }) => [apiKey, headers])]);
  return Object.entries(env).flatMap(([name, value = ""]) => {
    // A provider also takes several keys in turn, from `…_KEYS` or `…_KEY_1`.
    const isKey =
      gatewaysOwn.test(name) ||
      providerKeys.includes(name.replace(/(?<=_KEY)(S|_\w+)$/, "")) ||
      credentials.some((one) => one === name || (value.length >= shortestKey && one.includes(value)));
    return isKey && value !== "" ? [name] : [];
  });
}
