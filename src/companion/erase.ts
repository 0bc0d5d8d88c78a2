// Removes what the Gateway keeps of a session after deleting it. It has no method for that, so this works on its files
// and tables. On a Gateway that stores them in another way, it fails and says so.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, realpath, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as zlib from "node:zlib";
import { pluginId } from "./protocol.js";

/** The part of `node:sqlite` that is used here. Every Gateway's Node has it. */
interface Database {
  exec(sql: string): void;
  prepare(sql: string): { all<Row>(...values: Array<string | number>): Array<Row> };
  close(): void;
}

interface Archive {
  readonly session_id: string;
  readonly encoding: string;
  readonly archive_name: string;
  readonly archive_blob: Uint8Array;
}

interface TranscriptLine {
  readonly id?: string;
  /** Only the first line has it. */
  readonly cwd?: string;
  readonly message?: { readonly __openclaw?: { readonly media?: ReadonlyArray<{ readonly url?: string }> } };
}

/** Where the Gateway keeps an agent's things. */
export interface AgentPlaces {
  readonly agentId: string;
  readonly stateDir: string;
  readonly agentDir: string;
  readonly workspace: string;
}

const sqliteBusy = 5;

/** Runs one transaction. Waiting for a lock would stop the whole Gateway, so it tries again later instead. */
async function transact<A>(file: string, work: (db: Database) => A): Promise<A> {
  if (!existsSync(file))
    throw new Error(`it does not know where this Gateway keeps its sessions (${file} is missing)`);
  const { DatabaseSync } = createRequire(import.meta.url)("node:sqlite");
  for (let attempt = 1; ; attempt++) {
    const db: Database = new DatabaseSync(file);
    try {
      db.exec("PRAGMA secure_delete = ON; BEGIN IMMEDIATE");
      const result = work(db);
      db.exec("COMMIT");
      return result;
    } catch (error) {
      if (((error as { errcode?: number }).errcode ?? 0) % 256 !== sqliteBusy || attempt === 200) throw error;
    } finally {
      db.close();
    }
    await sleep(100);
  }
}

const hasTable = (db: Database, name: string): boolean =>
  db.prepare("SELECT 1 FROM sqlite_master WHERE name = ?").all(name).length > 0;

function textOf({ encoding, archive_blob }: Archive): string {
  const { zstdDecompressSync } = zlib as unknown as { zstdDecompressSync(bytes: Uint8Array): Buffer };
  return (encoding === "zstd" ? zstdDecompressSync(archive_blob) : Buffer.from(archive_blob)).toString();
}

const linesOf = (text: string): ReadonlyArray<TranscriptLine> =>
  text
    .split("\n")
    .flatMap((line, at) => (line && (at === 0 || line.includes("media://")) ? JSON.parse(line) : []));

