import * as Predicate from "effect/Predicate";
import type { RunRef } from "../../domain/RunResult.js";

/** The work that a tool call left going. `runId` is the one that its task has. */
export type LeftGoing =
  | { readonly kind: "subagent"; readonly runId: string; readonly ref: RunRef }
  /** `awaited` is false if the agent put it in the background on purpose. */
  | { readonly kind: "exec"; readonly runId: string; readonly awaited: boolean };

/** A stored result has only its text, so that is what is read. */
export const leftGoing = (toolName: string, args: unknown, output: string): LeftGoing | undefined => {
  if (toolName === "sessions_spawn") {
    const [sessionKey, runId] = ["childSessionKey", "runId"].map(
      (field) => new RegExp(`"${field}": ?"([^"]+)"`).exec(output)?.[1],
    );
    return sessionKey && runId ? { kind: "subagent", runId, ref: { runId, sessionKey } } : undefined;
  }
  const name =
    toolName === "exec" ? /^Command still running \(session ([\w-]+)/m.exec(output)?.[1] : undefined;
  return name
    ? {
        kind: "exec",
        runId: `exec:${name}`,
        awaited: !(Predicate.hasProperty(args, "background") && args.background),
      }
    : undefined;
};
