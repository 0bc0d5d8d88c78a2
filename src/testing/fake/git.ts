import type { MethodHandlers } from "./MethodHandlers.js";
import type { Connection } from "./state/Connection.js";
import type { DiffFile } from "./state/records.js";
import { canonicalKey, findSession, type Session } from "./state/Session.js";
import type { World } from "./state/World.js";

/** Moves a session into a worktree of its folder, beside the workspace. */
export function addWorktree(
  world: World,
  session: Session,
  name = `tree-${world.next()}`,
  baseRef = "HEAD",
): void {
  const id = world.newId();
  const repoFingerprint = world.next().toString(16).padStart(16, "0");
  const path = `${world.workspace.replace(/\/[^/]*$/, "")}/worktrees/${repoFingerprint}/${name}`;
  const place = { repoFingerprint, repoRoot: session.cwd, path, branch: `openclaw/${name}`, baseRef };
  const times = { createdAt: world.now(), lastActiveAt: world.now() };
  session.worktree = { id, name, ...place, ownerKind: "session", ownerId: session.key, ...times };
  session.cwd = path;
  world.worktrees.set(id, session.worktree);
}

export function removeWorktree(world: World, { worktree }: Session): void {
  if (!worktree) return;
  worktree.snapshotRef = `refs/openclaw/snapshots/${worktree.id}`;
  worktree.removedAt ??= world.now();
}

export const branchOf = (session: Session): string => session.worktree?.branch ?? "main";

/** A whole-file diff. A file with no `before` is new, and one with no `after` was deleted. */
export function diffOf(path: string, before: string | undefined, after: string | undefined): DiffFile {
  const linesOf = (text: string | undefined) => (text ? text.replace(/\n$/, "").split("\n") : []);
  const [removed, added] = [linesOf(before), linesOf(after)];
  const range = ({ length }: Array<string>) => `${Math.min(1, length)},${length}`;
  const status = before === undefined ? "added" : after === undefined ? "deleted" : "modified";
  const patch = [
    `diff --git a/${path} b/${path}`,
    ...(status === "modified" ? [] : [`${status === "added" ? "new" : "deleted"} file mode 100644`]),
    status === "added" ? "--- /dev/null" : `--- a/${path}`,
    status === "deleted" ? "+++ /dev/null" : `+++ b/${path}`,
    `@@ -${range(removed)} +${range(added)} @@`,
    ...removed.map((line) => `-${line}`),
    ...added.map((line) => `+${line}`),
    "",
  ].join("\n");
  return { path, status, additions: added.length, deletions: removed.length, patch };
}

export function publishPullRequests(
  world: World,
  keys: ReadonlyArray<string>,
  hears: (client: Connection) => boolean,
): void {
  const snapshot = (key: string) => ({
    pullRequests: world.sessions.get(key)?.pullRequests ?? [],
    rateLimited: false,
    status: "ready",
  });
  world.publish("controlUi.sessionPullRequests.changed", hears, () => ({
    sessions: Object.fromEntries(keys.map((key) => [key, snapshot(key)])),
  }));
}

export const gitHandlers = (world: World): MethodHandlers => ({
  "sessions.diff": ({ sessionKey, agentId }) => {
    const session = findSession(world, sessionKey, agentId);
    const inGit = session?.worktree ? session.worktree.removedAt === undefined : session?.diff !== undefined;
    if (!session || !inGit) {
      const unavailableReason = session ? "not_git" : "unknown_session";
      return { sessionKey, files: [], additions: 0, deletions: 0, unavailableReason };
    }
    const files = session.diff ?? [];
    const sum = (field: "additions" | "deletions") => files.reduce((total, file) => total + file[field], 0);
    const place = {
      root: session.cwd,
      branch: branchOf(session),
      baseRef: session.worktree?.baseRef ?? "HEAD",
    };
    return { sessionKey, ...place, files, additions: sum("additions"), deletions: sum("deletions") };
  },

  "worktrees.list": () => ({ worktrees: [...world.worktrees.values()] }),

  // Each call replaces the connection's earlier keys.
  "controlUi.sessionPullRequests.subscribe": ({ sessionKeys }, caller) => {
    const keys = sessionKeys.map((key) => canonicalKey(key));
    const added = keys.filter((key) => !caller.pullRequestKeys.has(key));
    caller.pullRequestKeys = new Set(keys);
    if (added.length > 0)
      queueMicrotask(() => publishPullRequests(world, added, (client) => client === caller));
    return { subscribed: keys.length > 0 };
  },
});
