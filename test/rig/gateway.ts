import { type ChildProcess, execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import getPort from "get-port";
import { baseEnv, CODE_MODE_MODEL, localConfig, merge, modelConfig, narrowedConfig } from "./config.js";
import { installGateway } from "./install.js";
import { requireOnlyLoopback } from "./network.js";
import { startScriptedModel } from "./scriptedModel.js";
import { warmUp } from "./warmUp.js";

export interface GatewayOptions {
  /** Keeps each session's tools to its own tree of sessions. */
  readonly narrowed?: boolean;
  /** Installs the companion with `openclaw-sdk setup`. A list gives `setup` further arguments. */
  readonly companion?: boolean | ReadonlyArray<string>;
  /** Makes `CODE_MODE_MODEL` the default model. Without this, a run can still ask for it. */
  readonly codeMode?: boolean;
  /** `false` leaves out the first run, for a Gateway that will run nothing. */
  readonly warm?: boolean;
  /** Laid over the `openclaw.json` that onboarding wrote. */
  readonly config?: object;
  /** Runs between onboarding and the first start. It may change `env`. */
  readonly beforeBoot?: (place: { home: string; state: string; env: Record<string, string> }) => unknown;
  readonly version?: string;
  /** Runs the Gateway as uid 65534 if we are root. */
  readonly ordinaryUser?: boolean;
}

export type RealGateway = Awaited<ReturnType<typeof startGateway>>;

const run = promisify(execFile);
const NOBODY = { uid: 65534, gid: 65534 };

export const freePort = (): Promise<number> => getPort({ host: "127.0.0.1" });

/** The path of `file` for the ordinary user, who may be unable to enter the folders above `root`. */
function reachable(file: string, root: string, copy: string): string {
  if (spawnSync("test", ["-r", file], NOBODY).status === 0) return file;
  // Not hard links: the Gateway refuses a skill's file that has two names.
  execFileSync("cp", ["-aT", root, copy]);
  chmodSync(copy, 0o755);
  return join(copy, relative(root, file));
}

/** Kills a process group and removes a folder when this process ends, however it ends: its pipe closes. */
export const watchdog = (group: number, folder: string): ChildProcess =>
  spawn("sh", ["-c", 'read _; kill -s KILL -- "-$0"; sleep 1; rm -rf "$1"', String(group), folder], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });

/** The answers of an owner who has a model of their own, and takes every other default. */
const onboarding = (port: number, token: string, modelBaseUrl: string): string[] =>
  `onboard --non-interactive --accept-risk --skip-health --no-install-daemon
   --gateway-port ${port} --gateway-auth token --gateway-token ${token}
   --auth-choice custom-api-key --custom-api-key unused --custom-base-url ${modelBaseUrl}
   --custom-provider-id scripted --custom-model-id script`.split(/\s+/);

/** Runs `openclaw-sdk setup` from this repository's source, as the Gateway's owner would. */
export async function installCompanion(
  { url, token, home }: { url: string; token: string; home: string },
  args: ReadonlyArray<string> = [],
): Promise<void> {
  await run(process.execPath, ["--import", "tsx", "src/cli/main.ts", "setup", "--yes", ...args], {
    cwd: fileURLToPath(new URL("../..", import.meta.url)),
    env: {
      ...process.env,
      OPENCLAW_GATEWAY_URL: url,
      OPENCLAW_GATEWAY_TOKEN: token,
      XDG_STATE_HOME: join(home, "sdk-state"),
    },
  });
}

