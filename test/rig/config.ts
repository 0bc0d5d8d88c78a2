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

interface Place {
  readonly port: number;
  readonly token: string;
  readonly home: string;
  readonly workspace: string;
  readonly modelBaseUrl: string;
}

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

/** Everything that would reach past this machine (updates, catalogs, mDNS) is switched off. */
export const baseConfig = ({ port, token, home, workspace, modelBaseUrl }: Place) => ({
  gateway: {
    mode: "local",
    bind: "loopback",
    port,
    auth: { mode: "token", token },
    controlUi: { enabled: false },
  },
  update: { checkOnStart: false },
  discovery: { mdns: { mode: "off" } },
  browser: { enabled: false },
  plugins: { enabled: false },
  // Most tests name their sessions or ask questions. `test/live/isolation.test.ts` has an open Gateway.
  tools: { sessions: { visibility: "tree" } },
  logging: { file: join(home, "openclaw.log") },
  models: {
    mode: "replace",
    catalogRefresh: { enabled: false },
    providers: {
      scripted: provider("openai-completions", modelBaseUrl, [
        model,
        { ...model, id: "plain", reasoning: false, input: ["text"], cost: undefined },
      ]),
      messages: provider("anthropic-messages", modelBaseUrl.replace(/\/v1$/, ""), [model]),
      responses: provider("openai-responses", modelBaseUrl, [model]),
    },
  },
  agents: {
    defaults: {
      model: { primary: "scripted/script" },
      models: { "scripted/*": {}, "responses/*": {}, "messages/script": { alias: "opus" } },
      workspace,
      skipBootstrap: true,
      heartbeat: { every: "0m" },
    },
  },
});

/** No NODE_COMPILE_CACHE: the launcher keeps a shared one by itself, and respawns under another pid if given one. */
export const baseEnv = {
  OPENCLAW_DISABLE_BONJOUR: "1",
  OPENCLAW_EXEC_SHELL_SNAPSHOT: "0",
  OPENCLAW_NO_AUTO_UPDATE: "1",
  OPENCLAW_NO_RESPAWN: "1",
  OPENCLAW_SKIP_CHANNELS: "1",
  DO_NOT_TRACK: "1",
};
