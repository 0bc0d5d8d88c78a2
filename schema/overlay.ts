import {
  array,
  boolean,
  each,
  type Fields,
  nonEmptyString,
  nullable,
  number,
  partial,
  string,
} from "./json.js";
import { ref } from "./shapes.js";

const row = { message: ref("HistoryRow") };

/**
 * Fields of replies and events that the published schema lacks (added as optional), leaves untyped or gets wrong.
 * For params, see `captureParams.ts`.
 */
export const overlay: Readonly<Record<string, Fields>> = {
  AgentEvent: { ...each("sessionKey sessionId agentId", string), data: ref("AgentEventData") },
  ChatAbortedEvent: row,
  ChatDeltaEvent: row,
  ChatErrorEvent: row,
  ChatFinalEvent: row,
  "ChatHistoryDeltaResult.pendingInputs.items": row,
  ChatMessageGetResult: row,
  PluginsInstallResult: { restartRequired: boolean },
  PluginsUninstallResult: { restartRequired: boolean },
  SessionRow: {
    ...each("hasActiveRun abortedLastRun", boolean),
    ...each("startedAt endedAt", number),
    activeRunIds: nullable(array(string)),
    ...each("workspaceDir subagentRunState", string),
    placement: partial(each("state environmentId", string)),
  },
  TaskSummary: { hasTranscript: boolean, execution: partial({ state: nonEmptyString }) },
};
