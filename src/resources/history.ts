import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { ChatHistoryResult, HistoryRow, SessionInfo } from "../protocol/generated/types.js";
import { normalizeRows } from "./normalizeRows.js";
import { isCompaction } from "./rows.js";

/** The most that the Gateway lets `chat.history` and `chat.message.get` give of one text. */
const pageChars = 500_000;
const messageChars = 2_000_000;
const pageRows = 200;
/** The row that a reader looks for is mostly among the last few. */
const firstPageRows = 40;

/** A session as it stands. */
export interface History {
  /** Absent when there is no such session. */
  readonly sessionId: string | undefined;
  readonly info: SessionInfo;
  /** Oldest first. */
  readonly rows: ReadonlyArray<HistoryRow>;
  readonly pending: ChatHistoryResult["pendingInputs"];
  readonly inFlightRunId: string | undefined;
  /** Its last row is what a run had said when it was stopped. */
  readonly endsInStoppedAnswer?: boolean | undefined;
}

const toHistory = (page: ChatHistoryResult, rows: ReadonlyArray<HistoryRow>): History => ({
  sessionId: page.sessionId,
  info: page.sessionInfo ?? {},
  rows,
  pending: page.pendingInputs,
  inFlightRunId: page.inFlightRun?.runId,
  endsInStoppedAnswer: page.messages.at(-1)?.openclawAbort !== undefined,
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
        {
          sessionKey,
          limit: until && offset === undefined ? firstPageRows : pageRows,
          maxChars: pageChars,
          offset,
        },
        { scope },
      );

    const newest = yield* readPage();
    let rows: ReadonlyArray<HistoryRow> = [];
    for (let page = newest; ; page = yield* readPage(page.nextOffset ?? undefined)) {
      // Offsets count from the end, so rows that are added meanwhile make pages overlap.
      const before = rows[0]?.__openclaw?.seq ?? Number.POSITIVE_INFINITY;
      const unseen = page.messages.filter((row) => (row.__openclaw?.seq ?? 0) < before);
      const first = until ? Math.max(0, unseen.findLastIndex(until)) : 0;
      // A compaction that a message causes is stored before that message.
      const wanted = unseen.slice(isCompaction(unseen[first - 1]) ? first - 1 : first);
      const fetched = yield* Effect.forEach(wanted, whole);
      rows = [...fetched, ...rows];
      if ((until && fetched.some(until)) || enough?.(rows) || !page.hasMore || !page.nextOffset)
        return toHistory(newest, normalizeRows(rows));
    }
  });

export const isBusy = ({ info, pending }: History): boolean =>
  info.hasActiveRun === true || (pending?.items.some(({ state }) => state === "queued") ?? false);
