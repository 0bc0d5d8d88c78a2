import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import { InvalidInput } from "./errors.js";
// Other processes, and later releases, derive these anew. A change here would run every stored key again.

/** A key always gives the same id, so any process can find its run. Later attempts at a job have their own. */
export const runIdFor = (key: string | undefined, attempt = 0): string => {
  // As JSON, because UTF-8 would give all lone surrogates the same bytes.
  const bytes =
    key === undefined ? randomBytes(16) : sha256(JSON.stringify(attempt === 0 ? key : [key, attempt]));
  return `run-${bytesToHex(bytes.subarray(0, 16))}`;
};

/** Whether this SDK, in any process, chose the id. */
export const isOwnRunId = (runId: string): boolean => /^run-[0-9a-f]{32}$/.test(runId);

/** The id of a run's further turn, in which it corrects its output. */
export const turnIdOf = (runId: string, turn: number): string => (turn === 0 ? runId : `${runId}-r${turn}`);

export const runIdOfTurn = (turnId: string): string =>
  turnId.replace(/^(run-[0-9a-f]{32})-(r\d+|[sn][0-9a-f]{12})$/, "$1");

/** The id of a message that is added to a live run: a caller's `s`teer, or a `n`ote of the SDK's. */
export const newSteerId = (runId: string, kind: "s" | "n"): string =>
  `${runId}-${kind}${bytesToHex(randomBytes(6))}`;

export const steerOf = (
  id: string | undefined,
): { readonly runId: string; readonly isNote: boolean } | undefined => {
  const found = /^(.+)-([sn])[0-9a-f]{12}$/.exec(id ?? "");
  return found ? { runId: found[1] as string, isNote: found[2] === "n" } : undefined;
};

export const sessionKeyOf = (agentId: string, name: string): string => `agent:${agentId}:${name}`;

/** The name of a leaf: a session of the deepest kind of sub-agent, which has no tool that reaches another session. */
export const leafName = (name: string): string => `subagent:${name}`;

/** Whether the SDK named this session, and as a leaf. */
export const isLeafKey = (sessionKey: string): boolean =>
  /^agent:[^:]+:subagent:(run|session)-[0-9a-f]{24,32}$/.test(sessionKey);

/** A leaf needs a parent. One empty session serves all of an agent's. */
export const parentOfLeaves = (sessionKey: string): string =>
  sessionKeyOf(agentOf(sessionKey) ?? "", "parent-of-sdk-leaves");

/** Every key that a run's own session can have. */
export const sessionKeysOfRun = (agentId: string, runId: string): readonly [plain: string, leaf: string] => [
  sessionKeyOf(agentId, runId),
  sessionKeyOf(agentId, leafName(runId)),
];

/**
 * The key of an end user's session, from any strings, such as a user's id and a chat's. No other parts give the same
 * key, and the session works in a private folder.
 *
 * @example
 * import { sessionKeyFor } from "@openclaw/sdk";
 * const sessionKey = sessionKeyFor("user_2aB", "support");
 */
export const sessionKeyFor = (...parts: readonly [string, ...Array<string>]): string => {
  // A missing id would put all who lack one into the same conversation.
  if (parts.length === 0 || parts.some((part) => typeof part !== "string" || part === ""))
    throw new InvalidInput({
      field: "parts",
      message: "Invalid parts: sessionKeyFor takes one or more strings, none of them empty.",
    });
  return `user-${bytesToHex(sha256(JSON.stringify(parts)).subarray(0, 16))}`;
};

/** The name of the private folder of an end user's session, or nothing for another session. */
export const endUserOf = (sessionKey: string): string | undefined =>
  /^agent:[^:]+:(user-[0-9a-f]{32})$/.exec(sessionKey)?.[1];

export const agentOf = (sessionKey: string): string | undefined => /^agent:([^:]+):/.exec(sessionKey)?.[1];

export const newSessionName = (): string => `session-${bytesToHex(randomBytes(12))}`;
