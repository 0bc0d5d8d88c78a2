// Makes a worktree's patch with the host's git. An agent has written in that worktree, and a repository's settings can
// name programs for git to run. So git works in an empty repository of ours, which only borrows the other's objects.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { appendFile, cp, lstat, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { PatchedFile, PatchSummary } from "./patchProtocol.js";

/** A worktree as it was found before any agent worked in it. Its own `.git` file is never read again. */
export interface Checkout {
  readonly root: string;
  readonly gitDir: string;
  readonly commonDir: string;
  readonly objectFormat: string;
  /** The commit that it began at. */
  readonly base: string;
  /** Those of its settings that say how to read its files, as `name=value`. None names a program. */
  readonly settings: ReadonlyArray<string>;
}

const git = (args: ReadonlyArray<string>, cwd: string, env: object, input = ""): Promise<Buffer> =>
  new Promise((succeed, fail) => {
    const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: 300_000, maxBuffer: 2 ** 26 };
    const { stdin } = execFile("git", args, { ...options, encoding: "buffer" }, (error, stdout, stderr) =>
      error ? fail(new Error(`git failed (${stderr.toString().trim() || error.message})`)) : succeed(stdout),
    );
    // Git may end without reading, and then its own complaint is the one to give.
    stdin?.on("error", () => {}).end(input, "latin1");
  });

export async function findCheckout(folder: string): Promise<Checkout> {
  const { HOME, XDG_CONFIG_HOME } = process.env;
  const lines = async (...args: Array<string>): Promise<Array<string>> =>
    (await git(args, folder, { HOME, XDG_CONFIG_HOME })).toString().split("\n");
  const [root = "", gitDir = "", commonDir = "", objectFormat = "", base = ""] = await lines(
    ...[
      "rev-parse",
      "--show-toplevel",
      "--absolute-git-dir",
      "--git-common-dir",
      "--show-object-format",
      "HEAD",
    ],
  );
  const settings = (await lines("config", "--list"))
    .filter((line) =>
      /^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)=/.test(line),
    )
    .map((line) => line.replace("=~/", () => `=${homedir()}/`));
  const usualExcludes = `core.excludesfile=${join(XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore")}`;
  return {
    root,
    gitDir,
    commonDir: resolve(folder, commonDir),
    objectFormat,
    base,
    settings: [usualExcludes, ...settings],
  };
}

const isFile = async (path: string): Promise<boolean> =>
  (await lstat(path).catch(() => undefined))?.isFile() === true;

const statuses: Readonly<Record<string, string>> = { A: "added", D: "deleted", R: "renamed" };

/** Reads the output of `--raw --numstat -z`, which lists every file in the one form and then in the other. */
function parseFiles(output: string): ReadonlyArray<PatchedFile> {
  const fields = output.split("\0").reverse();
  const listed = [];
  while (fields.at(-1)?.startsWith(":")) {
    const letter = fields.pop()?.split(" ")[4]?.[0] ?? "";
    const oldPath = letter === "R" ? fields.pop() : undefined;
    listed.push({ letter, oldPath, path: fields.pop() ?? "" });
  }
  return listed.map(({ letter, oldPath, path }) => {
    const [added, deleted] = (fields.pop() ?? "").split("\t");
    if (oldPath !== undefined) fields.splice(-2);
    return {
      path,
      oldPath,
      status: statuses[letter] ?? "modified",
      additions: Number(added) || 0,
      deletions: Number(deleted) || 0,
      binary: added === "-" || undefined,
      sections: letter === "T" ? 2 : 1,
    };
  });
}

/** Writes the patch from the checkout's first commit to its files as they are. `scratch` is an empty folder. */
export async function writePatch(
  { root, gitDir, commonDir, objectFormat, base, settings }: Checkout,
  scratch: string,
  output: string,
): Promise<Pick<PatchSummary, "files" | "omittedFiles" | "branch">> {
  const alone = { HOME: scratch, GIT_CONFIG_NOSYSTEM: "1", GIT_DIR: scratch };
  await git(["init", "--quiet", "--bare", "--template=", `--object-format=${objectFormat}`], scratch, alone);
  await appendFile(join(scratch, "objects", "info", "alternates"), `${join(commonDir, "objects")}\n`);
  await mkdir(join(scratch, "info"));
  const excludes = join(commonDir, "info", "exclude");
  if (await isFile(excludes)) await writeFile(join(scratch, "info", "exclude"), await readFile(excludes));
  // With the worktree's index, git reads only the files that have changed, and knows which are tracked though ignored.
  for (const name of existsSync(gitDir) ? await readdir(gitDir) : [])
    if (/^(index$|sharedindex\.)/.test(name) && (await isFile(join(gitDir, name))))
      await cp(join(gitDir, name), join(scratch, name), { preserveTimestamps: true });

  const options = settings.flatMap((setting) => ["-c", setting]);
  // File names need not be UTF-8, and Latin-1 keeps every byte.
  const run = async (args: ReadonlyArray<string>, input?: string): Promise<string> =>
    (await git([...options, ...args], root, { ...alone, GIT_WORK_TREE: root }, input)).toString("latin1");
  const asText = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
  if (!existsSync(join(scratch, "index"))) await run(["read-tree", base]);
  // This does the work of `git add --all`, which would run git inside each submodule, under that one's settings.
  const changed = ["diff-files", "--ignore-submodules=dirty", "--name-only", "-z"];
  await run(["update-index", "--force-remove", "-z", "--stdin"], await run([...changed, "--diff-filter=D"]));
  const untracked = (await run(["ls-files", "--others", "--exclude-standard", "-z"]))
    .split("\0")
    .filter(Boolean);
  const added = untracked.filter((path) => !path.endsWith("/")).map((path) => `${path}\0`);
  await run(
    ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
    (await run(changed)) + added.join(""),
  );

  const diff = ["diff-index", "--cached", "--find-renames"];
  await run([...diff, "--patch", "--binary", `--output=${output}`, base]);
  const head = (await isFile(join(gitDir, "HEAD"))) ? await readFile(join(gitDir, "HEAD"), "utf8") : "";
  return {
    files: parseFiles(asText(await run([...diff, "--raw", "--numstat", "-z", base]))),
    omittedFiles: untracked.filter((path) => path.endsWith("/")).map(asText),
    branch: /^ref: refs\/heads\/(.+)/.exec(head)?.[1],
  };
}
