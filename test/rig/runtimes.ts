// A Gateway that also has the Codex and Claude CLI runtimes, from their makers' packages, on a scripted model.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { merge } from "./config.js";
import { type GatewayOptions, startGateway } from "./gateway.js";
import { installGateway } from "./install.js";
import { startRuntimeModel } from "./runtimeModel.js";

const CODEX_PLUGIN = "2026.9.5";
const CLAUDE_CODE = "2.1.358";

/** The model that runs on each runtime. The Gateway also has an agent of each name, with that model. */
export const MODELS = { codex: "openai/gpt-6-astra", "claude-cli": "anthropic/claude-opus-5" } as const;
export type Runtime = keyof typeof MODELS;

/** Installs both runtimes once, and gives their folder. */
export async function installRuntimes(): Promise<string> {
  const { node, root, entry } = await installGateway();
  const folder = join(dirname(root), `runtimes-${CODEX_PLUGIN}-${CLAUDE_CODE}`);
  const marker = join(folder, ".installed");
  if (existsSync(marker)) return folder;
  console.error(`Installing Codex and Claude CLI into ${folder}`);
  await rm(folder, { recursive: true, force: true });
  const PATH = `${dirname(node)}${delimiter}${process.env.PATH}`;
  const run = (file: string, ...args: string[]) =>
    promisify(execFile)(file, args, { env: { ...process.env, PATH, OPENCLAW_STATE_DIR: folder } });
  await run(
    node,
    entry,
    "plugins",
    "install",
    `npm:@openclaw/codex@${CODEX_PLUGIN}`,
    "--accept-capabilities",
  );
  await run("npm", "install", "--prefix", folder, `@anthropic-ai/claude-code@${CLAUDE_CODE}`);
  await writeFile(marker, "");
  return folder;
}

const catalogEntry = (model: string) => ({
  id: model.split("/")[1],
  name: model,
  reasoning: true,
  input: ["text", "image"],
  cost: { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 200000,
  maxTokens: 32000,
});

/** Each runtime is named, because the Gateway would replace a missing one with its own, at the provider's address. */
function runtimeConfig(url: string) {
  const codexSettings = [
    `openai_base_url="${url}/v1"`,
    `chatgpt_base_url="${url}/backend-api"`,
    "check_for_update_on_startup=false",
    ...["analytics.enabled", "feedback.enabled", "features.plugins", "features.apps"].map(
      (it) => `${it}=false`,
    ),
  ];
  const args = [...codexSettings.flatMap((setting) => ["-c", setting]), "app-server", "--listen", "stdio://"];
  const provider = (baseUrl: string, api: string, model: string) => ({
    baseUrl,
    api,
    apiKey: "unused",
    models: [catalogEntry(model)],
  });
  return {
    plugins: {
      entries: {
        codex: { enabled: true, config: { appServer: { args }, sessionCatalog: { enabled: false } } },
      },
    },
    models: {
      providers: {
        // The Gateway uses Codex only with this address. Codex itself calls the one in its arguments.
        openai: provider("https://api.openai.com/v1", "openai-responses", MODELS.codex),
        anthropic: provider(url, "anthropic-messages", MODELS["claude-cli"]),
      },
    },
    agents: {
      defaults: {
        utilityModel: "scripted/script",
        models: Object.fromEntries(
          Object.entries(MODELS).map(([id, model]) => [model, { agentRuntime: { id } }]),
        ),
      },
    },
  };
}

/** Starts an onboarded Gateway whose default model is still on the built-in runtime. */
export async function startRuntimeGateway(options: GatewayOptions = {}) {
  const packages = await installRuntimes();
  const model = await startRuntimeModel();
  const gateway = await startGateway({
    ...options,
    config: merge(runtimeConfig(model.url), options.config ?? {}) as object,
    beforeBoot({ home, state, env }) {
      // The Gateway trusts the Codex plugin only in its own state folder.
      execFileSync("cp", ["-a", join(packages, "npm"), state]);
      // It also strips Anthropic's variables from the CLI's environment, so a wrapper sets them.
      const bin = join(home, "bin");
      const claude = join(packages, "node_modules/@anthropic-ai/claude-code/bin/claude.exe");
      const lines = [
        "#!/bin/sh",
        `export ANTHROPIC_BASE_URL=${model.url} ANTHROPIC_API_KEY=unused`,
        "export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1",
        `exec "${claude}" "$@"`,
      ];
      mkdirSync(bin);
      writeFileSync(join(bin, "claude"), `${lines.join("\n")}\n`, { mode: 0o755 });
      env.PATH = `${bin}${delimiter}${env.PATH}`;
    },
  }).catch((error) => {
    model.stop();
    throw error;
  });
  return { ...gateway, runtimeCalls: model.callsWith, stop: () => gateway.stop().finally(model.stop) };
}

export type RuntimeGateway = Awaited<ReturnType<typeof startRuntimeGateway>>;
