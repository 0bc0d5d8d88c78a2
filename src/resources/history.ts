import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { ChatHistoryResult, HistoryRow, SessionInfo } from "../protocol/generated/types.js";
import { isMarker, joinBlocks, runStartedBy, storedAt } from "./rows.js";

/** The most that the Gateway lets `chat.history` and `chat.message.get` give of one text. */
const pageChars = 500_000;
const messageChars = 2_000_000;
const pageRows = 200;

/** A session as it stands. */
export interface History {
  /** Absent when there is no such session. */
  readonly sessionId: string | undefined;
  readonly info: SessionInfo;
  /** Oldest first. */
  readonly rows: ReadonlyArray<HistoryRow>;
  readonly pending: ChatHistoryResult["pendingInputs"];
  readonly inFlightRunId: string | undefined;
}

const toHistory = (page: ChatHistoryResult, rows: ReadonlyArray<HistoryRow>): History => ({
  sessionId: page.sessionId,
  info: page.sessionInfo ?? {},
  rows,
  pending: page.pendingInputs,
  inFlightRunId: page.inFlightRun?.runId,
});

/** A session's state, without its transcript. */
export const readState = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<History, GatewayError> =>
  Effect.map(connection.call("chat.history", { sessionKey, limit: 1 }, { scope }), (page) =>
    toHistory(page, []),
  );

/** Pages back through a session to its start, or to the row that `until` names, and fetches cut rows whole. */
export const readHistory = (
  connection: ConnectionService,
  sessionKey: string,
  {
    scope,
    until,
    enough,
  }: {
    readonly scope: AppScope;
    readonly until?: (row: HistoryRow) => boolean;
    readonly enough?: (rows: ReadonlyArray<HistoryRow>) => boolean;
  },
): Effect.Effect<History, GatewayError> =>
  Effect.gen(function* () {
    const whole = (row: HistoryRow): Effect.Effect<HistoryRow, GatewayError> => {
      const messageId = row.__openclaw?.id;
      if (!row.__openclaw?.truncated || messageId === undefined) return Effect.succeed(row);
      const params = { sessionKey, messageId, maxChars: messageChars };
      return Effect.map(
        connection.call("chat.message.get", params, { scope }),
        ({ message }) => message ?? row,
      );
    };
    const readPage = (offset?: number): Effect.Effect<ChatHistoryResult, GatewayError> =>
      connection.call(
        "chat.history",
        { sessionKey, limit: pageRows, maxChars: pageChars, offset },
        { scope },
      );

    const newest = yield* readPage();
    let rows: ReadonlyArray<HistoryRow> = [];
    for (let page = newest; ; page = yield* readPage(page.nextOffset ?? undefined)) {
      // Offsets count from the end, so rows that are added meanwhile make pages overlap.
      const before = rows[0]?.__openclaw?.seq ?? Number.POSITIVE_INFINITY;
      const unseen = page.messages.filter((row) => (row.__openclaw?.seq ?? 0) < before);
      const wanted = unseen.slice(until ? Math.max(0, unseen.findLastIndex(until)) : 0);
      const fetched = yield* Effect.forEach(wanted, whole);
      rows = [...fetched, ...rows];
      if ((until && fetched.some(until)) || enough?.(rows) || !page.hasMore || !page.nextOffset)
        return toHistory(newest, joinBlocks(rows));
    }
  });

/** What a session's history holds of one message that was sent, and of the work that it started. */
export interface StoredTurn {
  readonly history: History;
  readonly prompt: HistoryRow | undefined;
  /** The agent's and its tools' rows. */
  readonly rows: ReadonlyArray<HistoryRow>;
  /** What the Gateway said in the agent's place, or of a failure before any reply. */
  readonly notice: HistoryRow | undefined;
  /** The row that began the session's next turn. */
  readonly next: HistoryRow | undefined;
  /** The message, if it has not run: `queued`, `cancelled`, or `interrupted` by a crash. */
  readonly pending: NonNullable<History["pending"]>["items"][number] | undefined;
}

/** The Gateway hides the prompt with which it wakes an agent, and shows another session's message as the agent's. */
export const beginsTurn = (row: HistoryRow): boolean =>
  row.role === "user"
    ? !row.__openclaw?.steerTargetRunId
    : row.__openclaw?.turnBoundary === true || row.provenance !== undefined;

/** The Gateway's own notices, such as "Exec failed", are stored as the assistant's but belong to no run. */
const isNotice = (row: HistoryRow, turnId: string): boolean =>
  (row.__openclaw?.runId === undefined && row.idempotencyKey === turnId) ||
  row.customType === "run-failed-before-reply";

export const readTurn = (
  connection: ConnectionService,
  sessionKey: string,
  turnId: string,
  scope: AppScope,
): Effect.Effect<StoredTurn, GatewayError> => {
  const isPrompt = (row: HistoryRow): boolean => runStartedBy(row) === turnId;
  return Effect.map(readHistory(connection, sessionKey, { scope, until: isPrompt }), (history) => {
    const at = history.rows.findLastIndex(isPrompt);
    const later = at < 0 ? [] : history.rows.slice(at + 1);
    const end = later.findIndex(
      (row) => beginsTurn(row) && (row.role === "user" || row.__openclaw?.runId !== turnId),
    );
    const within = later.slice(0, end < 0 ? undefined : end).filter(({ role }) => role !== "user");
    const ids = within.flatMap((row) => row.__openclaw?.runId ?? []);
    // A turn that lost a race for its session has an id of the Gateway's choosing.
    const wireId = ids.includes(turnId) ? turnId : ids[0];
    const own = within.filter((row) => (row.__openclaw?.runId ?? wireId) === wireId);
    return {
      history,
      prompt: history.rows[at],
      rows: own.filter((row) => !isNotice(row, turnId) && !isMarker(row)),
      notice: own.find((row) => isNotice(row, turnId)),
      next: later[end],
      pending: history.pending?.items.find(({ runId }) => runId === turnId),
    };
  });
};

/** Whether the Gateway has taken the turn's message. */
export const wasAccepted = ({ prompt, pending, history }: StoredTurn, turnId: string): boolean =>
  prompt !== undefined || pending !== undefined || history.inFlightRunId === turnId;

/** Whether a turn whose prompt a reset or a compaction has taken out of view has left a trace in its session. */
export const leftTrace = (
  { prompt, pending, history: { info, rows } }: StoredTurn,
  turnId: string,
): boolean =>
  prompt === undefined &&
  pending === undefined &&
  ((info.lastRunId?.startsWith(turnId) === true && info.status === "done") ||
    rows.some((row) => row.__openclaw?.runId?.startsWith(turnId) && !isMarker(row)));

/** After a crash, the Gateway carries a turn on under a new id, from a user row of its own making. */
export const isRecovery = (row: HistoryRow | undefined): boolean =>
  row?.provenance?.sourceTool === "main_session_restart_recovery";

/** When a run had the session, by the Gateway's clock. Its further turns and its successor count as its own. */
export const spanOf = (
  { history, prompt }: StoredTurn,
  runId: string,
): readonly [from: number, to: number] => {
  if (prompt === undefined) return [0, 0];
  const another = history.rows.find(
    (row) =>
      row.role === "user" && beginsTurn(row) && !isRecovery(row) && !runStartedBy(row)?.startsWith(runId),
  );
  return [storedAt(prompt), another ? storedAt(another) : Number.POSITIVE_INFINITY];
};

export const isBusy = ({ info, pending }: History): boolean =>
  info.hasActiveRun === true || (pending?.items.some(({ state }) => state === "queued") ?? false);
