import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Binding } from "./Bindings.js";
import { hostView, run } from "./hostView.js";
import type { Network } from "./network.js";
import { Placeholders } from "./Placeholders.js";
import { type Args, strings } from "./paths.js";
import { isWithin } from "./protocol.js";
import { RunSandbox } from "./RunSandbox.js";
import { SandboxLibrary } from "./SandboxLibrary.js";
import { commandScript, launchScript, variablesScript } from "./scripts.js";
import { afterScript, insteadOf, isVariableName, quoted, scriptVariable } from "./shellText.js";

/** The Gateway can still refuse a command that the companion has prepared, and then says nothing. */
const neverStartedMs = 60_000;
const tidyEveryMs = 1_000;
/** The owner may install what is missing at any time. */
const retryAfterMs = 5_000;

/** What the commands need to know of their Gateway. */
export interface CommandHost {
  readonly pluginFolder: () => string;
  /** The Gateway's state, its config and its agents' workspaces. */
  readonly privatePaths: () => ReadonlyArray<string>;
  /** The folders that the owner has put on the `PATH` of commands. */
  readonly morePaths: () => ReadonlyArray<string>;
  readonly warn: (action: string) => (error: unknown) => void;
}

/** A command that has been prepared. Its folder has its scripts, and the id of its process once it has started. */
interface Launch {
  readonly id: string;
  readonly folder: string;
  readonly at: number;
  readonly sandbox?: RunSandbox | undefined;
  isPreparing: boolean;
  release?: () => void;
}

