import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type AgentReport, type CheckupReport, trialSessionName } from "./checkupReport.js";
import type { Plugin } from "./Plugin.js";
import type { ListedSession } from "./pluginApi.js";
import { rule } from "./rules.js";
import { agentOf } from "./SessionStore.js";

/** Each line that dreaming copies from a conversation begins with the id of its session. */
function idsInDreams(workspace: string): ReadonlySet<string> {
  const corpus = join(workspace, "memory", ".dreams", "session-corpus");
  const texts = existsSync(corpus)
    ? readdirSync(corpus).map((name) => readFileSync(join(corpus, name), "utf8"))
    : [];
  return new Set(texts.flatMap((text) => text.match(/(?<=^\[[^\]]*\/)[\w-]+(?=[^\]/]*\])/gm) ?? []));
}

async function reportOn(
  plugin: Plugin,
  id: string,
  sessions: ReadonlyArray<ListedSession>,
): Promise<AgentReport> {
  const { host } = plugin;
  const trialKey = `agent:${id}:${trialSessionName}`;
  const place = host.placeOfAgent(id);
  const [latest] = sessions.toSorted(
    (a, b) => (b.entry.lastInteractionAt ?? 0) - (a.entry.lastInteractionAt ?? 0),
  );
  const sessionKey = latest?.sessionKey ?? trialKey;
  await host.sessions.load(sessionKey);
  const rules = { ...place, sessionKey, gate: true, confine: true, endUser: true, askAbout: [] };
  const skills = host.sessions.factsOf(sessionKey)?.skillFiles ?? [];
  const dreamt = idsInDreams(place.workspace);
  return {
    id,
    folder: place.folder,
    mount: host.mountOf(trialKey),
    skills: skills.length,
    blockedSkills: skills.filter((path) => "block" in rule(host, rules, () => false, "read", { path })),
    dreamtOf: sessions.filter(({ entry }) => dreamt.has(entry.sessionId ?? "")).map((one) => one.sessionKey),
  };
}

/** Does what the companion does before a nightly job, and reports what the Gateway then has in its store and on disk. */
export async function checkUp(plugin: Plugin): Promise<CheckupReport> {
  const { jobs } = plugin;
  await jobs.markAll().catch(plugin.warn("mark the apps' sessions as private"));
  const sessions = await jobs.privateSessions();
  const marked = sessions.filter(({ entry }) => entry.heartbeatIsolatedBaseSessionKey).length;
  const agents = jobs.agentIds.map((id) =>
    reportOn(
      plugin,
      id,
      sessions.filter(({ sessionKey }) => agentOf(sessionKey) === id),
    ),
  );
  return {
    platform: process.platform,
    marked,
    unmarked: sessions.length - marked,
    agents: await Promise.all(agents),
    sandbox: { problem: await plugin.host.commands.problem(true) },
  };
}
