import type { Host, SessionRecord } from "../../../companion/Host.js";
import { mostTools } from "../../../companion/protocol.js";
import { agentOf } from "../../../domain/ids.js";
import { fakeModels } from "./models.js";
import { fakePatches } from "./patches.js";
import { Session } from "./Session.js";
import type { World } from "./World.js";

/** The fake has no files, and so no links. */
const resolve = (from: string, path: string): string =>
  decodeURIComponent(
    new URL(path.split("/").map(encodeURIComponent).join("/"), `file://${from}/`).pathname,
  ).replace(/(.)\/$/, "$1");

/** What lets the real companion's logic run inside the fake. */
export function companionHost(world: World): Host {
  // Keyed by the session itself, so that a record goes when its session is deleted.
  const records = new WeakMap<object, SessionRecord>();
  const sessionOf = (key: string): object => world.sessions.get(key) ?? {};
  const cleared = new Set<string>();
  return {
    now: () => world.now(),
    after: (ms, action) => world.after(ms, action),
    newId: () => world.newId(),
    models: fakeModels(world),
    declared: Array.from({ length: mostTools }, (_, at) => `app_${at + 1}`),
    problem: () => undefined,
    read: (key) => records.get(sessionOf(key)),
    write: (record) => void records.set(sessionOf(record.sessionKey), record),
    patches: fakePatches(world),
    // The fake keeps nothing of a deleted session.
    erase: async () => [],
    isCleared: (key) => cleared.has(key),
    setCleared: async (key, clear) => {
      const session = world.sessions.get(key);
      if (session && (clear ? cleared.add(key) : cleared.delete(key)))
        session.permissionMode = clear ? undefined : "guarded";
    },
    createCleared: async ({ sessionKey }) => {
      // A newer Gateway has other calls for its sessions, with which the companion makes none.
      if (world.options.tasks === false || !world.agents.has(agentOf(sessionKey) ?? "")) return undefined;
      if (!world.sessions.has(sessionKey)) cleared.add(sessionKey);
      return (world.sessions.get(sessionKey) ?? new Session(world, sessionKey)).id;
    },
    spawnerOf: (key) => world.sessions.get(key)?.spawnedBy,
    placeOf: (key) => {
      const session = world.sessions.get(key);
      if (session === undefined) throw new Error(`there is no session ${key}`);
      return {
        folder: session.cwd,
        workspace: world.agents.get(session.agentId)?.workspace ?? world.workspace,
      };
    },
    skillFoldersOf: () => [],
    mountOf: () => undefined,
    sandboxProblem: async () =>
      world.options.sandbox === false ? "the Gateway's PATH lacks bubblewrap" : undefined,
    redirectOf: async () => undefined,
    keyVariables: async () => [],
    withHome: (path) => path.replace(/^~(?=\/|$)/, "/home/owner"),
    realPath: resolve,
  };
}
