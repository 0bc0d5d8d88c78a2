import type { Params } from "../../protocol/methods.js";
import { approvalReplay, decide } from "./approvals.js";
import { abort } from "./chat.js";
import { addWorktree, removeWorktree } from "./git.js";
import { picturesOf } from "./inputs.js";
import type { MethodHandlers } from "./MethodHandlers.js";
import type { Connection } from "./state/Connection.js";
import { invalid, unavailable } from "./state/RefusedCall.js";
import { textOf } from "./state/rows.js";
import { canonicalKey, findSession, Session, splitModel } from "./state/Session.js";
import type { World } from "./state/World.js";

interface Settings {
  readonly label?: string | null | undefined;
  readonly autoLabel?: string | null | undefined;
  readonly category?: string | null | undefined;
  readonly color?: string | null | undefined;
  readonly unread?: boolean | undefined;
  readonly agentRuntime?: string | null | undefined;
  readonly model?: string | null | undefined;
  readonly permissionMode?: string | null | undefined;
  readonly thinkingLevel?: string | null | undefined;
}

function checkSettings(
  world: World,
  key: string,
  { label, model, permissionMode, agentRuntime }: Settings,
  caller: Connection,
): void {
  if (permissionMode === "full") caller.require("admin");
  if (label && [...world.sessions.values()].some((other) => other.label === label && other.key !== key)) {
    throw invalid(`label already in use: ${label}`);
  }
  const [provider] = model?.includes("/") ? splitModel(model) : [];
  if (provider && !world.models.some((known) => known.startsWith(`${provider}/`))) {
    throw invalid(`Unknown provider "${provider}". Use /models to list providers.`);
  }
  if (agentRuntime && !provider)
    throw invalid("agentRuntime requires an explicit canonical provider/model selection");
  if (agentRuntime && !["openclaw", "codex", "claude-cli"].includes(agentRuntime))
    throw invalid(`Runtime "${agentRuntime}" is not supported for ${provider}.`);
}

/** An absent setting stays, and null clears it. */
function applySettings(world: World, session: Session, settings: Settings): void {
  const { model, permissionMode } = settings;
  if (
    permissionMode !== undefined &&
    session.active &&
    (permissionMode ?? undefined) !== session.permissionMode
  ) {
    for (const approval of world.pendingApprovals) {
      if (approval.session === session)
        decide(world, approval, { status: "cancelled", reason: "run-aborted" });
    }
  }
  for (const name of [
    "label",
    "autoLabel",
    "category",
    "color",
    "agentRuntime",
    "permissionMode",
    "thinkingLevel",
  ] as const) {
    if (settings[name] !== undefined) session[name] = settings[name] ?? undefined;
  }
  if (settings.unread !== undefined)
    session.markedUnreadAt = settings.unread
      ? Math.max(world.now(), (session.markedUnreadAt ?? 0) + 1)
      : undefined;
  if (model !== undefined) session.hasChosenModel = model !== null;
  if (model === null) session.model = world.models[0] ?? "";
  else if (model) session.model = model.includes("/") ? model : `${splitModel(session.model)[0]}/${model}`;
}

function described(session: Session): object {
  const { modelProvider, model, ...entry } = session.summary();
  return { ok: true, key: session.key, entry, resolved: { modelProvider, model } };
}

function checkFolder(world: World, cwd: string, caller: Connection): void {
  if (!cwd.startsWith("/")) throw invalid("sessions.create cwd must be absolute");
  const inside = [...world.agents.values()].some(({ workspace }) => `${cwd}/`.startsWith(`${workspace}/`));
  if (!inside || cwd.split("/").includes("..")) caller.require("admin");
}

function forkParent(world: World, { fork, parentSessionKey = "main", forkFrom }: Params<"sessions.create">) {
  if (!fork) return undefined;
  const parent = findSession(world, parentSessionKey);
  if (!parent) throw invalid(`unknown parent session: ${parentSessionKey}`);
  if (parent.active && !forkFrom)
    throw unavailable(`Parent session ${parent.key} is still active; try again in a moment.`);
  return parent;
}

/** Gives `child` the first `count` rows of `parent`. */
function inherit(child: Session, parent: Session, count: number): void {
  child.rows = parent.rows.slice(0, count);
  child.parentKey = parent.key;
  child.model = parent.model;
  child.agentRuntime = parent.agentRuntime;
}

/** A session that keeps its key gets a new transcript, and so a new id. */
function renew(world: World, session: Session): void {
  session.id = world.newId();
  session.pending = [];
  session.lastRun = undefined;
}

