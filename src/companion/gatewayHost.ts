import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Commands } from "./Commands.js";
import { eraseSession } from "./erase.js";
import { keyVariables, providerKeyNames } from "./gatewayKeys.js";
import { gatewayModels } from "./gatewayModels.js";
import type { Host, SessionHold } from "./Host.js";
import { PatchFolders } from "./PatchFolders.js";
import { platformProblem } from "./platforms.js";
import type { PluginApi, SessionEntry } from "./pluginApi.js";
import { pluginId } from "./protocol.js";
import { realPath } from "./realPath.js";
import { clearedRecords, sessionRecords } from "./records.js";
import { redirectOf } from "./redirects.js";
import { agentOf, type SessionFacts, SessionStore } from "./SessionStore.js";

/** `setup` writes a digest of the code and of the tools' names into `version`. */
export const manifest: {
  readonly version: string;
  readonly contracts: { readonly tools: ReadonlyArray<string> };
} = JSON.parse(readFileSync(new URL("openclaw.plugin.json", import.meta.url), "utf8"));

export interface GatewayHost extends Host {
  readonly sessions: SessionStore;
  readonly commands: Commands;
  readonly patches: PatchFolders;
  /** Where a session of this agent works if it has no folder of its own. */
  readonly placeOfAgent: (agentId: string) => ReturnType<Host["placeOf"]>;
  /** Puts back the modes that a crash left cleared. */
  readonly recover: () => Promise<unknown>;
  readonly forget: (sessionKey: string) => void;
}

const withHome = (path: string): string => path.replace(/^~(?=\/|$)/, () => homedir());

/**
 * `api` gives the latest one, as the Gateway may load a plugin more than once. `marksOf` gives what else to store when a
 * session's mode is cleared, because each write of a session costs the Gateway several milliseconds.
 */
