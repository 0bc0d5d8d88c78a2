import { posix } from "node:path";
import type { Host, SessionRecord } from "../../src/companion/Host.js";

/** A host with a clock that the test moves. Every session exists, except "missing". */
export function memoryHost() {
  const records = new Map<string, SessionRecord>();
  const cleared = new Set<string>();
  const timers = new Set<{ at: number; action: () => void }>();
  let [now, ids] = [1_000_000, 0];
  const host: Host = {
    now: () => now,
    after: (ms, action) => {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    newId: () => `id${++ids}`,
    models: undefined as never,
    declared: ["app_1", "app_2"],
    problem: () => undefined,
    read: (key) => structuredClone(records.get(key)),
    write: (record) => void records.set(record.sessionKey, structuredClone(record)),
    isCleared: (key) => cleared.has(key),
    setCleared: async (key, clear) => void (clear ? cleared.add(key) : cleared.delete(key)),
    createCleared: async ({ sessionKey }) =>
      sessionKey === "missing" ? undefined : cleared.add(sessionKey) && "id",
    spawnerOf: () => undefined,
    placeOf: (key) => {
      if (key === "missing") throw new Error("there is no session missing");
      return { folder: "/folder", workspace: "/workspace" };
    },
    skillFoldersOf: () => [],
    mountOf: () => undefined,
    sandboxProblem: async () => undefined,
    redirectOf: async () => undefined,
    keyVariables: async () => [],
    withHome: (path) => path.replace(/^~(?=\/|$)/, "/home/owner"),
    realPath: (from, path) => posix.resolve(from, path),
  };
  const pass = async (ms: number) => {
    const until = now + ms;
    for (;;) {
      await new Promise(setImmediate);
      const [due] = [...timers].filter(({ at }) => at <= until).sort((a, b) => a.at - b.at);
      if (due === undefined) break;
      timers.delete(due);
      now = due.at;
      due.action();
    }
    now = until;
  };
  return { host, records, cleared, pass };
}
