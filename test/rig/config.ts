import { join } from "node:path";

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Lays `patch` over `base`. Arrays are replaced, and `undefined` removes a key. */
export const merge = (base: unknown, patch: unknown): unknown =>
  isRecord(base) && isRecord(patch)
    ? {
        ...base,
        ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merge(base[key], value)])),
      }
    : patch;

const model = {
  id: "script",
  name: "Scripted",
  reasoning: true,
  input: ["text", "image"],
  cost: { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 200000,
  maxTokens: 32000,
};
const provider = (api: string, baseUrl: string, models: object[]) => ({
  baseUrl,
  apiKey: "unused",
  api,
  models,
});

/** The Gateway offers this model JavaScript cells in place of its tools, as it does Claude Opus and Gemini. */
export const CODE_MODE_MODEL = "scripted/coder";

/** The scripted model, on each of the three APIs. */
export const modelConfig = (baseUrl: string) => ({
  models: {
    catalogRefresh: { enabled: false },
    providers: {
      scripted: provider("openai-completions", baseUrl, [
        model,
        { ...model, id: "plain", reasoning: false, input: ["text"], cost: undefined },
        { ...model, id: "coder", compat: { codeMode: "preferred" } },
      ]),
      messages: provider("anthropic-messages", baseUrl.replace(/\/v1$/, ""), [model]),
      responses: provider("openai-responses", baseUrl, [model]),
    },
  },
  agents: {
    defaults: {
      model: { primary: "scripted/script" },
      models: { "scripted/*": {}, "responses/*": {}, "messages/script": { alias: "opus" } },
    },
  },
});

/** What the rig changes of an onboarded Gateway: nothing looks past this machine, or writes outside `home`. */
export const localConfig = (home: string) => ({
  update: { checkOnStart: false },
  discovery: { mdns: { mode: "off" } },
  logging: { file: join(home, "openclaw.log") },
});

/** An end user's session stays private there only without the two jobs that read every conversation. */
export const narrowedConfig = {
  tools: { sessions: { visibility: "tree" } },
  plugins: { entries: { "memory-core": { config: { dreaming: { enabled: false } } } } },
  skills: { workshop: { autonomous: { mode: "off" } } },
};

/** No NODE_COMPILE_CACHE: the launcher keeps a shared one by itself, and respawns under another pid if given one. */
export const baseEnv = {
  OPENCLAW_DISABLE_BONJOUR: "1",
  OPENCLAW_NO_AUTO_UPDATE: "1",
  OPENCLAW_NO_RESPAWN: "1",
  DO_NOT_TRACK: "1",
  npm_config_offline: "true",
};
