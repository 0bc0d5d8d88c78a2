// Lets a sandboxed command commit, without a way to leave anything that the host's git would run.
import { constants, existsSync, lstatSync, mkdirSync, readFileSync } from "node:fs";
import { open, rename, rm, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { run } from "./hostView.js";
import { isWithin } from "./protocol.js";
import { realPath } from "./realPath.js";
import type { View } from "./sandboxWorker.js";
import { quoted } from "./shellText.js";

const mostIndexBytes = 256 * 1024 * 1024;
/** A checkout in CI often has a token in its config. Git works without that file. */
const hasCredentials = /extraheader|password|token|:\/\/[^/\s]*@/i;

/** Whether this exists, and is reached through no link. */
const isPlain = (path: string): boolean => existsSync(path) && realPath("/", path) === path;
const textOf = (path: string): string =>
  isPlain(path) && lstatSync(path).isFile() ? readFileSync(path, "utf8").trim() : "";

export const hostGit = (args: ReadonlyArray<string>, env: object = {}): Promise<string> =>
  run("git", ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", ...args], {
    cwd: "/",
    env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env },
    maxBuffer: mostIndexBytes,
  }).then(({ stdout }) => stdout);

const entriesIn = (listed: string): ReadonlyArray<{ readonly path: string; readonly isSubmodule: boolean }> =>
  listed
    .split("\0")
    .filter(Boolean)
    .map((line) => ({ path: line.slice(line.indexOf("\t") + 1), isSubmodule: line.startsWith("160000") }));

function stampOf(file: string): string {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  return `${stats?.ino} ${stats?.ctimeMs}`;
}

/** Copies a regular file with its time, by which git tells whether an index is fresh. Gives false if there is none. */
async function copyIndex(from: string, to: string): Promise<boolean> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = await open(from, flags).catch(() => undefined);
  try {
    const stats = await file?.stat();
    if (!file || !stats?.isFile() || stats.size > mostIndexBytes) return false;
    await writeFile(to, await file.readFile(), { flag: "wx" });
    await utimes(to, stats.atime, stats.mtime);
    return true;
  } finally {
    await file?.close();
  }
}

/**
 * A checkout as a sandbox shows it. Git's own folder is replaced with an empty one that lasts for one command, and only
 * the objects and the branch are put into it as writable. So no hook or setting that a command writes is kept.
 *
 * The index is a copy too. The host's git runs `git status` in each nested repository that its index lists, with that
 * repository's settings, so a command must not be able to add one.
 */
export class Repository {
  readonly root: string;
  readonly #gitDir: string;
  readonly #commonDir: string;
  readonly #index: string;
  #submodules: ReadonlyArray<string> = [];
  #hooks: ReadonlyArray<string> = [];
  /** What the index listed when the host's and the copy were last alike, and the state of each file then. */
  #listed = "";
  #stamps = { host: "", copy: "" };

  private constructor(root: string, gitDir: string, commonDir: string, privateFolder: string) {
    this.root = root;
    this.#gitDir = gitDir;
    this.#commonDir = commonDir;
    this.#index = join(privateFolder, "index");
  }

  /** The checkout at `root`, if it is a plain one or a linked worktree. Its index will be kept in `privateFolder`. */
  static at(root: string, privateFolder: string): Repository | undefined {
    const dotGit = join(root, ".git");
    if (textOf(join(dotGit, "HEAD"))) return new Repository(root, dotGit, dotGit, privateFolder);
    const gitDir = resolve(root, /^gitdir: (.+)$/.exec(textOf(dotGit))?.[1] ?? ".");
    // Anyone can write a `.git` file, so it counts only if the repository names this worktree too.
    const isLinked =
      basename(dirname(gitDir)) === "worktrees" && resolve(gitDir, textOf(join(gitDir, "gitdir"))) === dotGit;
    return isLinked ? new Repository(root, gitDir, dirname(dirname(gitDir)), privateFolder) : undefined;
  }

  get isLinked(): boolean {
    return this.#gitDir !== this.#commonDir;
  }

