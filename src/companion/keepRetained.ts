// The Gateway's clean-up removes an idle session's worktree and branch, although an app has asked to retain them.
import type { Plugin } from "./Plugin.js";
import type { ListedSession } from "./pluginApi.js";

/** The clean-up begins after 7 idle days. This leaves room for a Gateway that is switched off for a few of them. */
const idleMs = 2 * 86_400_000;

/** An end user's folder is left to expire, because there is one for every chat, and the next run restores it. */
const standsToLose = ({ sessionKey, entry }: ListedSession): boolean =>
  entry.archivedAt === undefined &&
  !/^agent:[^:]+:user-[0-9a-f]{32}$/.test(sessionKey) &&
  entry.worktree !== undefined;

/** Marks as active each of the apps' sessions that has a worktree to lose, until its app archives it. */
export async function keepRetained({ host, jobs }: Plugin): Promise<void> {
  const failures: Array<unknown> = [];
  for (const session of await jobs.privateSessions()) {
    if (!standsToLose(session) || host.now() - (session.entry.updatedAt ?? 0) < idleMs) continue;
    await host.sessions.markActive(session.sessionKey, host.now()).catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}
