// Installs the Gateway, and a Node that it runs on, into this clone's `.cache`.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const PINNED_VERSION = "2026.9.6";
const cacheDir = fileURLToPath(new URL("../../.cache", import.meta.url));

const run = promisify(execFile);

async function isNewEnough(node: string): Promise<boolean> {
  const { stdout } = await run(node, ["-p", "process.versions.node"]);
  const [major = 0, minor = 0] = stdout.split(".").map(Number);
  return major > 24 || (major === 24 && minor >= 16);
}

/** A Node that the Gateway runs on: `OPENCLAW_NODE`, the caller's own, or one from conda-forge. */
export async function findNode(): Promise<string> {
  const chosen = process.env.OPENCLAW_NODE;
  if (chosen) {
    if (await isNewEnough(chosen).catch(() => false)) return chosen;
    throw new Error(`OPENCLAW_NODE (${chosen}) is not Node 24.16 or later, which the Gateway needs.`);
  }
  if (await isNewEnough(process.execPath)) return process.execPath;

  // A conda prefix cannot be moved into place, so a marker says that it is whole.
  const prefix = join(cacheDir, "node24");
  const marker = join(prefix, ".installed");
  if (!existsSync(marker)) {
    console.error(`Installing Node 24 into ${prefix}`);
    await rm(prefix, { recursive: true, force: true });
    await run("micromamba", ["create", "-y", "-p", prefix, "-c", "conda-forge", "nodejs>=24.16,<25"]).catch(
      (cause) => {
        const advice = "Run on that Node, set OPENCLAW_NODE to one, or put micromamba on the PATH.";
        throw new Error(`The Gateway needs Node 24.16 or later, and none could be installed. ${advice}`, {
          cause,
        });
      },
    );
    await writeFile(marker, "");
  }
  return join(prefix, "bin", "node");
}

export interface Installation {
  readonly node: string;
  /** The folder that holds the Gateway's `node_modules`. */
  readonly root: string;
  readonly entry: string;
}

export const entryIn = (root: string): string => join(root, "node_modules", "openclaw", "openclaw.mjs");

/** Installs a Gateway version once. It is renamed into place, so a folder that exists is whole. */
export async function installGateway(version: string = PINNED_VERSION): Promise<Installation> {
  const node = await findNode();
  const root = join(cacheDir, `gateway-${version}`);
  if (!existsSync(entryIn(root))) {
    console.error(
      `Installing OpenClaw ${version} into ${root}. This happens once, and may take a few minutes.`,
    );
    await mkdir(cacheDir, { recursive: true });
    const staging = await mkdtemp(`${root}.partial-`);
    const prefix = join(staging, "gateway");
    const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
    try {
      await run("npm", ["install", "--prefix", prefix, "--ignore-scripts", `openclaw@${version}`], { env });
      await run("npm", ["rebuild", "--prefix", prefix, "openclaw"], { env });
      await rename(prefix, root).catch((error) => {
        // Another test process may have finished first.
        if (!existsSync(entryIn(root))) throw error;
      });
    } finally {
      await rm(staging, { recursive: true, force: true });
    }
  }
  return { node, root, entry: entryIn(root) };
}
