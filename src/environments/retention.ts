// What "retained" means for a worktree, which the Gateway's own clean-up removes once it has been idle.
import * as Effect from "effect/Effect";
import { EnvironmentFailed, type GatewayError } from "../domain/errors.js";
import { setArchived } from "../resources/archive.js";
import { setupCommand } from "../resources/companion.js";
import type { ActiveRun } from "../runs/ActiveRun.js";

const asRunner = { scope: "agent.run", timeoutMs: 600_000 } as const;

/** The companion keeps the worktrees of the sessions that it confines. For any other, the result has to say so. */
export const expiryWarning = ({ binding }: ActiveRun): string | undefined =>
  binding?.confined
    ? undefined
    : `The Gateway removes this worktree and its branch after 7 idle days, or sooner beyond 100 worktrees, and deletes the work 30 days later. Save the patch, or merge the branch. The companion keeps a guarded run's worktree: ${setupCommand}`;

/** The Gateway would let a follow-up run in the path where a removed worktree was, so this brings it back first. */
export const restoreIfRemoved = Effect.fnUntraced(function* (
  { site: { connection }, subject: { sessionKey: key, sessionId } }: ActiveRun,
  worktreeId: string | undefined,
): Effect.fn.Return<void, GatewayError | EnvironmentFailed> {
  const { worktrees } = yield* connection.call("worktrees.list", {}, asRunner);
  const record = worktrees.find(({ id }) => id === worktreeId);
  if (record && record.removedAt === undefined) return;
  if (record?.snapshotRef === undefined)
    return yield* new EnvironmentFailed({
      provider: "worktree",
      retryable: false,
      message: `The Gateway has deleted the idle worktree of ${key}, with its work. The conversation can still be read. Start a new run with an environment.`,
    });
  // Restoring a worktree directly needs the admin scope, but taking its session out of the archive does not.
  yield* setArchived(connection, { key, sessionId }, true, asRunner);
  yield* setArchived(connection, { key, sessionId }, false, asRunner);
});
