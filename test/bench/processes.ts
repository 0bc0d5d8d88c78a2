import { type ChildProcess, execFileSync, fork } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Address } from "./client/Client.js";
import type { Tasks } from "./client/main.js";

export const root = fileURLToPath(new URL("../..", import.meta.url));

/** A copy of the built package with the clients inside it, and the Node that runs them. */
export interface Stage {
  readonly folder: string;
  readonly node: string;
}

/** Builds the package into a folder of its own, which goes when this process does. */
export function buildPackage(): string {
  const folder = mkdtempSync(join(tmpdir(), "openclaw-bench-"));
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const onlyJavaScript = ["--noCheck", "--declaration", "false", "--outDir", join(folder, "dist")];
  execFileSync("npx", ["tsc", "-p", "tsconfig.build.json", ...onlyJavaScript], {
    cwd: root,
    stdio: "inherit",
  });
  cpSync(join(root, "package.json"), join(folder, "package.json"));
  execFileSync("npx", ["rollup", "--silent", "--config", join(root, "rollup.config.js")], { cwd: folder });
  cpSync(join(root, "test/bench/client"), join(folder, "client"), { recursive: true });
  return folder;
}

const nextMessage = (child: ChildProcess): Promise<any> =>
  new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`${child.spawnargs.join(" ")} ended early.`));
    child.once("exit", fail).once("message", (message) => {
      child.off("exit", fail);
      resolve(message);
    });
  });

export type ClientName =
  "claudeAgent" | "floor" | "generate" | "official" | "sameCalls" | "stream" | "promise";

export interface ClientProcess extends Disposable {
  ask<Name extends keyof Tasks>(
    task: Name,
    ...args: Parameters<Tasks[Name]>
  ): Promise<Awaited<ReturnType<Tasks[Name]>>>;
}

/** `BENCH_PROFILE` names a folder for a CPU profile of each client. */
const profiling = (name: string): string[] => {
  const folder = process.env.BENCH_PROFILE;
  return folder ? ["--cpu-prof", `--cpu-prof-dir=${folder}`, `--cpu-prof-name=${name}.cpuprofile`] : [];
};

export async function startClient(
  { folder, node }: Stage,
  name: ClientName,
  { url, token, peerFolder }: Address & { readonly peerFolder?: string },
  ...nodeFlags: string[]
): Promise<ClientProcess> {
  const execArgv = ["--expose-gc", ...nodeFlags, ...profiling(name)];
  const child = fork("client/main.ts", [name], { cwd: folder, execPath: node, execArgv });
  await nextMessage(child);
  const ask: ClientProcess["ask"] = async (...message) => {
    child.send(message);
    return (await nextMessage(child)).result;
  };
  await ask("connect", { url, token, ...(peerFolder && { peerFolder }) });
  return { ask, [Symbol.dispose]: () => void (child.connected && child.disconnect()) };
}

export async function startReplay({ node }: Stage): Promise<Address & Disposable> {
  const child = fork(join(root, "test/bench/replay.ts"), { execPath: node, execArgv: [] });
  const { url } = await nextMessage(child);
  return { url, token: "unused-by-the-replay", [Symbol.dispose]: () => void child.kill() };
}

/** The client's CPU time while `work` goes on, on all its threads. */
export async function cpuMsOf(client: ClientProcess, work: () => Promise<unknown>): Promise<number> {
  const before = await client.ask("cpuMs");
  await work();
  return (await client.ask("cpuMs")) - before;
}
