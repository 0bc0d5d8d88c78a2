// The process that holds the sandbox library. The library keeps global state, handles signals and scans its working
// folder, so it does not run inside the Gateway. Node is given this file as text, so it can import no other of ours.
import { accessSync, appendFileSync, constants, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";

/** What a command can see and change. Every path is absolute, and none is a pattern. */
export interface View {
  readonly denyRead: ReadonlyArray<string>;
  readonly allowRead: ReadonlyArray<string>;
  readonly allowWrite: ReadonlyArray<string>;
  readonly denyWrite: ReadonlyArray<string>;
}

export interface WrapRequest {
  /** The proxy knows a command by this id, so it must be unguessable. */
  readonly id: string;
  readonly command: string;
  readonly view: View;
  /** The hosts that it may reach. Without a list, it has the host's own network. */
  readonly hosts: ReadonlyArray<string> | undefined;
  /** The file that gets a line for each host that it was kept from. */
  readonly blockedFile: string;
}

export type WorkerRequest = { readonly wrap: WrapRequest } | { readonly ended: string };
export type WorkerReply = { readonly id: string; readonly command?: string; readonly error?: string };

type Manager = typeof import("@anthropic-ai/sandbox-runtime").SandboxManager;

const [pluginFolder, ownFolder, blockedLine] = process.argv.slice(1) as [string, string, string];
const mostBlockedHosts = 20;
const live = new Map<string, WrapRequest & { readonly manager: Manager; readonly blocked: Set<string> }>();

function findProgram(name: string): string | undefined {
  const isProgram = (file: string): boolean => {
    try {
      accessSync(file, constants.X_OK);
      return isAbsolute(file);
    } catch {
      return false;
    }
  };
  return (process.env.PATH ?? "")
    .split(":")
    .map((folder) => join(folder, name))
    .find(isProgram);
}

function noteBlocked(line: string, id: string): void {
  const command = live.get(id);
  const [, host, port] = /^deny network-outbound (\S+):(\d+) /.exec(line) ?? [];
  if (command === undefined || host === undefined) return;
  const target = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
  if (command.blocked.has(target) || command.blocked.size >= mostBlockedHosts) return;
  command.blocked.add(target);
  appendFileSync(command.blockedFile, `${blockedLine.replace("%s", () => target)}\n`);
}

async function start() {
  const programs = {
    bubblewrap: findProgram("bwrap"),
    socat: findProgram("socat"),
    ripgrep: findProgram("rg"),
  };
  const missing = Object.entries(programs).flatMap(([name, path]) => (path ? [] : [name]));
  if (process.platform === "linux" && missing.length > 0)
    throw new Error(
      `the Gateway's PATH lacks ${missing.join(" and ")}. On Debian or Ubuntu: apt-get install ${missing.join(" ")}`,
    );
  const dist = dirname(createRequire(`${pluginFolder}/`).resolve("@anthropic-ai/sandbox-runtime"));
  const module = pathToFileURL(join(dist, "sandbox", "sandbox-manager.js"));
  // A manager that has a proxy sends every command through it, so commands with an open network need a second one.
  const [proxied, open] = (await Promise.all(
    ["proxied", "open"].map(async (name) => (await import(`${module}?${name}`)).SandboxManager as Manager),
  )) as [Manager, Manager];
  const vendor = join(dirname(dist), "vendor");
  const applyPath = join(vendor, "seccomp", process.arch, "apply-seccomp");
  // Without this program the library would go on, and let commands reach the host's Unix sockets.
  if (process.platform === "linux") accessSync(applyPath, constants.X_OK);
  const config = {
    filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
    seccomp: { applyPath },
    bwrapPath: programs.bubblewrap,
    socatPath: programs.socat,
    ripgrep: { command: programs.ripgrep ?? "rg" },
    mandatoryDenySearchDepth: 1,
  };
  await proxied.initialize({ ...config, network: { allowedDomains: [], deniedDomains: [] } });
  open.updateConfig({ ...config, network: { deniedDomains: [] } as never });
  proxied.getSandboxViolationStore().subscribe((violations) => {
    const latest = violations.at(-1);
    if (latest?.command) noteBlocked(latest.line, latest.command);
  });
  const needed = [
    vendor,
    proxied.getLinuxHttpSocketPath(),
    proxied.getLinuxSocksSocketPath(),
    programs.socat,
  ];
  return { proxied, open, needed: needed.filter((path) => path !== undefined) };
}

const started = start();
started.catch(() => {});

async function wrap(request: WrapRequest): Promise<string> {
  const { id, command, view, hosts } = request;
  const { proxied, open, needed } = await started;
  const manager = hosts ? proxied : open;
  const literal = (paths: ReadonlyArray<string>) => paths.map((path) => ({ path, literal: true as const }));
  const filesystem = {
    denyRead: literal(view.denyRead),
    allowRead: literal([...view.allowRead, ...needed]),
    allowWrite: literal(view.allowWrite),
    denyWrite: literal(view.denyWrite),
  };
  if (hosts) proxied.registerCommandNetworkLists(id, { allowedDomains: [...hosts] });
  const names = { commandId: id, commandText: id };
  const wrapped = await manager.wrapWithSandbox(command, "bash", { filesystem }, undefined, names);
  live.set(id, { ...request, manager, blocked: new Set() });
  return wrapped;
}

process.on("message", (request: WorkerRequest) => {
  if ("ended" in request) {
    const manager = live.get(request.ended)?.manager;
    live.delete(request.ended);
    manager?.unregisterCommandNetworkLists(request.ended);
    manager?.cleanupAfterCommand();
    return;
  }
  const { id } = request.wrap;
  wrap(request.wrap).then(
    (command) => process.send?.({ id, command }),
    (error: Error) => process.send?.({ id, error: error.message }),
  );
});

// This also comes when the Gateway is killed.
process.on("disconnect", async () => {
  await started.then(({ proxied }) => proxied.reset()).catch(() => {});
  rmSync(ownFolder, { recursive: true, force: true });
  process.exit();
});
