import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, watchdog } from "./gateway.js";

/** Debian keeps the server's programs off the PATH. */
function programsFolder(): string {
  const debian = "/usr/lib/postgresql";
  const folders = [
    ...(process.env.PATH ?? "").split(":"),
    ...(existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, "bin")) : []),
  ];
  const found = folders.find((folder) => existsSync(join(folder, "initdb")));
  if (!found)
    throw new Error("The live tests need Postgres. Install Debian's or conda-forge's `postgresql`.");
  return dirname(realpathSync(join(found, "initdb")));
}

/** Starts Postgres on loopback, in a throwaway folder. */
export async function startPostgres() {
  const bin = programsFolder();
  const folder = mkdtempSync(join(tmpdir(), "openclaw-postgres-"));
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { cwd: folder, stdio: "ignore", ...user } as const;
  execFileSync(
    join(bin, "initdb"),
    ["-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
    options,
  );
  const port = String(await freePort());
  const address = ["-h", "127.0.0.1", "-p", port];
  let server: ChildProcess | undefined;
  let exited: Promise<unknown>;

  async function boot(): Promise<void> {
    server = spawn(join(bin, "postgres"), ["-D", "data", ...address, "-k", ""], {
      ...options,
      detached: true,
    });
    const guard = watchdog(server.pid!, folder);
    exited = once(server, "exit").then(() => guard.kill("SIGKILL"));
    const deadline = Date.now() + 60_000;
    while (spawnSync(join(bin, "pg_isready"), [...address, "-U", "test"]).status !== 0) {
      if (server.exitCode !== null || Date.now() > deadline) throw new Error("Postgres did not start.");
      await sleep(100);
    }
  }

  async function halt(): Promise<void> {
    server?.kill("SIGINT");
    await exited;
  }

  await boot();
  let databases = 0;
  return {
    /** The URL of a new, empty database. */
    newDatabase(): string {
      const name = `test${++databases}`;
      execFileSync(join(bin, "createdb"), [...address, "-U", "test", name]);
      return `postgres://test@127.0.0.1:${port}/${name}`;
    },
    halt,
    boot,
    stop: () => halt().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
