import type { EntryChange, ListedSession, SessionApi, SessionEntry } from "./pluginApi.js";
import { RecentMap } from "./RecentMap.js";

const mostRemembered = 30_000;
/** The Gateway blocks a run whose hook takes 15 seconds, so a read that hangs must fail well before that. */
const hookPatienceMs = 4_000;
const patchAttempts = 8;

/** What the companion needs of a session's entry while it cannot wait for a read. */
export interface SessionFacts
  extends Pick<
    SessionEntry,
    "sessionId" | "spawnedBy" | "spawnedCwd" | "spawnedWorkspaceDir" | "sessionRoot"
  > {
  /** The files of the skills that its prompt lists. */
  readonly skillFiles: ReadonlyArray<string>;
}

export const agentOf = (sessionKey: string): string | undefined => /^agent:([^:]+):/.exec(sessionKey)?.[1];

const xmlCharacters: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const factsOf = (entry: SessionEntry): SessionFacts => ({
  sessionId: entry.sessionId,
  spawnedBy: entry.spawnedBy,
  spawnedCwd: entry.spawnedCwd,
  spawnedWorkspaceDir: entry.spawnedWorkspaceDir,
  sessionRoot: entry.sessionRoot,
  skillFiles: Array.from(entry.skillsSnapshot?.prompt?.matchAll(/<location>([^<]+)</g) ?? [], ([, file]) =>
    (file as string).replace(/&(\w+);/g, (whole, name) => xmlCharacters[name] ?? whole),
  ),
});

function inTime<A>(work: Promise<A>, ms: number): Promise<A> {
  let timer: ReturnType<typeof setTimeout>;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error("the Gateway took too long to read a session")), ms);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/**
 * The Gateway's session entries, through whichever calls this Gateway has. Newer Gateways read them only
 * asynchronously, so each hook and method loads a session first, and the rest of the companion uses what was loaded.
 */
export class SessionStore {
  readonly #api: () => SessionApi;
  readonly #loaded = new RecentMap<string, SessionFacts | undefined>(mostRemembered);
  readonly #spawners = new RecentMap<string, string>(mostRemembered);
  readonly #loading = new Map<string, Promise<unknown>>();

  constructor(api: () => SessionApi | undefined) {
    this.#api = () => api() ?? {};
  }

  /** Why the companion cannot work with this Gateway's sessions. */
  get problem(): string | undefined {
    const api = this.#api();
    const canRead = api.getSessionEntryAsync ?? api.getSessionEntry;
    const canPatch = api.prepareSessionEntryPatch ?? api.patchSessionEntry;
    return canRead && canPatch
      ? undefined
      : "this Gateway has none of the session calls that it knows, so it needs a newer SDK";
  }

  async read(sessionKey: string): Promise<SessionEntry | undefined> {
    const [api, agentId] = [this.#api(), agentOf(sessionKey)];
    if (this.problem) throw new Error(this.problem);
    if (agentId === undefined) return undefined;
    const address = { agentId, sessionKey };
    return api.getSessionEntryAsync ? api.getSessionEntryAsync(address) : api.getSessionEntry?.(address);
  }

  async list(agentId: string): Promise<ReadonlyArray<ListedSession>> {
    const api = this.#api();
    const listed = await (api.listSessionEntriesAsync?.({ agentId }) ??
      api.listSessionEntries?.({ agentId }));
    if (listed === undefined) throw new Error("this Gateway has no call that lists its sessions");
    return listed;
  }

  /** Changes an entry without counting as activity in its session. `change` may be called more than once. */
  patch(sessionKey: string, change: EntryChange): Promise<unknown> {
    return this.write(sessionKey, change, true);
  }

  /** The newer calls are not known to make an entry. */
  get canCreate(): boolean {
    const { patchSessionEntry, prepareSessionEntryPatch } = this.#api();
    return patchSessionEntry !== undefined && prepareSessionEntryPatch === undefined;
  }

  /** Stores a new session's entry. One that somebody else has stored meanwhile stays as it is. */
  async create(sessionKey: string, entry: SessionEntry): Promise<void> {
    await this.#api().patchSessionEntry?.({
      agentId: agentOf(sessionKey),
      sessionKey,
      preserveActivity: false,
      skipMaintenance: true,
      fallbackEntry: entry,
      update: ({ sessionId }) => (sessionId === entry.sessionId ? entry : null),
    });
    await this.load(sessionKey, 60_000);
  }

  markActive(sessionKey: string, now: number): Promise<unknown> {
    return this.write(sessionKey, () => ({ updatedAt: now }), false);
  }

  private async write(sessionKey: string, change: EntryChange, preserveActivity: boolean): Promise<unknown> {
    const api = this.#api();
    if (this.problem) throw new Error(this.problem);
    const params = { agentId: agentOf(sessionKey), sessionKey, preserveActivity };
    if (!api.prepareSessionEntryPatch)
      return api.patchSessionEntry?.({ ...params, skipMaintenance: true, update: change });
    for (let attempt = 1; ; attempt++) {
      try {
        return await api.prepareSessionEntryPatch({ ...params, prepare: change });
      } catch (error) {
        // A conflict has no documented code, and every change here is safe to repeat, so any failure is tried again.
        if (attempt === patchAttempts) throw error;
        await new Promise((resolve) => setTimeout(resolve, 5 * 2 ** attempt));
      }
    }
  }

  /** Reads a session and those that spawned it. Loads of one session finish in the order in which they began. */
  load(sessionKey: string, patienceMs: number = hookPatienceMs): Promise<void> {
    const earlier = this.#loading.get(sessionKey) ?? Promise.resolve();
    const loading = inTime(
      earlier.then(() => this.readLineage(sessionKey)),
      patienceMs,
    );
    const settled: Promise<unknown> = loading
      .catch(() => {})
      .then(() => this.#loading.get(sessionKey) === settled && this.#loading.delete(sessionKey));
    this.#loading.set(sessionKey, settled);
    return loading;
  }

  isLoaded(sessionKey: string): boolean {
    return this.#loaded.has(sessionKey);
  }

  /** Gives nothing for a session that does not exist, or has not been loaded. */
  factsOf(sessionKey: string): SessionFacts | undefined {
    return this.#loaded.get(sessionKey);
  }

  spawnerOf(sessionKey: string): string | undefined {
    return this.factsOf(sessionKey)?.spawnedBy ?? this.#spawners.get(sessionKey);
  }

  /** Lets an app's sub-agent be told from the owner's even while entries cannot be read. */
  noteSpawn(childKey: string, parentKey: string): void {
    this.#spawners.set(childKey, parentKey);
  }

  private async readLineage(sessionKey: string): Promise<void> {
    const seen = new Set<string>();
    for (let key: string | undefined = sessionKey; key && !seen.has(key); key = this.spawnerOf(key)) {
      seen.add(key);
      const entry = await this.read(key);
      this.#loaded.set(key, entry && factsOf(entry));
    }
  }
}
