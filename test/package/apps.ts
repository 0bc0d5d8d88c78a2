// Apps that install the package, as a user's would.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf, root } from "../support/program.js";
import { tempDir } from "../support/tempDir.js";

export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

export const pinned = (...names: string[]) =>
  names.map((name) => `${name}@${manifest.devDependencies[name]}`);

export const install = (cwd: string, ...packages: string[]) =>
  outputOf(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages], { cwd });

export function newApp(): string {
  const cwd = tempDir();
  writeFileSync(join(cwd, "package.json"), '{ "private": true }');
  return cwd;
}

export const firstProgramIn = (page: string): string =>
  /```ts\n([\s\S]*?)```/.exec(readFileSync(join(root, page), "utf8"))![1]!;
