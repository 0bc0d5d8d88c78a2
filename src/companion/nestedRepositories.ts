// Finds the repositories inside a run's folder, and defuses those that its commands made.
import { lstatSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { run } from "./hostView.js";
import { hostGit } from "./Repository.js";

/** What `git init` and `git clone` write. None of it names a program. */
const harmlessSetting =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)|user\.(name|email)|remote\..+\.(url|fetch)|branch\..+\.(remote|merge))$/;

/** `find` follows no link, and goes on past a folder that it cannot read. */
async function find(folder: string, ...limits: ReadonlyArray<string>): Promise<ReadonlyArray<string>> {
  const { stdout } = await run("find", [folder, ...limits, "-name", ".git", "-prune", "-print0"], {
    maxBuffer: 2 ** 26,
  }).catch((error: { readonly stdout?: string }) => ({ stdout: error.stdout ?? "" }));
  return stdout.split("\0").filter(Boolean);
}

/** The `.git` of the folder itself, and of each checkout up to three levels down. */
export const findRepositories = (folder: string): Promise<ReadonlyArray<string>> =>
  find(folder, "-maxdepth", "4", "-name", "node_modules", "-prune", "-o");

async function activeParts(dotGit: string): Promise<ReadonlyArray<string>> {
  const statOf = (path: string) => lstatSync(path, { throwIfNoEntry: false });
  if (!statOf(dotGit)?.isDirectory()) return [dotGit];
  const [config, hooks] = [join(dotGit, "config"), join(dotGit, "hooks")];
  const isHarmless =
    statOf(config)?.isFile() &&
    (await hostGit(["config", "--file", config, "--name-only", "--list"]).then(
      (names) => names.split("\n").every((name) => name === "" || harmlessSetting.test(name)),
      () => false,
    ));
  const hookFiles = statOf(hooks)?.isDirectory()
    ? readdirSync(hooks).map((name) => join(hooks, name))
    : [hooks];
  return [
    ...(isHarmless ? [] : [config]),
    ...hookFiles.filter((file) => !/\.(sample|disabled)$/.test(file)),
    ...["commondir", "modules"].map((name) => join(dotGit, name)),
  ].filter(statOf);
}

/**
 * Renames each hook and each setting file that was written since this time, and that could make git run a program for
 * somebody who later works in the folder. The repositories in `guarded` were out of the commands' reach.
 */
export async function defuseRepositories(
  folder: string,
  guarded: ReadonlyArray<string>,
  since: number,
): Promise<void> {
  for (const dotGit of await find(folder)) {
    if (guarded.includes(dotGit)) continue;
    for (const part of await activeParts(dotGit))
      if (lstatSync(part).ctimeMs >= since) renameSync(part, `${part}.${Date.now()}.disabled`);
  }
}