/** The Gateway deletes a sub-agent's session by itself after a while, and then only its parent's transcript names it. */
const subAgentsIn = (text: string): ReadonlyArray<string> =>
  Array.from(
    text.matchAll(/"childSessionKey\\*":\s*\\*"(agent:[\w-]+:subagent:[0-9a-f-]{36})/g),
    ([, key]) => key as string,
  );

const uploadsOf = ({ message }: TranscriptLine): ReadonlyArray<string> =>
  (message?.__openclaw?.media ?? []).flatMap(({ url = "" }) =>
    url.startsWith("media://inbound/") ? basename(decodeURIComponent(url)) : [],
  );

/** The Gateway copies a message's uploads into the folder where its run works. */
async function removeCopies(folder: string, uploads: ReadonlyArray<string>): Promise<void> {
  const inbound = join(await realpath(folder).catch(() => folder), "media", "inbound");
  // An agent can write here, so no link is followed.
  if ((await realpath(inbound).catch(() => undefined)) !== inbound) return;
  const copies = uploads.map((name) => `input-${name}`);
  for (const entry of await readdir(inbound, { withFileTypes: true })) {
    if (!entry.isDirectory() || !entry.name.startsWith("openclaw-staged-")) continue;
    const staged = join(inbound, entry.name);
    if ((await readdir(staged)).some((name) => copies.includes(name)))
      await rm(staged, { recursive: true, force: true });
  }
}

/** The memory plugin indexes transcripts, deleted ones included. A tombstone keeps it from doing so again. */
function forgetInMemory(db: Database, agentId: string, sessionId: string): void {
  if (hasTable(db, "memory_session_tombstones"))
    db.prepare("INSERT OR IGNORE INTO memory_session_tombstones VALUES (?, ?, 'forgotten', ?)").all(
      sessionId,
      agentId,
      Date.now(),
    );
  for (const table of ["memory_index_chunks", "memory_index_sources"])
    if (hasTable(db, table))
      db.prepare(`DELETE FROM ${table} WHERE source = 'sessions' AND instr(path, ?) > 0`).all(
        `/${sessionId}.jsonl`,
      );
}

const emptySuffix = ".erased";
const emptyHash = createHash("sha256").digest("hex");
/** Far longer than an export waits in the Gateway's queue. */
const emptyKeptMs = 10 * 60_000;

/**
 * A write to any session of the agent, the owner's too, exports each archive that was new when it began, and fails if the
 * row has gone by then. So a row is emptied and given to no session, and a later erasure deletes it.
 */
async function removeArchives(
  file: string,
  sessionKey: string,
  archives: ReadonlyArray<Archive>,
  { agentId, stateDir }: AgentPlaces,
): Promise<void> {
  const nobody = `agent:${agentId}:${pluginId}${emptySuffix}`;
  const now = Date.now();
  const firstName = ({ archive_name }: Pick<Archive, "archive_name">): string =>
    basename(archive_name, emptySuffix);
  const old = "FROM session_transcript_archives WHERE session_key = ? AND last_publish_attempt_at < ?";
  const expired = await transact(file, (db) => {
    // The row gets another name, because an export also fails on a file that differs from its row.
    const empty = db.prepare(
      `UPDATE session_transcript_archives SET archive_name = ?, archive_blob = x'', archive_sha256 = ?,
        encoding = 'identity', published_at = ?, last_publish_attempt_at = ? WHERE archive_name = ?`,
    );
    for (const archive of archives) {
      forgetInMemory(db, agentId, archive.session_id);
      empty.all(firstName(archive) + emptySuffix, emptyHash, now, now, archive.archive_name);
    }
    return db
      .prepare(`SELECT archive_name ${old}`)
      .all<Pick<Archive, "archive_name">>(nobody, now - emptyKeptMs);
  });
  for (const name of [...archives, ...expired].map(firstName))
    for (const suffix of ["", emptySuffix])
      await rm(join(stateDir, "agents", agentId, "sessions", name + suffix), { force: true });
  // The rows keep their session until here, so that a repeat still finds the files.
  await transact(file, (db) => {
    db.prepare(`DELETE ${old}`).all(nobody, now - emptyKeptMs);
    db.prepare(
      "UPDATE session_transcript_archives SET session_key = ? WHERE session_key = ? AND archive_sha256 = ?",
    ).all(nobody, sessionKey, emptyHash);
  });
}

/** A folder that began empty has a repository of its own, in which the Gateway keeps a snapshot of its files. */
async function removeOwnRepository(stateDir: string, sessionKey: string): Promise<void> {
  const file = join(stateDir, "state", "openclaw.sqlite");
  const parent = join(await realpath(stateDir), "worktree-sources", "empty");
  const mine = "FROM worktrees WHERE owner_kind = 'session' AND owner_id = ?";
  const worktrees = await transact(file, (db) =>
    hasTable(db, "worktrees")
      ? db
          .prepare(`SELECT repo_root, removed_at ${mine}`)
          .all<{ repo_root: string; removed_at: number | null }>(sessionKey)
      : [],
  );
  const own = worktrees.filter(({ repo_root }) => dirname(dirname(repo_root)) === parent);
  if (own.some(({ removed_at }) => removed_at === null))
    throw new Error("the Gateway has not been able to remove the session's folder");
  for (const { repo_root } of own) {
    await rm(dirname(repo_root), { recursive: true, force: true });
    // While it lists the snapshot, the Gateway gives no new folder to a session with this key.
    await transact(file, (db) => db.prepare(`DELETE ${mine} AND repo_root = ?`).all(sessionKey, repo_root));
  }
}

/**
 * `eraseSubAgent` gives the sessions that the app must delete first. If there are any, this gives them too, and erases
 * nothing of its own yet. It is safe to repeat, because the archives, which name everything else, go last.
 */
export async function eraseSession(
  sessionKey: string,
  places: AgentPlaces,
  eraseSubAgent: (sessionKey: string) => Promise<ReadonlyArray<string>>,
): Promise<ReadonlyArray<string>> {
  const { stateDir, agentDir, workspace } = places;
  const file = join(agentDir, "openclaw-agent.sqlite");
  // There is one for each branch that a rewind or a reset has left.
  const archives = await transact(file, (db) =>
    db.prepare("SELECT * FROM session_transcript_archives WHERE session_key = ?").all<Archive>(sessionKey),
  );
  const texts = archives.map(textOf);
  const left: Array<string> = [];
  for (const key of new Set(texts.flatMap(subAgentsIn))) left.push(...(await eraseSubAgent(key)));
  if (left.length > 0) return left;

  const lines = texts.flatMap(linesOf);
  const withUploads = lines.filter((line) => uploadsOf(line).length > 0);
  // A fork has the same messages under the same ids, and still needs their uploads.
  const shared = await transact(file, (db) =>
    withUploads.length === 0
      ? []
      : db
          .prepare(
            "SELECT event_id FROM transcript_event_identities WHERE event_id IN (SELECT value FROM json_each(?))",
          )
          .all<{ event_id: string }>(JSON.stringify(withUploads.map(({ id }) => id))),
  );
  const uploads = withUploads
    .filter(({ id }) => !shared.some(({ event_id }) => event_id === id))
    .flatMap(uploadsOf);
  for (const name of uploads) await rm(join(stateDir, "media", "inbound", name), { force: true });
  if (uploads.length > 0)
    for (const folder of new Set([workspace, ...lines.flatMap(({ cwd }) => cwd ?? [])]))
      await removeCopies(folder, uploads);
  await removeArchives(file, sessionKey, archives, places);
  await removeOwnRepository(stateDir, sessionKey);
  return [];
}
