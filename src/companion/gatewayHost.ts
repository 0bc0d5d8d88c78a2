import { randomUUID } from "node:crypto";
import { lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Host } from "./Host.js";
import type { PluginApi } from "./pluginApi.js";
import { pluginId } from "./protocol.js";
import { clearedRecords, sessionRecords } from "./records.js";

/** `setup` writes a digest of the code and of the tools' names into `version`. */
export const manifest: {
  readonly version: string;
  readonly contracts: { readonly tools: ReadonlyArray<string> };
} = JSON.parse(readFileSync(new URL("openclaw.plugin.json", import.meta.url), "utf8"));

/** As `realpath`, but also for a file that is yet to be written, and for a link to one. */
function realPath(path: string, links = 0): string {
  if (links > 40) throw new Error(`${path} has too many links`);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isSymbolicLink()) return realpathSync(path);
  const parent = realPath(dirname(path), links);
  return stats ? realPath(resolve(parent, readlinkSync(path)), links + 1) : join(parent, basename(path));
}

export interface GatewayHost extends Host {
  /** Puts back the modes that a crash left cleared. */
  readonly recover: () => Promise<unknown>;
  readonly forget: (sessionKey: string) => void;
}

/** `api` gives the latest one, as the Gateway may load a plugin more than once. */
export function gatewayHost(api: () => PluginApi): GatewayHost {
  const stateDir = api().runtime.state.resolveStateDir(process.env);
  const [sessions, cleared] = [sessionRecords(stateDir), clearedRecords(stateDir)];
  const address = (sessionKey: string) => ({ agentId: sessionKey.split(":")[1], sessionKey });
  const entryOf = (sessionKey: string) =>
    sessionKey.startsWith("agent:")
      ? api().runtime.agent.session.getSessionEntry(address(sessionKey))
      : undefined;

  async function setCleared(sessionKey: string, clear: boolean): Promise<void> {
    if (
      clear === (cleared.read(sessionKey) !== undefined) &&
      (!clear || !entryOf(sessionKey)?.permissionMode)
    )
      return;
    const mode = entryOf(sessionKey)?.permissionMode;
    if (clear && mode !== "guarded") throw new Error(`the session ${sessionKey} is not guarded`);
    // The record comes first and goes last, so that no crash leaves a cleared mode without one.
    if (clear) cleared.write({ version: 1, sessionKey });
    await api().runtime.agent.session.patchSessionEntry({
      ...address(sessionKey),
      preserveActivity: true,
      update: (entry) => ({ permissionMode: clear ? undefined : (entry.permissionMode ?? "guarded") }),
    });
    if (!clear) cleared.remove(sessionKey);
  }

  return {
    now: Date.now,
    after: (ms, action) => {
      const timer = setTimeout(action, ms).unref();
      return () => clearTimeout(timer);
    },
    newId: randomUUID,
    declared: manifest.contracts.tools,
    problem: () => {
      const hooks = api().runtime.config.current().plugins?.entries?.[pluginId]?.hooks;
      // Without these the Gateway drops the hooks around a run, the one that fails closed too.
      return hooks?.allowConversationAccess === true && hooks.allowPromptInjection !== false
        ? undefined
        : "its hooks are not allowed in the Gateway's configuration";
    },
    read: (sessionKey) => sessions.read(sessionKey),
    write: (record) => sessions.write(record),
    isCleared: (sessionKey) => cleared.read(sessionKey) !== undefined,
    setCleared,
    spawnerOf: (sessionKey) => entryOf(sessionKey)?.spawnedBy,
    placeOf: (sessionKey) => {
      const { runtime } = api();
      const entry = entryOf(sessionKey);
      if (entry === undefined) throw new Error(`there is no session ${sessionKey}`);
      const workspace = realPath(
        runtime.agent.resolveAgentWorkspaceDir(runtime.config.current(), address(sessionKey).agentId),
      );
      return { workspace, folder: realPath(entry.spawnedCwd ?? entry.sessionRoot ?? workspace) };
    },
    realPath: (from, path) => realPath(resolve(from, path)),
    recover: () => Promise.allSettled(cleared.all.map(({ sessionKey }) => setCleared(sessionKey, false))),
    forget: (sessionKey) => [sessions, cleared].forEach((records) => void records.remove(sessionKey)),
  };
}
