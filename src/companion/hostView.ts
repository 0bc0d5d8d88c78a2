// What a sandboxed command sees of the Gateway's host: the system and the installed programs, and nothing else.
import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { isWithin } from "./protocol.js";
import { realPath } from "./realPath.js";
import type { View } from "./sandboxWorker.js";

const words = (list: string): ReadonlyArray<string> => list.split(/\s+/);

const system = words(
  process.platform === "darwin"
    ? "/usr /bin /sbin /dev /System /Library /Applications /private/etc /private/var/db /private/var/select /opt/homebrew"
    : "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /nix /snap /run/current-system",
);
/** Apps' code and services' variables are often kept here, where any user can read them. */
const privateInSystem = words("/usr/src /usr/local/src /etc/systemd /etc/default /etc/environment");
/**
 * The parts of an installation that its programs need. The folder above `bin` can be a home folder, or hold a registry's
 * token as `~/.cargo` does, so it is never shown whole.
 */
const installed = words(`bin sbin shims lib lib64 libexec include ssl pyvenv.cfg share/git-core
  version versions installs plugins pyenv.d rbenv.d tools`);
/** Version managers keep these apart from the folder that they put on the `PATH`. */
const inHome = words(`.tool-versions .rustup .nvm/versions .config/mise/config.toml .local/share/mise/installs
  .local/share/uv/python .local/share/uv/tools .local/share/pipx/venvs .local/share/fnm/node-versions`);
/** Each of these may be a link into an installation that is not on the `PATH` itself. */
const mainPrograms = words("node npm npx pnpm yarn git python python3 pip pip3");

export const run = promisify(execFile);

/** The `PATH` of a command is that of the owner's login shell, and then the Gateway's own. */
async function searchPath(): Promise<ReadonlyArray<string>> {
  const login = await run(process.env.SHELL || "/bin/sh", ["-l", "-c", "echo; printenv PATH"], {
    timeout: 15_000,
  }).then(
    ({ stdout }) => stdout.trim().split("\n").at(-1),
    () => "",
  );
  return `${login}:${process.env.PATH}:${dirname(process.execPath)}`.split(":");
}

function homeFolders(): ReadonlyArray<string> {
  try {
    return [homedir(), userInfo().homedir];
  } catch {
    // A container's user may have no account.
    return [homedir()];
  }
}

/** What only its owner may read. A Gateway that runs as root owns all of that, `/etc/shadow` included. */
function ownersOnly(folder: string, depth: number): Array<string> {
  return readdirSync(folder).flatMap((name) => {
    const path = join(folder, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats === undefined || stats.isSymbolicLink()) return [];
    if ((stats.mode & 0o004) === 0) return [path];
    return stats.isDirectory() && depth > 1 && stats.mode & 0o001 ? ownersOnly(path, depth - 1) : [];
  });
}

/** Finds the programs once, and gives the view for any list of folders that must stay hidden. */
export async function hostView(
  morePaths: ReadonlyArray<string>,
): Promise<(hidden: Iterable<string>) => Pick<View, "allowRead" | "denyRead">> {
  const real = (path: string): string => realPath("/", path);
  const existing = (paths: ReadonlyArray<string>): Array<string> => [...new Set(paths)].filter(existsSync);
  const homes = existing(homeFolders()).map(real);
  const onPath = existing([...morePaths, ...(await searchPath())].filter((path) => path.startsWith("/")));
  const programs = existing(onPath.flatMap((folder) => mainPrograms.map((name) => join(folder, name))));
  const binFolders = [...onPath, ...programs.map((program) => dirname(real(program)))];
  const installations = binFolders.filter((folder) => /\/(s?bin|shims)$/.test(folder)).map(dirname);
  const wanted = existing([
    ...binFolders,
    ...installations
      .flatMap((root) => installed.map((part) => join(root, part)))
      .filter((path) =>
        // In a home folder or at the top, names such as `tools` and `plugins` are likelier to be somebody's own work.
        [...homes, "/"].includes(dirname(path)) ? /\/(bin|lib|lib64|libexec)$/.test(path) : true,
      ),
    ...homes.flatMap((home) => inHome.map((part) => join(home, part))),
  ]).flatMap((path) => [path, real(path)]);
  const shown = [...existing(system), ...existing(["/etc/resolv.conf"]).map(real)];
  const alwaysHidden = [...homes, ...privateInSystem, ...ownersOnly(real("/etc"), 3)];

  return (hidden) => {
    const secret = [...alwaysHidden, ...hidden].filter((path) => path !== "/");
    const isShown = (path: string): boolean =>
      shown.some((root) => isWithin(root, path)) && !secret.some((root) => isWithin(root, path));
    const programFolders = [...new Set(wanted)].filter(
      (path) => !isShown(path) && !secret.some((one) => isWithin(path, one)),
    );
    return {
      allowRead: [...shown, ...programFolders],
      denyRead: ["/", ...existing(secret.filter((path) => shown.some((root) => isWithin(root, path))))],
    };
  };
}