/** Starts the real Gateway as its own onboarding leaves it, in a throwaway home, on the scripted model. */
export async function startGateway(options: GatewayOptions = {}) {
  const { narrowed, companion, codeMode, warm = true, config = {}, version, ordinaryUser } = options;
  requireOnlyLoopback();
  const installed = await installGateway(version);
  const user = ordinaryUser && process.getuid?.() === 0 ? NOBODY : undefined;
  const folder = mkdtempSync(join(tmpdir(), "openclaw-rig-"));
  const home = join(folder, "home");
  const state = join(home, ".openclaw");
  const workspace = join(state, "workspace");
  const agent = join(state, "agents", "main", "agent");
  mkdirSync(agent, { recursive: true, mode: 0o700 });
  // By default the Gateway retries a failing model for over a minute.
  writeFileSync(join(agent, "settings.json"), JSON.stringify({ retry: { provider: { maxRetries: 2 } } }));

  const model = await startScriptedModel();
  const port = await freePort();
  const url = `ws://127.0.0.1:${port}`;
  const token = randomBytes(24).toString("hex");

  let { node, entry } = installed;
  if (user) {
    chmodSync(folder, 0o755);
    execFileSync("chown", ["-R", `${user.uid}:${user.gid}`, home]);
    node = reachable(node, dirname(dirname(node)), join(folder, "node"));
    entry = reachable(entry, installed.root, join(folder, "gateway"));
  }
  const env = {
    ...baseEnv,
    PATH: `${dirname(node)}:/usr/bin:/bin`,
    HOME: home,
    OPENCLAW_STATE_DIR: state,
  };
  const logPath = join(home, "gateway.log");
  let child: ChildProcess;
  let exited: Promise<unknown> | undefined;
  const isRunning = () => child.exitCode === null && child.signalCode === null;

  async function onboard(): Promise<void> {
    await run(node, [entry, ...onboarding(port, token, model.baseUrl)], { env, cwd: home, ...user });
    const file = join(state, "openclaw.json");
    const settings = [
      localConfig(home),
      modelConfig(model.baseUrl),
      narrowed ? narrowedConfig : {},
      codeMode ? { agents: { defaults: { model: { primary: CODE_MODE_MODEL } } } } : {},
      config,
    ].reduce<unknown>(merge, JSON.parse(readFileSync(file, "utf8")));
    writeFileSync(file, JSON.stringify(settings, null, 2));
  }

  function killGroup(): void {
    try {
      process.kill(-child.pid!, "SIGKILL");
    } catch {
      // The group is already empty.
    }
  }

  async function boot(): Promise<void> {
    const log = openSync(logPath, "a");
    child = spawn(node, [entry, "gateway"], {
      env,
      cwd: home,
      stdio: ["ignore", log, log],
      detached: true,
      ...user,
    });
    closeSync(log);
    await once(child, "spawn");
    const guard = watchdog(child.pid!, folder);
    exited = once(child, "exit").then(() => {
      killGroup();
      guard.kill("SIGKILL");
    });
    for (const deadline = Date.now() + 280_000; isRunning() && Date.now() < deadline; await sleep(250)) {
      const response = await fetch(`http://127.0.0.1:${port}/readyz`).catch(() => undefined);
      if (response?.ok) return;
    }
    throw new Error(`The Gateway did not start:\n${readFileSync(logPath, "utf8").slice(-3000)}`);
  }

  async function halt(signal: NodeJS.Signals): Promise<void> {
    const force = setTimeout(killGroup, 15_000);
    child.kill(signal);
    await exited;
    clearTimeout(force);
  }

  async function stop(): Promise<void> {
    // Only a graceful stop ends the commands that the Gateway started, and saves its compile cache.
    if (exited) await halt("SIGTERM");
    model.stop();
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }

  try {
    await onboard();
    await options.beforeBoot?.({ home, state, env });
    await boot();
    if (companion) await installCompanion({ url, token, home }, companion === true ? [] : companion);
    if (warm) await warmUp({ url, token });
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url,
    token,
    home,
    workspace,
    entry,
    node,
    /** The Gateway's environment, for running its CLI. */
    env,
    pid: () => child.pid!,
    modelBaseUrl: model.baseUrl,
    modelPrompts: () => [...model.prompts],
    modelCalls: (mark: string) => model.calls.filter(({ prompt }) => prompt.includes(mark)),
    restart: (signal: NodeJS.Signals = "SIGTERM") => halt(signal).then(boot),
    stop,
  };
}
