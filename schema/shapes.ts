// Shapes that the published schema lacks, cut down to what a client reads. test/protocol checks them against real frames.
import {
  array,
  boolean,
  each,
  type Fields,
  literal,
  nonEmptyString,
  nullable,
  number,
  object,
  partial,
  record,
  type Shape,
  string,
  union,
  unknown,
} from "./json.js";

/** A definition, published or from this file, by its name or as `Name.field`. */
export const ref = (name: string): Shape => ({ $ref: name });

const maybeString = nullable(string);
const maybeNumber = nullable(number);
const time = nullable(union(number, string));
const codeMode = union(boolean, string, partial({ enabled: union(boolean, string), executor: string }));
const modelSettings = record(partial({ codeMode: boolean }));

const transcript: Fields = {
  HistoryBlock: partial({
    ...each(
      "type text thinking id name artifactId url mimeType fileName toolCallId parentToolCallId tool_use_id",
      string,
    ),
    ...each("isError is_error", boolean),
    ...each("arguments content", unknown),
    openclawStatusNotice: boolean,
    attachment: partial({ ...each("artifactId url kind label mimeType code", string), sizeBytes: number }),
  }),
  HistoryUsage: partial({
    ...each("input output totalTokens cacheRead cacheWrite", number),
    cost: partial(each("input output cacheRead cacheWrite total", number)),
  }),
  HistoryRow: object(
    { role: string },
    {
      content: union(string, array(ref("HistoryBlock"))),
      ...each(
        "text provider model stopReason errorMessage toolCallId toolName idempotencyKey customType",
        string,
      ),
      usage: ref("HistoryUsage"),
      isError: boolean,
      details: unknown,
      timestamp: number,
      provenance: partial(each("kind sourceSessionKey sourceTool", string)),
      openclawDelivery: unknown,
      openclawAbort: partial({ aborted: boolean, ...each("origin runId", string) }),
      openclawStreamFallback: partial(each("replacementText source itemId", string)),
      __openclaw: partial({
        ...each("id kind runId idempotencyKey steerTargetRunId importedFrom", string),
        media: array(partial(each("fileName contentType", string))),
        ...each("seq recordTimestampMs", number),
        ...each("truncated turnBoundary", boolean),
      }),
    },
  ),
  // Events and history carry a session's state with nulls where `SessionRow` leaves a field out.
  SessionInfo: partial({
    ...each(
      `key sessionId agentId label displayName status permissionMode activeLeafEntryId lastRunId lastRunError
       parentSessionKey spawnedBy model modelProvider modelOverrideSource color archiveReason category autoLabel sessionRoot
       spawnedCwd`,
      maybeString,
    ),
    ...each(
      "createdAt updatedAt startedAt endedAt spawnDepth snapshotAt archivedAt markedUnreadAt",
      maybeNumber,
    ),
    agentRuntime: nullable(partial({ id: string })),
    ...each("hasActiveRun abortedLastRun archived", boolean),
    activeRunIds: nullable(array(string)),
    placement: nullable(partial(each("state environmentId", maybeString))),
    worktree: nullable(partial(each("id branch repoRoot", string))),
  }),
  InFlightRun: object(
    { runId: string },
    { text: string, startedAt: number, events: array(ref("AgentEvent")) },
  ),
  ChatHistoryReply: union(ref("ChatHistoryResult"), ref("ChatHistoryCursorResult")),
  ChatHistoryResult: object(
    { messages: array(ref("HistoryRow")) },
    {
      ...each("sessionKey sessionId deltaCursor", string),
      ...each("offset totalMessages", number),
      nextOffset: maybeNumber,
      hasMore: boolean,
      sessionInfo: ref("SessionInfo"),
      pendingInputs: ref("ChatHistoryDeltaResult.pendingInputs"),
      inputReceipts: ref("ChatHistoryDeltaResult.inputReceipts"),
      inFlightRun: nullable(ref("InFlightRun")),
    },
  ),
  SessionMessageEvent: object(
    { sessionKey: string, message: ref("HistoryRow") },
    { ...each("agentId sessionId runId messageId", string), messageSeq: number, session: ref("SessionInfo") },
  ),
};

const ending: Fields = {
  ...each("stopReason livenessState timeoutPhase error", string),
  ...each("startedAt endedAt", time),
  ...each("providerStarted yielded", boolean),
  terminalReply: partial(each("disposition text", string)),
  terminalReceipt: partial({ ...each("runId sessionId", string), successfulToolNames: array(string) }),
};

const runs: Fields = {
  AgentEventData: partial({
    ...ending,
    ...each("phase status kind title itemId message reason approvalId completionSource", string),
    ...each("text delta progressText", string),
    ...each("name toolCallId parentToolCallId meta output cwd", string),
    ...each("replace replaceable aborted isError executionSettled commandBearing", boolean),
    ...each("args result partialResult", unknown),
    mediaUrls: array(string),
    ...each("provider model", maybeString),
    ...each(
      "exitCode durationMs cachedInputTokens inputTokens outputTokens attempt maxAttempts delayMs",
      maybeNumber,
    ),
    errorObservation: partial(each("failoverReason providerRuntimeFailureKind", string)),
  }),
  AgentWaitResult: object({ runId: string, status: string }, ending),
  // A message that the Gateway takes as a stop command is answered like `chat.abort`, with no run.
  ChatSendResult: partial({
    ...each("runId status summary stopReason", string),
    endedAt: time,
    ...each("ok aborted", boolean),
    runIds: array(string),
  }),
  ChatAbortResult: object({ aborted: boolean }, { ok: boolean, runIds: array(string) }),
};

