import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { blockedHostLine } from "./network.js";
import type { WorkerReply, WorkerRequest, WrapRequest } from "./sandboxWorker.js";

/** The library's proxy goes through the owner's own, if there is one. */
const inherited = /^(PATH|HOME|(HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS)$/i;

/** Wraps commands with `@anthropic-ai/sandbox-runtime`, in a process that starts when it is first needed. */
export class SandboxLibrary {
  readonly #pluginFolder: () => string;
  readonly #waiting = new Map<string, (reply: Omit<WorkerReply, "id">) => void>();
  #worker: ChildProcess | undefined;

  constructor(pluginFolder: () => string) {
    this.#pluginFolder = pluginFolder;
  }

  /** Gives the shell command that runs this one in a sandbox. */
  wrap(request: WrapRequest): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#worker ??= this.start();
      this.#waiting.set(request.id, ({ command, error }) => {
        this.#waiting.delete(request.id);
        if (command === undefined) reject(new Error(error));
        else resolve(command);
      });
      this.send({ wrap: request });
    });
  }

  /** Takes a command's hosts away. */
  ended(id: string): void {
    this.send({ ended: id });
  }

  stop(): void {
    if (this.#worker?.connected) this.#worker.disconnect();
    this.abandon("its process was stopped");
  }

  private send(request: WorkerRequest): void {
    if (this.#worker?.connected) this.#worker.send(request);
  }

  private abandon(error: string): void {
    this.#worker = undefined;
    for (const settle of this.#waiting.values()) settle({ error });
  }

  private start(): ChildProcess {
    const pluginFolder = this.#pluginFolder();
    // Node runs no TypeScript file under `node_modules`, where the companion can lie, but it does run the same as text.
    const source = readFileSync(join(pluginFolder, "sandboxWorker.ts"), "utf8");
    const cwd = realpathSync(mkdtempSync(join(tmpdir(), "openclaw-sdk-proxy-")));
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name)));
    const worker = spawn(
      process.execPath,
      [
        "--no-warnings",
        "--input-type=module-typescript",
        "--eval",
        source,
        pluginFolder,
        cwd,
        blockedHostLine("%s"),
      ],
      // In a group of its own, it outlives a signal to the Gateway's group for long enough to clean up.
      { cwd, env: { ...env, TMPDIR: cwd }, stdio: ["ignore", "ignore", "inherit", "ipc"], detached: true },
    );
    const lost = (why: unknown): void => {
      if (this.#worker === worker) this.abandon(`its process ended (${why}). The Gateway's log may say why`);
    };
    worker.on("message", (reply: WorkerReply) => this.#waiting.get(reply.id)?.(reply));
    worker.on("error", lost).on("exit", lost).unref();
    worker.channel?.unref();
    return worker;
  }
}
