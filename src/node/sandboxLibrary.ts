// The companion runs on the Gateway's host without this package, so it takes a copy of the sandbox library along.
import { cpSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";

const libraryName = "@anthropic-ai/sandbox-runtime";
const unneeded = /^node_modules$|^vendor\/srt-win$|\.(map|md|[cm]?ts)$/;

/** A package may export no `package.json`, so this looks where Node would. */
function folderOf(name: string, from: string): string {
  const candidates = createRequire(from).resolve.paths(name) ?? [];
  const folder = candidates.map((modules) => join(modules, name)).find((one) => existsSync(one));
  if (folder === undefined) throw new Error(`${name} is not installed. Install this package's dependencies.`);
  return realpathSync(folder);
}

const manifestOf = (folder: string): { readonly version: string; readonly dependencies?: object } =>
  JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

export const sandboxLibraryVersion = (): string => manifestOf(folderOf(libraryName, import.meta.url)).version;

/** Copies a package, and all that it depends on, to where the code in `into` finds it. */
export function copySandboxLibrary(into: string, name = libraryName, from = import.meta.url): void {
  const [source, copy] = [folderOf(name, from), join(into, "node_modules", name)];
  cpSync(source, copy, { recursive: true, filter: (path) => !unneeded.test(relative(source, path)) });
  for (const dependency of Object.keys(manifestOf(source).dependencies ?? {}))
    copySandboxLibrary(copy, dependency, join(source, "package.json"));
}
