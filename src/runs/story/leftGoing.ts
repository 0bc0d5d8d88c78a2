import * as Predicate from "effect/Predicate";
import type { TaskRow } from "../../resources/tasks.js";

/** The sub-agent or command that a tool call left going. */
export interface LeftGoing {
  readonly kind: "subagent" | "exec";
  /** The id that its task has in `runId`. */
  readonly runId: string;
  readonly childSessionKey?: string;
  /** False for a command that the agent put in the background on purpose. */
  readonly awaited: boolean;
}

/** A stored result has only its text, so that is what is read. */
export const leftGoing = (toolName: string, args: unknown, output: string): LeftGoing | undefined => {
  if (toolName === "sessions_spawn") {
    const [childSessionKey, runId] = ["childSessionKey", "runId"].map(
      (field) => new RegExp(`"${field}": ?"([^"]+)"`).exec(output)?.[1],
    );
    return childSessionKey && runId ? { kind: "subagent", runId, childSessionKey, awaited: true } : undefined;
  }
  const name = toolName === "exec" && /^Command still running \(session ([\w-]+)/m.exec(output)?.[1];
  const awaited = !(Predicate.hasProperty(args, "background") && args.background);
  return name ? { kind: "exec", runId: `exec:${name}`, awaited } : undefined;
};

/** The command whose end the agent has read by polling it. The Gateway does not wake the agent for that one. */
export const commandSeenToEnd = (toolName: string, args: unknown, output: string): string | undefined =>
  toolName === "process" &&
  Predicate.hasProperty(args, "sessionId") &&
  /\n\nProcess exited with .*\.$/.test(output)
    ? `exec:${args.sessionId}`
    : undefined;

/** On a Gateway without tasks, a sub-agent is known only by its session. */
export const taskOf = (work: LeftGoing, tasks: ReadonlyArray<TaskRow>): TaskRow | undefined =>
  tasks.find(({ runId }) => runId === work.runId) ??
  tasks.find(({ childSessionKey }) => childSessionKey && childSessionKey === work.childSessionKey);
