import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempDir } from "./tempDir.js";

export const asTester = [
  "-c",
  "user.name=Test",
  "-c",
  "user.email=test@example.com",
  "-c",
  "safe.directory=*",
];

export const git = (cwd: string, ...args: string[]): string =>
  execFileSync("git", [...asTester, ...args], { cwd, encoding: "utf8" }).trim();

export function commit(repo: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(repo, name)), { recursive: true });
    writeFileSync(join(repo, name), content);
  }
  git(repo, "add", "--all");
  git(repo, "commit", "--quiet", "--message", "Add files");
}

/** A new repository in `parent`, with one commit. */
export function newRepo(
  parent: string,
  files: Record<string, string> = { "README.md": "hello\n" },
  branch = "main",
) {
  const repo = join(parent, `repo-${crypto.randomUUID().slice(0, 8)}`);
  git(parent, "init", "--quiet", `--initial-branch=${branch}`, repo);
  commit(repo, files);
  return repo;
}

/** Every file outside `.git`, by its path. */
export const filesIn = (folder: string, encoding: BufferEncoding = "utf8"): Record<string, string> =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => !/^\.git(\/|$)/.test(name) && statSync(join(folder, name)).isFile())
      .map((name) => [name, readFileSync(join(folder, name), encoding)]),
  );

/** A fresh copy at `ref`, with the patch applied. */
export function applied(repo: string, patch: Uint8Array, ref = "main"): string {
  const copy = tempDir();
  // Unlike a clone, this works on a repository that another user owns.
  execFileSync("tar", ["-x"], {
    cwd: copy,
    input: execFileSync("git", [...asTester, "archive", ref], { cwd: repo }),
  });
  execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd: copy, input: patch });
  return copy;
}