export function gatewayHost(
  api: () => PluginApi,
  marksOf: (sessionKey: string, entry: SessionEntry, hold?: SessionHold) => SessionEntry,
): GatewayHost {
  const stateDir = api().runtime.state.resolveStateDir(process.env);
  const [records, cleared] = [sessionRecords(stateDir), clearedRecords(stateDir)];
  const sessions = new SessionStore(() => api().runtime.agent.session);
  const settingsOf = (agentId: string | undefined) => {
    const config = api().runtime.config.current();
    return { config, own: config.agents?.entries?.[agentId ?? ""], usual: config.agents?.defaults };
  };

  async function setCleared(sessionKey: string, clear: boolean): Promise<void> {
    const wasCleared = cleared.read(sessionKey) !== undefined;
    if (clear) {
      const mode = (await sessions.read(sessionKey))?.permissionMode;
      if (wasCleared && !mode) return;
      if (mode !== "guarded") throw new Error(`the session ${sessionKey} is not guarded`);
      // The record comes first and goes last, so that no crash leaves a cleared mode without one.
      cleared.write({ version: 1, sessionKey });
      await sessions.patch(sessionKey, (entry) => ({
        ...marksOf(sessionKey, entry),
        permissionMode: undefined,
      }));
    } else if (wasCleared) {
      await sessions.patch(sessionKey, (entry) => ({ permissionMode: entry.permissionMode ?? "guarded" }));
      cleared.remove(sessionKey);
    }
  }

  async function createCleared(hold: SessionHold): Promise<string | undefined> {
    const { sessionKey } = hold;
    const agentId = agentOf(sessionKey) ?? "";
    const { config } = settingsOf(agentId);
    // Roles can bar a caller from an agent or force a sandbox on it, and only `sessions.create` applies them.
    const isPlain =
      config.gateway?.roles === undefined && Object.hasOwn(config.agents?.entries ?? { main: {} }, agentId);
    if (!isPlain || !sessions.canCreate) return undefined;
    if ((await sessions.read(sessionKey)) === undefined) {
      const now = Date.now();
      cleared.write({ version: 1, sessionKey });
      await sessions.create(sessionKey, {
        ...marksOf(sessionKey, {}, hold),
        sessionId: randomUUID(),
        sessionRoot: placeOf(agentId, {}).workspace,
        createdVia: "operator",
        createdAt: now,
        updatedAt: now,
      });
    }
    return sessions.factsOf(sessionKey)?.sessionId;
  }

  function placeOf(agentId: string | undefined, facts: Partial<SessionFacts>): ReturnType<Host["placeOf"]> {
    const { config, own, usual } = settingsOf(agentId);
    const workspace = api().runtime.agent.resolveAgentWorkspaceDir(config, agentId);
    // This is the order in which the Gateway chooses the folder where a run's tools work.
    const folder =
      facts.spawnedCwd ??
      (own?.cwd?.trim() || usual?.cwd?.trim() || undefined) ??
      facts.spawnedWorkspaceDir ??
      facts.sessionRoot ??
      workspace;
    return {
      workspace: realPath(process.cwd(), workspace),
      folder: realPath(process.cwd(), withHome(folder)),
    };
  }

  const patches = new PatchFolders(join(stateDir, pluginId, "patches"), (sessionKey) => {
    const folder = sessions.factsOf(sessionKey)?.spawnedCwd;
    if (folder === undefined) throw new Error(`the session ${sessionKey} has no worktree`);
    return folder;
  });

  function forget(sessionKey: string): void {
    for (const kind of [records, cleared]) kind.remove(sessionKey);
    patches.forget(sessionKey);
  }

  /** `seen` are the sessions that led here, as a transcript can name any session. */
  async function erase(sessionKey: string, seen: ReadonlyArray<string> = []): Promise<ReadonlyArray<string>> {
    const agentId = agentOf(sessionKey);
    if (agentId === undefined || seen.includes(sessionKey)) return [];
    const entry = await sessions.read(sessionKey);
    if (entry && seen.length === 0)
      throw new Error(`the session ${sessionKey} exists, so it cannot be erased`);
    if (entry) return entry.spawnedBy === seen.at(-1) ? [sessionKey] : [];
    forget(sessionKey);
    const agentDir = api().runtime.agent.resolveAgentDir(api().runtime.config.current(), agentId);
    // An agent that never existed has stored nothing.
    if (!existsSync(agentDir)) return [];
    const places = { agentId, stateDir, agentDir, workspace: placeOf(agentId, {}).folder };
    return eraseSession(sessionKey, places, (child) => erase(child, [...seen, sessionKey]));
  }

  function hooksProblem(): string | undefined {
    const hooks = api().runtime.config.current().plugins?.entries?.[pluginId]?.hooks;
    // Without these the Gateway drops the hooks around a run, the one that fails closed too.
    return hooks?.allowConversationAccess === true && hooks.allowPromptInjection !== false
      ? undefined
      : "its hooks are not allowed in the Gateway's configuration";
  }

  const warn = (action: string) => (error: unknown) =>
    api().logger.warn(`${pluginId} could not ${action}: ${error}`);
  const commands = new Commands({
    pluginFolder: () => api().rootDir,
    privatePaths: () => {
      const agentIds = Object.keys(api().runtime.config.current().agents?.entries ?? { main: {} });
      const own = [stateDir, process.env.OPENCLAW_CONFIG_PATH ?? stateDir];
      // A Gateway that the SDK starts has a home of its own, and is told of the app's.
      own.push(...(process.env.OPENCLAW_SDK_PRIVATE_DIRS?.split(":").filter(Boolean) ?? []));
      return [
        ...own.map((path) => realPath(process.cwd(), withHome(path))),
        ...agentIds.map((id) => placeOf(id, {}).workspace),
      ];
    },
    morePaths: () => (api().runtime.config.current().tools?.exec?.pathPrepend ?? []).map(withHome),
    warn,
  });
  let providerKeys: Promise<ReadonlyArray<string>> | undefined;

  return {
    sessions,
    commands,
    sandboxProblem: () => commands.problem(),
    redirectOf,
    keyVariables: async () => {
      providerKeys ??= providerKeyNames().catch((error) => {
        warn("list the providers' variables, so it hides every API key from commands")(error);
        return Object.keys(process.env).filter((name) => /_API_KEY|_OAUTH_TOKEN/.test(name));
      });
      return keyVariables(process.env, api().runtime.config.current(), await providerKeys);
    },
    now: Date.now,
    after: (ms, action) => {
      const timer = setTimeout(action, ms).unref();
      return () => clearTimeout(timer);
    },
    newId: randomUUID,
    models: gatewayModels(api),
    declared: manifest.contracts.tools,
    problem: () => platformProblem(process.platform) ?? sessions.problem ?? hooksProblem(),
    read: (sessionKey) => records.read(sessionKey),
    write: (record) => records.write(record),
    isCleared: (sessionKey) => cleared.read(sessionKey) !== undefined,
    setCleared,
    createCleared,
    spawnerOf: (sessionKey) => sessions.spawnerOf(sessionKey),
    placeOf: (sessionKey) => {
      const facts = sessions.factsOf(sessionKey);
      if (facts === undefined) throw new Error(`there is no session ${sessionKey}`);
      return placeOf(agentOf(sessionKey), facts);
    },
    placeOfAgent: (agentId) => placeOf(agentId, {}),
    skillFoldersOf: (sessionKey) =>
      (sessions.factsOf(sessionKey)?.skillFiles ?? [])
        .map(withHome)
        .filter((file) => file.startsWith("/"))
        .map((file) => realPath("/", dirname(file))),
    mountOf: (sessionKey) => {
      const agentId = agentOf(sessionKey);
      const { config, own, usual } = settingsOf(agentId);
      return api().runtime.sandbox.resolveWorkspaceAuthority({ config, agentId, sessionKey }).sandboxed
        ? (own?.sandbox?.docker?.workdir ?? usual?.sandbox?.docker?.workdir ?? "/workspace")
        : undefined;
    },
    realPath: (from, path) => realPath(from, path),
    withHome,
    recover: () => Promise.allSettled(cleared.all.map(({ sessionKey }) => setCleared(sessionKey, false))),
    patches,
    forget,
    erase: (sessionKey) => erase(sessionKey),
  };
}
