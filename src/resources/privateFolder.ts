import { endUserOf } from "../domain/ids.js";
import type { SessionInfo } from "../protocol/generated/types.js";
import type { Params } from "../protocol/methods.js";

/** What gives an end user's session a folder of its own. Sent again, it restores one that the Gateway has put away. */
export const privateFolder = (key: string): Partial<Params<"sessions.create">> => {
  const worktreeName = endUserOf(key);
  return worktreeName ? { worktree: true, worktreeSource: "empty", worktreeName } : {};
};

/** The app may have given the session another folder instead. A reset by the Gateway leaves it with none. */
export const usesPrivateFolder = (
  key: string,
  { worktree, sessionRoot, permissionMode }: SessionInfo,
): boolean =>
  endUserOf(key) !== undefined &&
  (worktree ? worktree.branch?.endsWith(`/${endUserOf(key)}`) === true : !!permissionMode && !sessionRoot);