  /** Takes the host's index and settings, if the index has changed. No command of the run may be going. */
  async load(): Promise<void> {
    const hostIndex = join(this.#gitDir, "index");
    const host = stampOf(hostIndex);
    if (host === this.#stamps.host) return;
    mkdirSync(dirname(this.#index), { recursive: true });
    await rm(this.#index, { force: true, recursive: true });
    const [listed, hooksPath] = await Promise.all([
      this.list(hostIndex),
      run("git", ["--git-dir", this.#gitDir, "config", "core.hooksPath"]).then(
        ({ stdout }) => resolve(this.root, stdout.trim()),
        () => this.root,
      ),
      copyIndex(hostIndex, this.#index),
    ]);
    this.#submodules = entriesIn(listed).flatMap(({ path, isSubmodule }) => (isSubmodule ? [path] : []));
    // A tool such as husky keeps hooks in the checkout itself, and their scripts in the folder above them.
    const [top = ""] = relative(this.root, hooksPath).split("/");
    this.#hooks = ["", "..", ".git"].includes(top) ? [] : [join(this.root, top)];
    this.#listed = listed;
    this.#stamps = { host, copy: stampOf(this.#index) };
  }

  /** The folders in the checkout whose content the host's git would run. */
  get protectedFolders(): ReadonlyArray<string> {
    return [...this.#hooks, ...this.#submodules.map((path) => join(this.root, path))];
  }

  view(): View {
    const common = (...names: ReadonlyArray<string>): Array<string> =>
      names.map((name) => join(this.#commonDir, name));
    const own = ["HEAD", "commondir", "gitdir"].map((name) => join(this.#gitDir, name));
    const config = common("config").filter((file) => !hasCredentials.test(textOf(file)));
    const refs = this.isLinked ? this.branchFolders() : common("refs", "logs");
    return {
      denyRead: [this.#commonDir],
      allowRead: [...own, ...config, ...common("HEAD", "refs", "packed-refs", "shallow", "info")].filter(
        isPlain,
      ),
      allowWrite: [dirname(this.#index), ...[...common("objects"), ...refs].filter(isPlain)],
      denyWrite: [
        ...common("objects/pack", "objects/info"),
        ...(this.isLinked ? [join(this.root, ".git")] : []),
      ].filter(isPlain),
    };
  }

  /** The line of shell that puts the index in place. It runs inside the sandbox. */
  get setUp(): string {
    return `/bin/ln -s ${quoted(this.#index)} ${quoted(join(this.#gitDir, "index"))}`;
  }

  /** Gives the host what the commands have staged, without any repository that they nested in the checkout. */
  async save(): Promise<void> {
    const copy = stampOf(this.#index);
    const [hostIndex, next] = [join(this.#gitDir, "index"), join(this.#gitDir, "index.lock")];
    if (copy === this.#stamps.copy || !existsSync(this.#gitDir) || !(await copyIndex(this.#index, next)))
      return;
    try {
      const listed = await this.list(next);
      const entries = entriesIn(listed);
      if (entries.some(({ path }) => /(^|\/)(\.\.|\.git|)(\/|$)/i.test(path)))
        throw new Error("a command left an index with a path outside the checkout");
      const nested = entries.filter(
        ({ path, isSubmodule }) => isSubmodule && !this.#submodules.includes(path),
      );
      if (nested.length > 0)
        await this.git(next, ["update-index", "--force-remove", "--", ...nested.map(({ path }) => path)]);
      // Even `git status` rewrites the copy, and that must not undo what the owner has staged meanwhile.
      const isStaged = listed !== this.#listed;
      await (isStaged ? rename(next, hostIndex) : rm(next));
      this.#listed = listed;
      this.#stamps = { host: isStaged ? stampOf(hostIndex) : this.#stamps.host, copy };
    } catch (error) {
      await rm(next, { force: true });
      throw error;
    }
  }

  /** Git replaces a branch's file, so the folder that it lies in has to be writable. */
  private branchFolders(): ReadonlyArray<string> {
    const ref = /^ref: (refs\/heads\/.+)$/.exec(textOf(join(this.#gitDir, "HEAD")))?.[1];
    if (ref === undefined) return [];
    const folder = dirname(join(this.#commonDir, ref));
    if (!isWithin(join(this.#commonDir, "refs/heads"), folder) || realPath("/", folder) !== folder) return [];
    mkdirSync(folder, { recursive: true });
    return [folder];
  }

  private git(index: string, args: ReadonlyArray<string>): Promise<string> {
    return hostGit(["-C", this.root, "--git-dir", this.#gitDir, ...args], { GIT_INDEX_FILE: index });
  }

  private list(index: string): Promise<string> {
    return this.git(index, ["ls-files", "--stage", "-z"]);
  }
}
