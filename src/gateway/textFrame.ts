import type { AgentEvent } from "../protocol/generated/types.js";

const isText = (value: unknown): boolean => value === undefined || typeof value === "string";
const isCount = (value: unknown): boolean => Number.isInteger(value) && (value as number) >= 0;

/**
 * Recognises the usual frame of streamed text at a hundredth of its Schema's cost. Any other frame goes through the
 * Schema. A property test checks that this never accepts a frame that the Schema would refuse.
 */
export const isTextFrame = (payload: unknown): payload is AgentEvent => {
  const frame = payload as Partial<Record<keyof AgentEvent, unknown>> | null | undefined;
  if (frame?.stream !== "assistant") return false;
  const data = frame.data as Record<string, unknown> | null | undefined;
  if (typeof data?.delta !== "string") return false;
  for (const field in data) {
    if ((field !== "delta" && field !== "text" && field !== "itemId") || !isText(data[field])) return false;
  }
  return (
    typeof frame.runId === "string" &&
    frame.runId !== "" &&
    isCount(frame.seq) &&
    isCount(frame.ts) &&
    isText(frame.sessionKey) &&
    isText(frame.sessionId) &&
    isText(frame.agentId) &&
    frame.spawnedBy === undefined &&
    (frame.isHeartbeat === undefined || typeof frame.isHeartbeat === "boolean")
  );
};
