import type { Connection } from "./Connection.js";
import { asCompanionStores } from "./companionText.js";
import { invalid } from "./RefusedCall.js";
import type { Run } from "./Run.js";
import type { Artifact, DiffFile, Input, PullRequest, Question, Worktree } from "./records.js";
import { displayed, type Message, type Row } from "./rows.js";
import type { World } from "./World.js";

export function canonicalKey(key: string, agentId = "main"): string {
  const lower = key.trim().toLowerCase();
  return lower.startsWith("agent:") ? lower : `agent:${agentId.toLowerCase()}:${lower}`;
}

export const agentOf = (canonical: string): string => canonical.split(":")[1] ?? "main";

export const findSession = (world: World, key: string, agentId?: string): Session | undefined =>
  world.sessions.get(canonicalKey(key, agentId));

export function splitModel(model: string): [provider: string, id: string] {
  const slash = model.indexOf("/");
  return [model.slice(0, slash), model.slice(slash + 1)];
}

interface LastRun {
  readonly status: "running" | "done" | "failed" | "killed" | "timeout";
  readonly startedAt: number | undefined;
  readonly endedAt?: number;
  readonly lastRunId?: string;
  readonly lastRunError?: string | undefined;
  readonly abortedLastRun: boolean;
}

/** A conversation: its settings, its transcript and what is running in it. */
export class Session {
  readonly agentId: string;
  readonly createdAt: number;
  id: string;
  updatedAt: number;
  model: string;
  cwd: string;
  label: string | undefined;
  autoLabel: string | undefined;
  permissionMode: string | undefined;
  thinkingLevel: string | undefined;
  category: string | undefined;
  color: string | undefined;
  markedUnreadAt: number | undefined;
  /** The runtime that it is pinned to. */
  agentRuntime: string | undefined;
  hasChosenModel = false;
  spawnDepth = 0;
  /** For a sub-agent: called when one of its own sub-agents has reported. */
  onSettled: (() => void) | undefined;
  /** For a sub-agent: how its work ended, once it has. */
  settledAs: "historical" | "interrupted" | undefined;
  /** The next row is the first of a wake. */
  wakes = false;
  spawnedBy: string | undefined;
  parentKey: string | undefined;
  archivedAt: number | undefined;
  lastRun: LastRun | undefined;

  rows: Array<Row> = [];
  active: Run | undefined;
  /** Inputs that came while it was busy and have not run. */
  pending: Array<Input> = [];
  question: Question | undefined;
  artifacts: Array<Artifact> = [];
  worktree: Worktree | undefined;
  diff: ReadonlyArray<DiffFile> | undefined;
  pullRequests: ReadonlyArray<PullRequest> = [];

  private announcedAt: number | undefined;

  /** Makes the session and adds it to the world. */
  constructor(
    private readonly world: World,
    readonly key: string,
  ) {
    this.agentId = agentOf(key);
    const agent = world.agents.get(this.agentId);
    if (!agent) throw invalid(`Unknown agent id "${this.agentId}"`);
    this.id = world.newId();
    this.createdAt = this.updatedAt = world.now();
    this.model = agent.model ?? world.models[0] ?? "";
    this.cwd = agent.workspace;
    world.sessions.set(key, this);
  }

  get leafId(): string | null {
    return this.rows.at(-1)?.__openclaw.id ?? null;
  }

  /** Adds a row to the transcript and, unless it is a tool's result, announces it. */
  append(given: Message, runId?: string): Row {
    const message = asCompanionStores(this.world.companion, this.key, given);
    const now = this.world.now();
    const { idempotencyKey } = message;
    const seq = (this.rows.at(-1)?.__openclaw.seq ?? 0) + 1;
    const meta = {
      runId,
      id: this.world.newId(),
      idempotencyKey,
      recordTimestampMs: now,
      seq,
      ...(this.wakes && { turnBoundary: true }),
    };
    this.wakes = false;
    const row: Row = { ...message, timestamp: now, __openclaw: meta };
    this.rows.push(row);
    this.updatedAt = now;
    if (row.role === "toolResult") return row;
    const hears = (client: Connection) => client.watchesAllSessions || client.subscriptions.has(this.key);
    // A newer Gateway tells of rows that come in a rush only that something was added.
    const isRush = this.world.isNewer && this.announcedAt === now;
    this.announcedAt = now;
    if (isRush) {
      const notice = { sessionKey: this.key, agentId: this.agentId, phase: "message", ts: now };
      this.world.publish("sessions.changed", hears, () => notice);
      return row;
    }
    this.world.publish("session.message", hears, () => ({
      sessionKey: this.key,
      agentId: this.agentId,
      runId: row.stopReason === "toolUse" ? undefined : runId,
      message: displayed(row).at(-1),
      messageId: meta.id,
      messageSeq: seq,
    }));
    return row;
  }

  /** Sends `sessions.changed`, with a `reason` or a `phase`. */
  changed(what: object): void {
    this.updatedAt = this.world.now();
    this.world.publish(
      "sessions.changed",
      (client) => client.watchesAllSessions,
      () => {
        const { key, ...fields } = this.summary();
        return { sessionKey: key, ...fields, ...what, ts: this.updatedAt, session: { key, ...fields } };
      },
    );
  }

  /** The session as `sessions.list` shows it. */
  summary() {
    const [modelProvider, model] = splitModel(this.model);
    const { worktree } = this;
    return {
      key: this.key,
      sessionId: this.id,
      agentId: this.agentId,
      kind: "direct",
      isMain: this.key === `agent:${this.agentId}:main`,
      label: this.label,
      autoLabel: this.autoLabel,
      displayName: this.label,
      createdAt: this.createdAt,
      updatedAt: this.updatedAt,
      archived: this.archivedAt !== undefined,
      archivedAt: this.archivedAt,
      archiveReason: this.archivedAt === undefined ? undefined : "manual",
      category: this.category,
      color: this.color,
      markedUnreadAt: this.markedUnreadAt,
      spawnDepth: this.spawnDepth,
      spawnedBy: this.spawnedBy,
      subagentRunState: this.spawnedBy && (this.settledAs ?? (this.active ? "active" : "paused")),
      permissionMode: this.permissionMode,
      thinkingLevel: this.thinkingLevel,
      parentSessionKey: this.parentKey ?? `agent:${this.agentId}:main`,
      modelProvider,
      model,
      modelOverrideSource: this.hasChosenModel ? "user" : undefined,
      agentRuntime: { id: this.agentRuntime ?? "auto" },
      sessionRoot: this.cwd,
      spawnedCwd: this.cwd === this.world.agents.get(this.agentId)?.workspace ? undefined : this.cwd,
      worktree: worktree && { id: worktree.id, branch: worktree.branch, repoRoot: worktree.repoRoot },
      ...this.lastRun,
      hasActiveRun: this.active !== undefined,
      // The Gateway does not list a `chat.send` run here.
      activeRunIds: this.active ? undefined : [],
    };
  }
}
