import {
  array,
  boolean,
  each,
  type Fields,
  literal,
  nonEmptyString,
  nullable,
  number,
  partial,
  string,
} from "./json.js";
import { ref } from "./shapes.js";

const row = { message: ref("HistoryRow") };

/**
 * Fields to add to published definitions, as optional ones, or to give a shape where the schema has none.
 * The live drift test compares the params among them with the Gateway's own.
 */
export const overlay: Readonly<Record<string, Fields>> = {
  // Params that Gateway 2026.9.6 takes.
  ArtifactsDownloadParams: { transport: literal("http"), messageRole: literal("assistant") },
  ArtifactsGetParams: { messageRole: literal("assistant") },
  ArtifactsListParams: { messageRole: literal("assistant") },
  SessionsCreateParams: { worktreeSource: literal("empty") },

  // What it sends.
  AgentEvent: { ...each("sessionKey sessionId agentId", string), data: ref("AgentEventData") },
  ChatAbortedEvent: row,
  ChatDeltaEvent: row,
  ChatErrorEvent: row,
  ChatFinalEvent: row,
  "ChatHistoryDeltaResult.pendingInputs.items": row,
  ChatMessageGetResult: row,
  SessionRow: {
    ...each("hasActiveRun abortedLastRun", boolean),
    ...each("startedAt endedAt", number),
    activeRunIds: nullable(array(string)),
    workspaceDir: string,
    placement: partial(each("state environmentId", string)),
  },
  TaskSummary: { hasTranscript: boolean, execution: partial({ state: nonEmptyString }) },
};
