// In Code Mode a model calls its tools from JavaScript. The default executor of that JavaScript is no sandbox.
import { setupCommand } from "../resources/companion.js";
import type { GatewayConfig } from "./capabilities.js";

/** What is wrong and how to fix it, to follow the name of a model. */
export const unsafeCodeMode = `uses Code Mode, and this Gateway runs its JavaScript outside any sandbox, where it can get round approvals. On the Gateway's host, run \`${setupCommand}\` or \`openclaw config set tools.codeMode '{"enabled":"auto","executor":"quickjs"}'\`. To accept the risk, pass isolation: "none".`;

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

export const hasSafeExecutor = ({ agents, tools }: GatewayConfig, agentId: string): boolean =>
  (longForm(agents?.entries?.[agentId]?.tools?.codeMode).executor ?? longForm(tools?.codeMode).executor) ===
  "quickjs";

/** Whether the built-in runtime would run this model's JavaScript with the rights of the Gateway's process. */
export const usesUnsafeCodeMode = (config: GatewayConfig, agentId: string, model: string): boolean => {
  const agent = config.agents?.entries?.[agentId];
  if (hasSafeExecutor(config, agentId)) return false;
  const enabled =
    agent?.models?.[model]?.codeMode ??
    longForm(agent?.tools?.codeMode).enabled ??
    config.agents?.defaults?.models?.[model]?.codeMode ??
    longForm(config.tools?.codeMode ?? "auto").enabled;
  if (enabled !== "auto") return enabled === true;
  const [provider = "", ...id] = model.split("/");
  const mark = config.models?.providers?.[provider]?.models?.find((one) => one.id === id.join("/"))?.compat
    ?.codeMode;
  return mark ? mark === "preferred" : markedFamilies.some((family) => family.test(model.toLowerCase()));
};