const sessions: Fields = {
  SessionsListResult: object(
    { sessions: array(ref("SessionRow")) },
    { ...each("count totalCount offset", number), nextOffset: maybeNumber, hasMore: boolean },
  ),
  SessionsDescribeResult: object({ session: nullable(ref("SessionRow")) }),
  SessionsPatchResult: object({ key: string }, { ok: boolean, entry: ref("SessionInfo") }),
  SessionsAbortResult: object({ status: string }, { ok: boolean, abortedRunId: maybeString }),
  SessionsCompactResult: object(
    { compacted: boolean },
    {
      ok: boolean,
      ...each("key reason", string),
      kept: number,
      result: partial({ summary: string, ...each("tokensBefore tokensAfter", number) }),
    },
  ),
  Subscription: object({ subscribed: boolean }),
  SessionsMessagesSubscription: object(
    { subscribed: boolean, key: string },
    { approvalReplay: ref("SessionApprovalReplay") },
  ),
  SessionsChangedEvent: partial({
    ...each("sessionKey sessionId agentId reason phase runId", string),
    ...each("label displayName status", maybeString),
    ...each("compacted archived hasActiveRun", boolean),
    ts: number,
    session: nullable(ref("SessionInfo")),
  }),
  ControlUiSessionPullRequestsSubscribeParams: object({ sessionKeys: array(nonEmptyString) }),
  SessionPullRequest: object({ number, url: string }, each("title state branch owner repo", string)),
  SessionPullRequestsChanged: object({
    sessions: record(
      object({ pullRequests: array(ref("SessionPullRequest")) }, { status: string, rateLimited: boolean }),
    ),
  }),
};

const approvals: Fields = {
  ApprovalRequestDetails: partial({
    ...each("agentId sessionKey sessionId runId toolCallId", maybeString),
    ...each("command cwd host nodeId resolvedPath warningText", maybeString),
    ...each("pluginId title description detail severity toolName", maybeString),
    ...each("allowedDecisions unavailableDecisions envKeys", nullable(array(string))),
    commandAnalysis: nullable(partial(each("riskKinds warningLines", array(string)))),
  }),
  ApprovalRequested: object(
    { id: string, request: ref("ApprovalRequestDetails"), ...each("createdAtMs expiresAtMs", number) },
    { approvalKind: literal("exec", "plugin") },
  ),
  ApprovalRequestList: array(ref("ApprovalRequested")),
  ApprovalResolved: object(
    { id: string },
    { ...each("decision resolvedBy", maybeString), ts: number, request: ref("ApprovalRequestDetails") },
  ),
};

export const handWritten: Fields = {
  ...transcript,
  ...runs,
  ...sessions,
  ...approvals,
  NoParams: object({}),
  ConfigGetResult: partial({
    ...each("path hash configRevisionHash appliedConfigHash", maybeString),
    config: partial({
      plugins: partial({
        enabled: boolean,
        ...each("allow deny", array(string)),
        load: partial({ paths: array(string) }),
        slots: partial({ memory: string }),
        entries: record(
          partial({ enabled: boolean, config: partial({ dreaming: partial({ enabled: boolean }) }) }),
        ),
      }),
      tools: partial({ sessions: partial({ visibility: string }), codeMode }),
      agents: partial({
        defaults: partial({ models: modelSettings }),
        entries: record(
          partial({
            models: modelSettings,
            tools: partial({ codeMode, agentToAgent: partial({ send: array(string) }) }),
          }),
        ),
      }),
      messages: partial({ queue: partial({ mode: string, byChannel: record(string) }) }),
      skills: partial({ workshop: partial({ autonomous: partial({ mode: string }) }) }),
      session: partial({
        maintenance: partial({ pruneAfter: union(string, number) }),
        reset: partial({ mode: string }),
        ...each("resetByType resetByChannel", record(partial({ mode: string }))),
      }),
      models: partial({
        providers: record(
          partial({
            models: array(
              partial({
                id: string,
                cost: partial(each("input output", number)),
                compat: partial({ codeMode: string }),
              }),
            ),
          }),
        ),
      }),
    }),
  }),
  LastHeartbeat: nullable(object({ ts: number })),
  WakeResult: partial({ ok: boolean }),
  ConnectChallenge: object({ nonce: string }, { ts: number }),
  TaskEvent: object({ action: string }, { task: ref("TaskSummary"), taskId: string }),
  ModelsAuthStatusResult: object(
    {
      providers: array(
        object(
          { provider: string, status: string },
          {
            displayName: string,
            profiles: array(partial(each("profileId type status", string))),
            apiKey: partial({ source: string }),
            expiry: partial({ at: number }),
          },
        ),
      ),
    },
    { ts: number },
  ),
};
