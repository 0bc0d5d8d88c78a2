// The model providers that a config uses, and the variables in which people usually keep their keys.
import { type GatewayConfig, valueAt } from "../gatewayConfig.js";

const regular =
  `anthropic openai openrouter xai together nvidia litellm minimax groq mistral deepseek cerebras
  fireworks deepinfra moonshot zai venice`.split(/\s+/);

/** The Gateway knows the address and the models of each of these. The first variable that is set counts. */
const keyVariables = new Map<string, ReadonlyArray<string>>([
  ...regular.map((id) => [id, [`${id.toUpperCase()}_API_KEY`]] as const),
  ["anthropic", ["ANTHROPIC_API_KEY", "ANTHROPIC_OAUTH_TOKEN"]],
  ["google", ["GEMINI_API_KEY", "GOOGLE_API_KEY"]],
  ["huggingface", ["HF_TOKEN", "HUGGINGFACE_HUB_TOKEN"]],
  ["vercel-ai-gateway", ["AI_GATEWAY_API_KEY"]],
  ["ollama", ["OLLAMA_API_KEY"]],
  ["vllm", ["VLLM_API_KEY"]],
  ["lmstudio", ["LM_API_TOKEN"]],
]);

/** The makers' own SDKs read these. A key that was issued for such an address must not be sent to the usual one. */
const addressVariables = new Map([
  ["anthropic", "ANTHROPIC_BASE_URL"],
  ["openai", "OPENAI_BASE_URL"],
]);

export const knownProviders = (): ReadonlyArray<string> => [...keyVariables.keys()];

export interface Provider {
  readonly id: string;
  /** Whether the config has an entry for it under `models.providers`. */
  readonly isDescribed: boolean;
  /** Empty if the config gives the key, or the provider has no usual variable. */
  readonly keyVariables: ReadonlyArray<string>;
  readonly addressVariable: string | undefined;
  /** A server at an address from the config, or with another way to sign in, may need no key. */
  readonly needsKey: boolean;
}

/** Each `provider/model` in a setting that holds one model, or a primary one and its fallbacks. */
const modelsIn = (setting: unknown): ReadonlyArray<string> =>
  [setting, valueAt(setting, "primary"), valueAt(setting, "fallbacks")]
    .flat()
    .filter((model): model is string => typeof model === "string" && /^[\w.-]+\//.test(model));

/** The providers of the agents' models, and those that the config describes. */
export const providersOf = (config: GatewayConfig): ReadonlyArray<Provider> => {
  const agents = [
    valueAt(config, "agents", "defaults"),
    ...Object.values(valueAt(config, "agents", "entries") ?? {}),
  ];
  const inUse = agents
    .flatMap((agent) => [valueAt(agent, "model"), valueAt(agent, "subagents", "model")])
    .flatMap(modelsIn)
    .map((model) => model.slice(0, model.indexOf("/")).toLowerCase());
  const described = Object.keys(valueAt(config, "models", "providers") ?? {});
  const undescribed = inUse.filter((id) => !described.some((other) => other.toLowerCase() === id));
  return [...new Set([...described, ...undescribed])].map((id) => {
    const has = (setting: string): boolean =>
      valueAt(config, "models", "providers", id, setting) !== undefined;
    const names = has("apiKey") ? [] : (keyVariables.get(id) ?? []);
    return {
      id,
      isDescribed: described.includes(id),
      keyVariables: names,
      addressVariable: has("baseUrl") ? undefined : addressVariables.get(id),
      needsKey: names.length > 0 && inUse.includes(id) && !has("baseUrl") && !has("auth"),
    };
  });
};
