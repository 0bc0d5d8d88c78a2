import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Address, Client } from "./Client.ts";

/**
 * The Claude Agent SDK on its own runtime, with no Gateway: `url` is the scripted model's. It is as lean as its options
 * make it, with no tools, no settings files and no stored session.
 */
export async function connect({ url, token, peerFolder }: Address & { peerFolder: string }): Promise<Client> {
  const entry = createRequire(join(peerFolder, "package.json")).resolve("@anthropic-ai/claude-agent-sdk");
  const { query } = await import(pathToFileURL(entry).href);
  const home = resolve("peer-home");
  mkdirSync(home, { recursive: true });
  const env = {
    HOME: home,
    PATH: process.env.PATH,
    ANTHROPIC_BASE_URL: new URL(url).origin,
    ANTHROPIC_API_KEY: token,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  };
  const options = { env, cwd: home, tools: [], settingSources: [], persistSession: false };
  return {
    async read(prompt, onText) {
      for await (const message of query({ prompt, options }))
        if (message.type === "result") onText(message.result);
    },
    call: () => Promise.reject(new Error("Not measured.")),
    close: async () => {},
  };
}