/** Where a user's message stands in an idle session, and what the Gateway gives back of it for editing. */
function findCut(world: World, { sessionKey, agentId, entryId }: Params<"sessions.rewind">, action: string) {
  const session = findSession(world, sessionKey, agentId);
  if (!session) throw invalid(`session not found: ${sessionKey}`);
  if (session.active) throw unavailable(`${action} is unavailable while the agent is working.`);
  const at = session.rows.findIndex((row) => row.__openclaw.id === entryId);
  const row = session.rows[at];
  if (!row) throw invalid(`message entry not found: ${entryId}`);
  if (row.role !== "user") throw invalid(`entry is not a user message: ${entryId}`);
  return { session, at, editor: { editorText: textOf(row), editorAttachments: picturesOf.get(row) } };
}

function create(world: World, params: Params<"sessions.create">, caller: Connection): object {
  const { cwd } = params;
  const parent = forkParent(world, params);
  const key = canonicalKey(params.key ?? `dashboard:${world.newId()}`, params.agentId ?? parent?.agentId);
  if (params.message ?? params.task) throw invalid("The fake Gateway starts runs only through chat.send.");
  if (params.idempotencyKey && !caller.deviceId) {
    throw invalid("idempotent session creation requires an authenticated principal or device identity");
  }
  checkSettings(world, key, params, caller);
  if (cwd !== undefined) checkFolder(world, cwd, caller);

  if (params.parentSessionKey && !findSession(world, params.parentSessionKey))
    throw invalid(`unknown parent session: ${params.parentSessionKey}`);
  // An existing key is adopted, and its settings are changed, but never its depth.
  const session =
    world.sessions.get(key) ?? Object.assign(new Session(world, key), { spawnDepth: params.spawnDepth ?? 0 });
  if (parent) {
    renew(world, session);
    const { rows, active } = parent;
    const running = rows.findIndex((row) => active && row.idempotencyKey === `${active.input.id}:user`);
    inherit(session, parent, running < 0 ? rows.length : running);
  }
  applySettings(world, session, params);
  if (!session.worktree) {
    session.cwd = cwd ?? session.cwd;
    if (params.worktree) addWorktree(world, session, params.worktreeName, params.worktreeBaseRef);
  }
  if (params.worktree && session.worktree) session.worktree.removedAt = undefined;
  session.changed({ reason: "create" });
  const tree = session.worktree;
  const worktree = tree && { id: tree.id, path: tree.path, branch: tree.branch };
  return { ...described(session), sessionId: session.id, runStarted: false, worktree };
}

function checkIdentity(session: Session, expectedSessionId: string | undefined): void {
  if (expectedSessionId === undefined || expectedSessionId === session.id) return;
  throw invalid(`Session ${session.key} changed before the update. Retry.`, { reason: "session-changed" });
}

function patch(world: World, params: Params<"sessions.patch">, caller: Connection): object {
  const { archived, expectedSessionId } = params;
  const key = canonicalKey(params.key, params.agentId);
  if (archived !== undefined && !world.sessions.has(key)) throw invalid(`session not found: ${key}`);
  if (archived !== undefined && !expectedSessionId) {
    throw invalid(`expectedSessionId required for session lifecycle patch: ${key}`);
  }
  checkSettings(world, key, params, caller);
  const session = world.sessions.get(key) ?? new Session(world, key);
  checkIdentity(session, expectedSessionId);
  applySettings(world, session, params);
  if (archived) {
    abort(world, session, undefined);
    removeWorktree(world, session);
    session.archivedAt ??= world.now();
  } else if (archived === false) {
    session.archivedAt = undefined;
    if (session.worktree) session.worktree.removedAt = undefined;
  }
  session.changed({ reason: "patch" });
  return described(session);
}

function compact(world: World, session: Session, maxLines: number | undefined): object {
  const { key, agentId, rows } = session;
  if (session.active) throw invalid(`Session ${key} has an active run; retry after it finishes.`);
  if (rows.length <= (maxLines ?? 0)) return { ok: true, key, compacted: false, kept: rows.length };
  const operationId = world.newId();
  for (const step of maxLines ? [] : [{ phase: "start" }, { phase: "end", completed: true }]) {
    world.publish(
      "session.operation",
      (client) => client.watchesAllSessions,
      () => ({ operationId, operation: "compact", ...step, sessionKey: key, agentId, ts: world.now() }),
    );
  }
  if (maxLines) session.rows = rows.slice(-maxLines);
  session.changed({ reason: "compact", compacted: true });
  const result = { summary: `A conversation of ${rows.length} messages.`, tokensBefore: 100 * rows.length };
  return { ok: true, key, compacted: true, ...(maxLines ? { kept: maxLines } : { result }) };
}

