import type { Binding } from "./Bindings.js";
import type { GatewayHost } from "./gatewayHost.js";
import type { SessionHold } from "./Host.js";
import type { HostConfig, ListedSession, RunContext, RunEvent, SessionEntry } from "./pluginApi.js";
import { RecentMap } from "./RecentMap.js";

const mostRunsRemembered = 30_000;

const isEndUserKey = (sessionKey: string): boolean => /^agent:[^:]+:user-[0-9a-f]{32}$/.test(sessionKey);

/** The Gateway reviews a conversation for skills, and flushes it to memory, in a hidden session that has a copy of it. */
const isHiddenCopy = (sessionKey: string): boolean =>
  /^agent:[^:]+:internal-session-effects:/.test(sessionKey);

/** An isolated heartbeat and a recall by the Active Memory plugin are named after the session that they serve. */
const servedBy = (sessionKey: string): string | undefined =>
  /^(.+?)(?:(?::heartbeat)+|:active-memory:[0-9a-f]+)$/.exec(sessionKey)?.[1];

/**
 * The Gateway counts a session with this field as background work. It then leaves it out of dreaming, of the index of
 * transcripts from which other conversations recall, and of recaps. A session's own key there has no other effect.
 */
const privateMark = (sessionKey: string, entry: SessionEntry): SessionEntry =>
  entry.heartbeatIsolatedBaseSessionKey ? {} : { heartbeatIsolatedBaseSessionKey: sessionKey };

/** The Gateway flushes a conversation to memory once between compactions, and skips one that says it has been. */
const flushMark = ({ compactionCount = 0, memoryFlush }: SessionEntry): SessionEntry =>
  memoryFlush?.compactionCount === compactionCount
    ? {}
    : { memoryFlush: { kind: "succeeded", compactionCount } };

/** A daily or idle reset would take a session's folder away. The Gateway resets only one that looks old. */
function freshMark({ session }: HostConfig, now: number): SessionEntry {
  const policies = [
    ...(session?.reset ? [session.reset] : []),
    ...Object.values(session?.resetByType ?? {}),
    ...Object.values(session?.resetByChannel ?? {}),
  ];
  // The Gateway's history hides sub-agents' reports from before a session's start, so that moves only where it must.
  const isDaily = policies.some(({ mode }) => mode !== "idle" && mode !== "none");
  return {
    ...(policies.length > 0 && { lastInteractionAt: now }),
    ...(isDaily && { sessionStartedAt: now }),
  };
}

/** Keeps an app's sessions out of the jobs that the Gateway runs on its owner's conversations. */
export class BackgroundJobs {
  readonly #host: GatewayHost;
  readonly #config: () => HostConfig;
  /** The Gateway runs that were let in under an app's rules. */
  readonly #governed = new RecentMap<string, true>(mostRunsRemembered);

  constructor(host: GatewayHost, config: () => HostConfig) {
    this.#host = host;
    this.#config = config;
  }

  /** The marks that a bound run's session still lacks. */
  marksFor({ sessionKey, gate, confine }: SessionHold, entry: SessionEntry): SessionEntry {
    if (!gate && !confine) return {};
    const isPrivate = confine || isEndUserKey(sessionKey);
    return {
      ...flushMark(entry),
      ...(isPrivate && { ...privateMark(sessionKey, entry), ...freshMark(this.#config(), this.#host.now()) }),
    };
  }

  /** Marks a session before a run's message is sent to it. It writes nothing if clearing its mode has marked it. */
  async prepare(binding: Binding): Promise<void> {
    if (binding.gate || binding.confine)
      await this.mark(binding.sessionKey, (entry) => this.marksFor(binding, entry));
  }

  noteRun(runId: string, { gate, confine }: Binding): void {
    if (gate || confine) this.#governed.set(runId, true);
  }

  /** Whether this is a session of an app that nobody else's conversations may draw on. */
  isPrivate(sessionKey: string): boolean {
    return isEndUserKey(sessionKey) || this.#host.read(sessionKey)?.confined === true;
  }

  /** Whether the Gateway started this run in a session of its own, to work on an app's conversation. */
  worksOnAppSession({ messages = [] }: RunEvent, { sessionKey = "", channelId }: RunContext): boolean {
    const served = servedBy(sessionKey);
    if (served !== undefined) return this.isPrivate(served);
    if (!isHiddenCopy(sessionKey)) return false;
    const latestRun = messages.findLast((message) => message?.__openclaw?.runId)?.__openclaw?.runId;
    return this.#governed.has(latestRun ?? "") || (channelId !== undefined && this.isPrivate(channelId));
  }

  async markPrivate(sessionKey: string): Promise<void> {
    await this.mark(sessionKey, (entry) => privateMark(sessionKey, entry));
  }

  get agentIds(): ReadonlyArray<string> {
    return Object.keys(this.#config().agents?.entries ?? { main: {} });
  }

  /** Every private session, with its sub-agents and forks. */
  async privateSessions(): Promise<ReadonlyArray<ListedSession>> {
    const listed = (await Promise.all(this.agentIds.map((id) => this.#host.sessions.list(id)))).flat();
    const entries = new Map(listed.map(({ sessionKey, entry }) => [sessionKey, entry]));
    const comesFromPrivate = (sessionKey: string): boolean => {
      const seen = new Set<string>();
      for (let key: string | undefined = sessionKey; key && !seen.has(key); ) {
        if (this.isPrivate(key)) return true;
        seen.add(key);
        const entry = entries.get(key);
        key = entry?.spawnedBy ?? entry?.forkSource?.sessionKey;
      }
      return false;
    };
    return listed.filter(({ sessionKey }) => comesFromPrivate(sessionKey));
  }

  /** Marks those that no run has marked: forks, and sessions from before this version of the companion. */
  async markAll(): Promise<void> {
    const failures: Array<unknown> = [];
    for (const { sessionKey, entry } of await this.privateSessions())
      if (!entry.heartbeatIsolatedBaseSessionKey)
        await this.markPrivate(sessionKey).catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }

  private mark(sessionKey: string, marks: (entry: SessionEntry) => SessionEntry): Promise<unknown> {
    return this.#host.sessions.patch(sessionKey, (entry) => {
      const changes = marks(entry);
      return Object.keys(changes).length > 0 ? changes : null;
    });
  }
}
