// Loads the companion, from beside this file, as a later Gateway would. The file `session-calls` in the Gateway's home
// says which calls it is offered: January's ("new"), the same but failing ("failing"), or neither ("none").
import { readFileSync } from "node:fs";
import { join } from "node:path";
import companion from "./companion.ts";

const choice = () => readFileSync(join(process.env.HOME, "session-calls"), "utf8");
const later = () =>
  new Promise((resolve, reject) =>
    setTimeout(() => (choice() === "failing" ? reject(new Error("the store is busy")) : resolve()), 5),
  );
const overriding = (target, fields) =>
  new Proxy({}, { get: (_, name) => (name in fields ? fields[name] : target[name]) });

const conflicted = new WeakSet();

function januaryCalls(real) {
  return {
    getSessionEntryAsync: (address) => later().then(() => real.getSessionEntry(address)),
    listSessionEntriesAsync: (scope) => later().then(() => real.listSessionEntries(scope)),
    async prepareSessionEntryPatch({ prepare, ...rest }) {
      await later();
      if (conflicted.has(prepare)) return real.patchSessionEntry({ ...rest, update: prepare });
      // The first try of every change meets a conflict.
      conflicted.add(prepare);
      throw new Error("The session entry changed meanwhile");
    },
  };
}

export default {
  id: companion.id,
  register(api) {
    const session = () => (choice() === "none" ? {} : januaryCalls(api.runtime.agent.session));
    const offered = {
      get agent() {
        return overriding(api.runtime.agent, { session: session() });
      },
    };
    companion.register(overriding(api, { runtime: overriding(api.runtime, offered) }));
  },
};
