// In Code Mode a model calls its tools from JavaScript. The default executor of that JavaScript is no sandbox.
import type { GatewayConfig } from "./capabilities.js";

export const safeExecutorCommand = `openclaw config set tools.codeMode '{"enabled":"auto","executor":"quickjs"}'`;

/**
 * No method says which models the Gateway's catalogs mark for Code Mode. These are the families that they mark, with
 * their later generations. A model that is wrongly among them costs its owner only the setting above.
 */
const markedFamilies: ReadonlyArray<RegExp> = [
  /^anthropic\/claude-(fable|mythos|opus-4-8|(opus|sonnet)-[5-9])/,
  /^deepseek\/deepseek-v[4-9]/,
  /^google\/gemini-[3-9]/,
  /^(kimi\/|moonshot\/kimi-)k[3-9]/,
  /^minimax\/minimax-m[3-9]/,
  /^openai\/gpt-(5\.[5-9]|[6-9])/,
  /^xiaomi\/mimo-v(2\.[6-9]|[3-9])/,
  /^zai\/glm-(5\.[1-9]|[6-9])/,
];

type Setting = NonNullable<GatewayConfig["tools"]>["codeMode"];

const longForm = (setting: Setting): Extract<Setting, object> =>
  typeof setting === "object" ? setting : { enabled: setting };

/** Whether the built-in runtime would run this model's JavaScript with the rights of the Gateway's process. */
export const usesUnsafeCodeMode = (config: GatewayConfig, agentId: string, model: string): boolean => {
  const agent = config.agents?.entries?.[agentId];
  const ofAgent = longForm(agent?.tools?.codeMode);
  const ofGateway = longForm(config.tools?.codeMode ?? "auto");
  if ((ofAgent.executor ?? ofGateway.executor) === "quickjs") return false;
  const enabled =
    agent?.models?.[model]?.codeMode ??
    ofAgent.enabled ??
    config.agents?.defaults?.models?.[model]?.codeMode ??
    ofGateway.enabled;
  if (enabled !== "auto") return enabled === true;
  const [provider = "", ...id] = model.split("/");
  const mark = config.models?.providers?.[provider]?.models?.find((one) => one.id === id.join("/"))?.compat
    ?.codeMode;
  return mark ? mark === "preferred" : markedFamilies.some((family) => family.test(model.toLowerCase()));
};