function hasEnded({ folder, at, isPreparing }: Launch): boolean {
  if (isPreparing) return false;
  const file = join(folder, "pid");
  const pid = existsSync(file) ? Number(readFileSync(file, "utf8")) : 0;
  if (!pid) return Date.now() - at > neverStartedMs;
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

/** Starts the commands of runs that have a sandbox or variables, and cleans up after them. */
export class Commands {
  readonly #host: CommandHost;
  readonly #library: SandboxLibrary;
  readonly #placeholders = new Placeholders();
  readonly #sandboxes = new Map<Binding, RunSandbox>();
  readonly #over = new WeakSet<Binding>();
  readonly #launches = new Set<Launch>();
  /** The folders of runs that lie among the system's files, which every sandbox otherwise shows. */
  readonly #exposedFolders = new Set<string>();
  #hostView: ReturnType<typeof hostView> | undefined;
  #trial: { readonly problem: Promise<string | undefined>; until: number } | undefined;
  #root: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #tidying: Promise<unknown> = Promise.resolve();

  constructor(host: CommandHost) {
    this.#host = host;
    this.#library = new SandboxLibrary(host.pluginFolder);
  }

  /** Why no command can be sandboxed on this host. It finds out by running one. */
  problem(afresh = false): Promise<string | undefined> {
    if (this.#trial === undefined || Date.now() > this.#trial.until || afresh) {
      const failed = ({ stderr, message }: Error & { readonly stderr?: string }): string => {
        trial.until = Date.now() + retryAfterMs;
        if (this.#launches.size === 0) this.#library.stop();
        return stderr?.trim()
          ? `a trial command failed (${stderr.trim().slice(0, 300)}). The Gateway's user must be allowed to make user namespaces, which Ubuntu 24.04 and most containers forbid by default`
          : message;
      };
      const trial = { problem: this.tryCommand().then(() => undefined, failed), until: Infinity };
      this.#trial = trial;
    }
    return this.#trial.problem;
  }

  /** Keeps a run's folder from the sandboxes of all other runs. */
  hide(folder: string): void {
    if (/^\/(usr|etc|nix|Library|Applications|opt\/homebrew)\//.test(folder))
      this.#exposedFolders.add(folder);
  }

  /** The arguments of an `exec` call that runs the given one as its run demands. It can read the folders in `skills`. */
  async rewrite(binding: Binding, args: Args, skills: ReadonlyArray<string>): Promise<Args> {
    const { sandbox, variables = {}, folder, workspace } = binding;
    const [command] = strings(args.command);
    if (!command?.trim() || command.includes("\0"))
      throw new Error("it has no command, or one with a NUL character");
    if (sandbox === undefined) {
      const launch = this.newLaunch();
      const script = this.finish(launch, variablesScript(launch.folder, variables));
      const env = { ...(args.env as object), [scriptVariable]: script };
      return { ...args, host: "gateway", command: afterScript(command), env };
    }
    const shared = this.#sandboxes.get(binding) ?? new RunSandbox(folder, workspace, this.newFolder());
    this.#sandboxes.set(binding, shared);
    // The model's own variables must not reach the shell that starts the sandbox.
    const asked = Object.entries(args.env ?? {}).filter(([name]) => isVariableName(name));
    const own = Object.fromEntries(asked.map(([name, value]) => [name, String(value)]));
    const script = await this.prepare(shared, sandbox.network, command, { ...own, ...variables }, skills);
    return { ...args, host: "gateway", command: insteadOf(command), env: { [scriptVariable]: script } };
  }

  /** Whether a sandboxed command that works in this folder is going. */
  isChanging(folder: string): boolean {
    return [...this.#launches].some((launch) => launch.sandbox?.folder === folder && !hasEnded(launch));
  }

  /** The run is over. Its sandbox goes once its last command has ended. */
  release(binding: Binding): void {
    this.#over.add(binding);
    void this.tidy();
  }

  /** Cleans up after the commands and the runs that have ended. */
  tidy(): Promise<unknown> {
    this.reap();
    const inUse = new Set([...this.#launches].map(({ sandbox }) => sandbox));
    for (const [binding, sandbox] of this.#sandboxes) {
      if (inUse.has(sandbox) || !this.#over.has(binding)) continue;
      this.#sandboxes.delete(binding);
      void sandbox.close().catch(this.#host.warn("clean up after a sandbox"));
    }
    if (this.#launches.size + this.#sandboxes.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    return this.#tidying;
  }

  /** Ends the sandboxed commands, which nothing could look after from now on. */
  async stop(): Promise<void> {
    for (const launch of this.#launches) {
      const file = join(launch.folder, "pid");
      if (launch.sandbox && existsSync(file) && !hasEnded(launch))
        process.kill(Number(readFileSync(file, "utf8")), "SIGKILL");
      this.drop(launch);
    }
    const sandboxes = [...this.#sandboxes.values()];
    this.#sandboxes.clear();
    await Promise.allSettled(sandboxes.map((sandbox) => sandbox.save().finally(() => sandbox.close())));
    this.#library.stop();
    if (this.#root) rmSync(this.#root, { recursive: true, force: true });
    [this.#root, this.#trial] = [undefined, undefined];
  }

  private reap(): void {
    const saves = [...this.#launches].filter(hasEnded).map((launch) => {
      this.drop(launch);
      return launch.sandbox?.save().catch(this.#host.warn("keep what a command staged"));
    });
    this.#tidying = Promise.all([this.#tidying, ...saves]).then(() => undefined);
  }

  private newFolder(): string {
    // The system may clear its temporary folder while the Gateway runs.
    if (this.#root === undefined || !existsSync(this.#root))
      this.#root = realpathSync(mkdtempSync(join(tmpdir(), "openclaw-sdk-")));
    return mkdtempSync(`${this.#root}/`);
  }

  private newLaunch(sandbox?: RunSandbox): Launch {
    const id = randomBytes(16).toString("base64url");
    const launch = { id, folder: this.newFolder(), at: Date.now(), sandbox, isPreparing: true };
    this.#launches.add(launch);
    this.#timer ??= setInterval(() => this.tidy(), tidyEveryMs).unref();
    return launch;
  }

  /** Writes the script that starts a command, and gives its path. */
  private finish(launch: Launch, script: string): string {
    launch.isPreparing = false;
    const file = join(launch.folder, "start");
    writeFileSync(file, script, { mode: 0o600 });
    return file;
  }

  private drop(launch: Launch): void {
    this.#launches.delete(launch);
    // The scripts go first, so that a command which starts late fails.
    rmSync(launch.folder, { recursive: true, force: true });
    launch.release?.();
    this.#library.ended(launch.id);
  }

  private async prepare(
    sandbox: RunSandbox,
    network: Network,
    command: string,
    variables: Readonly<Record<string, string>>,
    skills: ReadonlyArray<string> = [],
  ): Promise<string> {
    // What the command before has staged is saved first.
    this.reap();
    const isAlone = ![...this.#launches].some((launch) => launch.sandbox === sandbox);
    const launch = this.newLaunch(sandbox);
    try {
      this.#hostView ??= hostView(this.#host.morePaths());
      const [viewOfHost, layout] = await Promise.all([this.#hostView, sandbox.layout(isAlone)]);
      const secret = [
        ...this.#host.privatePaths(),
        ...this.#exposedFolders,
        this.#host.pluginFolder(),
        dirname(launch.folder),
      ];
      const base = viewOfHost(secret);
      const inFolder = secret.filter((path) => path !== sandbox.folder && isWithin(sandbox.folder, path));
      const { allowWrite, denyWrite } = layout.view;
      const allowRead = [...base.allowRead, ...skills, ...layout.view.allowRead];
      // The library mounts a readable folder over the writable ones inside it, unless those are hidden by name first.
      const covered = allowWrite.filter((path) => allowRead.some((above) => isWithin(above, path)));
      const denyRead = [
        ...base.denyRead,
        ...inFolder.filter(existsSync),
        ...layout.view.denyRead,
        ...covered,
      ];
      launch.release = this.#placeholders.hold(layout.files, layout.folders);
      const hosts = network === "open" ? undefined : network === "none" ? [] : network;
      const script = commandScript(command, layout.setUp, hosts, { ...layout.variables, ...variables });
      writeFileSync(join(launch.folder, "command"), script, { mode: 0o600 });
      const wrapped = await this.#library.wrap({
        id: launch.id,
        command: launchScript.inside,
        view: { denyRead, allowRead, allowWrite, denyWrite },
        hosts,
        blockedFile: join(launch.folder, "blocked"),
      });
      return this.finish(launch, launchScript.outside(launch.folder, wrapped));
    } catch (error) {
      this.drop(launch);
      throw error;
    }
  }

  private async tryCommand(): Promise<void> {
    const own = this.newFolder();
    const folder = join(own, "work");
    mkdirSync(folder);
    const sandbox = new RunSandbox(folder, own, own);
    try {
      const script = await this.prepare(sandbox, "none", "echo > made", {});
      await run("/bin/sh", ["-c", `. ${quoted(script)}`], { cwd: folder, timeout: 60_000 });
      if (!existsSync(join(folder, "made"))) throw new Error("a trial command could not write in its folder");
    } finally {
      for (const launch of this.#launches) if (launch.sandbox === sandbox) this.drop(launch);
      await sandbox.close();
    }
  }
}
