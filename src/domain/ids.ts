import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex, randomBytes } from "@noble/hashes/utils";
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

export const runIdOfTurn = (turnId: string): string => turnId.replace(/^(run-[0-9a-f]{32})-r\d+$/, "$1");

export const sessionKeyOf = (agentId: string, name: string): string => `agent:${agentId}:${name}`;

export const agentOf = (sessionKey: string): string | undefined => /^agent:([^:]+):/.exec(sessionKey)?.[1];

export const newSessionName = (): string => `session-${bytesToHex(randomBytes(12))}`;
