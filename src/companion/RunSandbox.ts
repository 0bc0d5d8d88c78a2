import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { defuseRepositories, findRepositories } from "./nestedRepositories.js";
import { isWithin, promptFiles, promptFolders } from "./protocol.js";
import { hostGit, Repository } from "./Repository.js";
import type { View } from "./sandboxWorker.js";

/** Each takes a dozen mounts. In any further ones, git can only read. */
const mostRepositories = 16;
/** A file's time comes from a coarser clock than this process's. */
const clockSlackMs = 50;

/** What one command of a run may touch, besides the host's programs. */
export interface Layout {
  readonly view: View;
  /** The paths in `view.denyWrite` that may not exist yet. */
  readonly files: ReadonlyArray<string>;
  readonly folders: ReadonlyArray<string>;
  /** Lines of shell to run inside the sandbox, before the command. */
  readonly setUp: ReadonlyArray<string>;
  readonly variables: Readonly<Record<string, string>>;
}

/** The owner's own git settings are hidden with the home folder, so commits get only the owner's name from them. */
async function gitSettings(): Promise<string> {
  const setting = (name: string, otherwise: string): Promise<string> =>
    hostGit(["config", name]).then(
      (value) => JSON.stringify(value.trim()),
      () => otherwise,
    );
  const [name, email] = await Promise.all([
    setting("user.name", "OpenClaw"),
    setting("user.email", "openclaw@localhost"),
  ]);
  return `[user]\nname = ${name}\nemail = ${email}\n[gc]\nauto = 0\n[maintenance]\nauto = false\n`;
}

/** What the sandboxed commands of one run share: its folder, the repositories in it, and a temporary folder. */
export class RunSandbox {
  readonly folder: string;
  readonly #workspace: string;
  readonly #own: string;
  readonly #since = Date.now() - clockSlackMs;
  #dotGits: ReadonlyArray<string> = [];
  #repositories: ReadonlyArray<Repository> = [];
  /** Git's data is read and written one step after another. */
  #steps: Promise<unknown>;
  readonly #ready: Promise<void>;

  /** `own` is a new folder for it. */
  constructor(folder: string, workspace: string, own: string) {
    this.folder = folder;
    this.#workspace = workspace;
    this.#own = own;
    this.#ready = this.prepare();
    this.#steps = this.#ready.catch(() => {});
  }

  /** `isAlone` says that no other command of the run is going, so that the owner's work in git can be taken in. */
  async layout(isAlone: boolean): Promise<Layout> {
    await this.#ready;
    if (isAlone)
      this.#steps = this.#steps.then(() => Promise.allSettled(this.#repositories.map((one) => one.load())));
    await this.#steps;
    const { folder } = this;
    const repositories = this.#repositories.filter(({ root }) => existsSync(join(root, ".git")));
    const inFolder = (paths: ReadonlyArray<string>): Array<string> =>
      paths.filter((path) => isWithin(folder, path));
    const ofWorkspace = (names: ReadonlyArray<string>): Array<string> =>
      names.map((name) => join(this.#workspace, name));
    // Either name would let a command make the folder a repository, with settings that the Gateway's git then reads.
    const gitNames = this.#dotGits.includes(join(folder, ".git")) ? [] : [".git", "HEAD"];
    const files = inFolder(ofWorkspace(promptFiles));
    const folders = inFolder([
      ...ofWorkspace(promptFolders),
      ...gitNames.map((name) => join(folder, name)),
      ...repositories.flatMap(({ protectedFolders }) => protectedFolders),
    ]);
    const isInPrompt = ofWorkspace(promptFolders).some((path) => isWithin(path, folder));
    const readOnlyGit = this.#dotGits.filter(
      (dotGit) => existsSync(dotGit) && !repositories.some(({ root }) => root === dirname(dotGit)),
    );
    const [temporary, gitConfig] = [join(this.#own, "tmp"), join(this.#own, "gitconfig")];
    const views = repositories.map((repository) => repository.view());
    const all = (kind: keyof View): Array<string> => views.flatMap((view) => view[kind]);
    const above = repositories.map(({ root }) => root).filter((root) => !isWithin(folder, root));
    return {
      view: {
        denyRead: all("denyRead"),
        allowRead: [gitConfig, ...above, ...all("allowRead")],
        allowWrite: [folder, temporary, ...all("allowWrite")],
        denyWrite: [
          ...(isInPrompt ? [folder] : []),
          ...files,
          ...folders,
          ...readOnlyGit,
          ...all("denyWrite"),
        ],
      },
      files,
      folders,
      setUp: repositories.map(({ setUp }) => setUp),
      // npm looks for a newer version of itself, which would put a blocked host among the denials of every `npm test`.
      variables: { TMPDIR: temporary, GIT_CONFIG_GLOBAL: gitConfig, npm_config_update_notifier: "false" },
    };
  }

  /** Hands the host what a command has staged. */
  save(): Promise<unknown> {
    const saved = this.#steps.then(() => Promise.all(this.#repositories.map((one) => one.save())));
    this.#steps = saved.catch(() => {});
    return saved;
  }

  /** No command of the run may be going. */
  async close(): Promise<void> {
    await this.#steps;
    try {
      await defuseRepositories(this.folder, this.#dotGits, this.#since);
    } finally {
      await rm(this.#own, { recursive: true, force: true });
    }
  }

  private async prepare(): Promise<void> {
    mkdirSync(join(this.#own, "tmp"), { recursive: true });
    const [dotGits, settings] = await Promise.all([findRepositories(this.folder), gitSettings()]);
    writeFileSync(join(this.#own, "gitconfig"), settings);
    // Another run's stand-in for a missing `.git` is an empty folder.
    this.#dotGits = dotGits.filter((path) => !existsSync(`${path}/.`) || existsSync(join(path, "HEAD")));
    const roots = this.#dotGits.map(dirname).sort((a, b) => a.length - b.length);
    const inside = roots
      .slice(0, mostRepositories)
      .flatMap((root, at) => Repository.at(root, join(this.#own, `git-${at}`)) ?? []);
    const found = roots[0] === this.folder ? inside : [...this.worktreeAbove(), ...inside];
    // A repository that the host's git cannot read stays read-only.
    const loaded = await Promise.allSettled(found.map((repository) => repository.load()));
    this.#repositories = found.filter((_, at) => loaded[at]?.status === "fulfilled");
  }

  /** A run that asks for a worktree of a repository's subfolder works in that subfolder of the worktree. */
  private worktreeAbove(): ReadonlyArray<Repository> {
    let root = dirname(this.folder);
    while (root !== "/" && !existsSync(join(root, ".git"))) root = dirname(root);
    const repository = Repository.at(root, join(this.#own, "git"));
    return repository?.isLinked ? [repository] : [];
  }
}
