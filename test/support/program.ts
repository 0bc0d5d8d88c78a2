import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { afterFile } from "./afterFile.js";
import { tempDir } from "./tempDir.js";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export interface Ended {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Starts a program as a user would, but with no terminal, none of the caller's Gateway settings and its own state folder. */
export function launch([command, ...args]: string[], { cwd = root, env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(OPENCLAW_|npm_package_)/.test(name));
  const child = spawn(command!, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), XDG_STATE_HOME: tempDir(), ...env },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const ended = new Promise<Ended>((resolve, reject) =>
    child.on("error", reject).on("close", (code) => resolve({ code, ...output })),
  );
  /** To the whole process group, as a terminal sends it. */
  const signal = (name: NodeJS.Signals) => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, name);
  };
  afterFile(() => signal("SIGKILL"));

  /** True once the output matches; false if the program ends first. */
  const prints = (pattern: RegExp) =>
    new Promise<boolean>((resolve) => {
      const look = () => pattern.test(output.stdout + output.stderr) && resolve(true);
      child.stdout.on("data", look);
      child.stderr.on("data", look);
      look();
      const missed = () => resolve(false);
      ended.then(missed, missed);
    });
  return { ended, prints, pressCtrlC: () => signal("SIGINT"), kill: () => signal("SIGKILL") };
}

/** Runs a program to its end and gives its standard output. A bad exit throws all that it printed. */
export async function outputOf(...args: Parameters<typeof launch>): Promise<string> {
  const { code, stdout, stderr } = await launch(...args).ended;
  if (code !== 0) throw new Error(`${args[0].join(" ")} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}
