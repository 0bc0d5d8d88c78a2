import type { Plugin } from "./Plugin.js";
import { sessionRecords } from "./records.js";
import { agentOf } from "./SessionStore.js";

export const pruneEveryMs = 86_400_000;

/** Removes the records of sessions that are gone. The Gateway's own maintenance deletes sessions without calling a hook. */
export async function pruneRecords(plugin: Plugin): Promise<void> {
  const { api, host, jobs } = plugin;
  await host.patches.prune();
  for (const { sessionKey } of sessionRecords(api.runtime.state.resolveStateDir(process.env)).all) {
    // An agent that was taken out of the configuration can come back with its sessions.
    if (!jobs.agentIds.includes(agentOf(sessionKey) ?? "")) continue;
    const entry = await host.sessions.read(sessionKey);
    if (entry === undefined && plugin.bindingOfSession(sessionKey) === undefined) host.forget(sessionKey);
    // There can be thousands, and the Gateway has other work.
    await new Promise((resolve) => setTimeout(resolve));
  }
}
