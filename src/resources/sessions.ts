import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { agentOf, parentOfLeaves } from "../domain/ids.js";
import { decodeInput, Name } from "../domain/input.js";
import type { SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { noSession, orNoAgent } from "../gateway/notFound.js";
import type { Params, Result } from "../protocol/methods.js";
import { isParked } from "./archive.js";
import { readState } from "./history.js";
import { canonicalKey } from "./sessionKey.js";

type SessionRow = Result<"sessions.list">["sessions"][number];

const lastStatuses: Readonly<Record<string, SessionSummary["lastStatus"]>> = {
  done: "completed",
  failed: "failed",
  killed: "cancelled",
  timeout: "timed_out",
};

const sessionSummary = (row: SessionRow): SessionSummary =>
  present({
    key: row.key,
    sessionId: row.sessionId,
    agentId: row.agentId ?? agentOf(row.key),
    label: row.label,
    model: row.model && row.modelProvider ? `${row.modelProvider}/${row.model}` : row.model,
    permissionMode: row.permissionMode,
    active: row.hasActiveRun ?? (row.status === "running" || row.status === "queued"),
    archived: row.archived === true && !isParked(row.key, row),
    lastStatus: lastStatuses[row.status ?? ""],
    createdAt: row.createdAt,
    updatedAt: row.updatedAt ?? undefined,
  });

const decodeKey = decodeInput(Name, "key");

/** Looks a session up by a caller's key. A short key is `agentId`'s, or else the default agent's. */
export const findSession = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
  agentId?: string,
): Effect.Effect<SessionSummary, GatewayError | NotFound> =>
  Effect.gen(function* () {
    yield* connection.requireScope(scope);
    const key = yield* canonicalKey(connection, yield* decodeKey(sessionKey), agentId);
    const { session } = yield* connection
      .call("sessions.describe", { key }, { scope })
      .pipe(orNoAgent(agentOf(key) ?? key));
    return session === null ? yield* noSession(key) : sessionSummary(session);
  });

/** As `findSession`, with an exact `active`: the row's own `status` lags behind a run's start, and outlives a crash. */
export const describeSession = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope = "session.read",
  agentId?: string,
): Effect.Effect<SessionSummary, GatewayError | NotFound> =>
  Effect.gen(function* () {
    const session = yield* findSession(connection, sessionKey, scope, agentId);
    const { info } = yield* readState(connection, session.key, scope);
    return { ...session, active: info.hasActiveRun ?? session.active };
  });

const pageSize = 200;
const mostPasses = 3;

/**
 * Reads every page. The newest sessions come first, so one that changes meanwhile moves to a page already read, and the
 * list is read again.
 */
const listAsStored = (
  connection: ConnectionService,
  filter: Params<"sessions.list">,
  scope?: AppScope,
): Effect.Effect<ReadonlyArray<SessionRow>, GatewayError> =>
  Effect.gen(function* () {
    const found = new Map<string, SessionRow>();
    for (let pass = 0, total = 1; pass < mostPasses && found.size < total; pass++) {
      for (let offset = 0, more = true; more; ) {
        const page = yield* connection.call(
          "sessions.list",
          { ...filter, limit: pageSize, offset },
          { scope },
        );
        for (const row of page.sessions) found.set(row.key, row);
        total = page.totalCount ?? 0;
        const next = page.nextOffset ?? offset;
        more = page.hasMore === true && next > offset;
        offset = next;
      }
    }
    return [...found.values()];
  });

/** As the app sees them: a parked leaf is not archived. */
export const listSessionRows = (
  connection: ConnectionService,
  filter: Params<"sessions.list">,
  scope?: AppScope,
): Effect.Effect<ReadonlyArray<SessionRow>, GatewayError> =>
  Effect.gen(function* () {
    const rows = (yield* listAsStored(connection, filter, scope)).filter(
      ({ key }) => key !== parentOfLeaves(key),
    );
    if (filter.archived === "all") return rows;
    if (filter.archived) return rows.filter((row) => !isParked(row.key, row));
    const archived = yield* listAsStored(
      connection,
      { search: ":subagent:", ...filter, archived: true },
      scope,
    );
    const listed = new Set(rows.map(({ key }) => key));
    const parked = archived.filter((row) => isParked(row.key, row) && !listed.has(row.key));
    return parked.length === 0
      ? rows
      : [...rows, ...parked].sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
  });

export const listSessions = (
  connection: ConnectionService,
  filter: Params<"sessions.list">,
): Effect.Effect<ReadonlyArray<SessionSummary>, GatewayError> =>
  Effect.map(listSessionRows(connection, filter), (rows) => rows.map((row) => sessionSummary(row)));