export const sessionHandlers = (world: World): MethodHandlers => ({
  "sessions.create": (params, caller) => create(world, params, caller),

  "sessions.patch": (params, caller) => patch(world, params, caller),

  "sessions.describe": ({ key }) => ({ session: findSession(world, key)?.summary() ?? null }),

  "sessions.list": ({
    limit = 100,
    offset = 0,
    agentId,
    label,
    spawnedBy,
    search = "",
    archived = false,
  }) => {
    const matching = [...world.sessions.values()]
      .filter((session) => archived === "all" || archived === (session.archivedAt !== undefined))
      .filter((session) => (!agentId || agentId === session.agentId) && (!label || label === session.label))
      .filter((session) => !spawnedBy || spawnedBy === session.spawnedBy)
      .filter((session) =>
        `${session.key} ${session.label ?? ""}`.toLowerCase().includes(search.toLowerCase()),
      )
      .reverse()
      .sort((a, b) => b.updatedAt - a.updatedAt);
    const sessions = matching.slice(offset, offset + limit).map((session) => session.summary());
    const hasMore = offset + limit < matching.length;
    const paging = { limitApplied: limit, offset, hasMore, nextOffset: hasMore ? offset + limit : null };
    return { ts: world.now(), count: sessions.length, totalCount: matching.length, ...paging, sessions };
  },

  "sessions.resolve": ({ key, sessionId, label, shortId, agentId, allowMissing }) => {
    const given = [key, sessionId, label, shortId].filter((value) => value !== undefined);
    if (given.length !== 1) throw invalid("Provide exactly one of key, sessionId, label or shortId");
    const matches = ({ id, ...other }: Pick<Session, "id" | "label">) =>
      id === sessionId || (label && other.label === label) || (shortId && id.startsWith(shortId));
    const session =
      key === undefined ? [...world.sessions.values()].find(matches) : findSession(world, key, agentId);
    if (session) return { ok: true, key: session.key, agentId: session.agentId };
    if (allowMissing) return { ok: false };
    throw invalid(`No session found: ${given[0]}`);
  },

  "sessions.delete": ({ key, agentId, archivedOnly, expectedSessionId }, caller) => {
    if (!archivedOnly) caller.require("admin");
    const session = findSession(world, key, agentId);
    if (!session) return { ok: true, key: canonicalKey(key, agentId), deleted: false, archived: [] };
    if (archivedOnly && session.archivedAt === undefined)
      throw invalid(`Session ${session.key} is not archived.`);
    checkIdentity(session, expectedSessionId);
    abort(world, session, undefined);
    removeWorktree(world, session);
    world.sessions.delete(session.key);
    for (const which of [{ sessionKey: session.key, sessionId: session.id, agentId: session.agentId }, {}]) {
      world.publish(
        "sessions.changed",
        (client) => client.watchesAllSessions,
        () => ({ ...which, reason: "delete", ts: world.now() }),
      );
    }
    return { ok: true, key: session.key, deleted: true, archived: [] };
  },

  "sessions.fork": (params) => {
    const { session, at, editor } = findCut(world, params, "Fork");
    const child = new Session(world, canonicalKey(`dashboard:${world.newId()}`, session.agentId));
    inherit(child, session, at);
    child.changed({ reason: "fork" });
    return { sessionKey: child.key, ...editor };
  },

  "sessions.rewind": (params) => {
    const { session, at, editor } = findCut(world, params, "Rewind");
    if (session.archivedAt !== undefined) throw invalid("Rewind is unavailable for archived sessions.");
    renew(world, session);
    session.rows = session.rows.slice(0, at);
    session.changed({ reason: "rewind" });
    return editor;
  },

  "sessions.compact": ({ key, agentId, maxLines }) => {
    const session = findSession(world, key, agentId);
    if (session) return compact(world, session, maxLines);
    return { ok: true, key: canonicalKey(key, agentId), compacted: false, reason: "no sessionId" };
  },

  "sessions.subscribe": (_, caller) => {
    caller.watchesAllSessions = true;
    return { subscribed: true };
  },

  "sessions.messages.subscribe": (params, caller) => {
    const key = canonicalKey(params.key, params.agentId);
    const withApprovals = params.includeApprovals === true;
    if (withApprovals) caller.require("approvals");
    caller.subscriptions.set(key, withApprovals);
    return {
      subscribed: true,
      key,
      approvalReplay: withApprovals ? approvalReplay(world, key, caller) : undefined,
    };
  },

  "sessions.messages.unsubscribe": (params, caller) => {
    const key = canonicalKey(params.key, params.agentId);
    caller.subscriptions.delete(key);
    return { subscribed: false, key };
  },
});
