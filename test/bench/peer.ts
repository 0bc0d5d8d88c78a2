// The Claude Agent SDK, which only the benchmark uses. It is large, so it is installed when a row first needs it.
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./processes.js";

export const peerVersion = "0.3.358";
export const peerFolder = join(root, ".cache", `claude-agent-sdk-${peerVersion}`);

export function installPeer(): void {
  const marker = join(peerFolder, ".installed");
  if (existsSync(marker)) return;
  console.error(`Installing the Claude Agent SDK into ${peerFolder}`);
  const spec = `@anthropic-ai/claude-agent-sdk@${peerVersion}`;
  execFileSync("npm", ["install", "--prefix", peerFolder, "--ignore-scripts", "--save-exact", spec]);
  writeFileSync(marker, "");
}
