// The Gateway's English, where it gives no code. Check these first when a new version changes its wording.
import { wording } from "../companion/protocol.js";
import type { Denial } from "../domain/RunResult.js";

/** In the message of a refused call. */
export const phrases = {
  unknownAgent: /unknown agent id|agent "[^"]*" (not found|no longer exists)/i,
  agentExists: /already exists/i,
  otherDevice: /^unauthorized$/,
  labelTaken: /label already in use/i,
  sessionBusy: /is still active|agent is working|has an active run|has queued work/i,
  createdMeanwhile: /changed before sessions\.create/,
  badModel: /model not allowed|unknown (model|provider)|invalid model/i,
  badRuntime: /Runtime "[^"]*" is not/,
  unknownParent: /unknown parent session/,
  archived: /is archived\. Restore it/,
  tooLargeToFork: /too large to fork/,
  unknownEntry: /entry not found/i,
  notUserMessage: /not a user message/i,
  unknownTask: /task not found/i,
  expiredCursor: /expired.*cursor/i,
  unknownEnvironment: /unknown environment/i,
  unknownProfile: /unknown worker profile|worker environments are not configured/i,
  relativeFolder: /must be absolute/,
  missingFolder: /not a directory|cwd is unavailable|ENOENT/,
  notCheckout: /not a git checkout/,
  noCommits: /has no commits/,
  badBaseRef: /base ref/i,
  missingScope: /^missing scope: (\S+)$/,
  superseded: /generation was superseded/,
  onlyUnknownParams: /^invalid \S+ params: (at [^:]+: unexpected property '[^']+'(; |$))+$/,
  unknownMethod: /^unknown method/,
} as const;

/** In the error that a run or a task ended with. */
export const endings = {
  // The last is the Gateway's own database, which its first run can find locked.
  passing: /rate.?limit|server.?error|overloaded|timeout|HTTP (429|5\d\d)|another OpenClaw process owns/i,
  workerCancelled: /worker turn cancelled/,
  taskCrashed: /process exited before restart/,
  workerDied: /worker process failed/,
} as const;

/**
 * The Gateway marks a refusal only by its wording. Each pattern is anchored, so that a command that ran
 * and printed such words does not pass for one that did not run.
 */
export const denialPhrases: ReadonlyArray<readonly [RegExp, Denial["cause"]]> = [
  [new RegExp(`^${wording.denied}`), "denied"],
  [new RegExp(`^${wording.expired}`), "expired"],
  [new RegExp(`^${wording.blocked}`), "refused"],
  [/^OpenClaw approval was not granted for native tool use/, "unattended"],
  [/^OpenClaw user denied native tool use/, "denied"],
  [/^OpenClaw (exec policy )?denied native tool/, "refused"],
  [/^exec denied: Headless runs|^Plugin approval unavailable|^Exec approval is required, but/i, "unattended"],
  [/^(Exec approval registration failed: )?(\w+: )*missing scope: operator\.approvals/i, "scope_missing"],
  [/^Exec denied \([^)]*(timeout|expired)|^Approval timed out/i, "expired"],
  [/^Exec denied \([^)]*user-denied|^Denied by user/i, "denied"],
  [/^Exec denied\b|^(Path|Symlink) escapes (sandbox|workspace) root/i, "refused"],
];

/** The answer to a call of a tool that the model made up, or that the session's mode hides. */
export const isNoSuchTool = (toolName: string, error: string | undefined): boolean =>
  error === `Tool ${toolName} not found`;

/** Some failures come wrapped as `{ status, tool, error }`. */
export const unwrapError = (error: string): string => {
  const wrapped = /^\{\s*"status": "error",\s*"tool": "[^"]*",\s*"error": ("(?:[^"\\]|\\.)*")/.exec(error);
  const inner: string = wrapped ? JSON.parse(wrapped[1] as string) : error;
  return inner.replace(/^Tool "[^"]*" was blocked before execution: /, "");
};
