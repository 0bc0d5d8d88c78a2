// A Gateway without tasks lists each session's long commands and sub-agents. This shows them as tasks.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AppScope } from "../domain/AppScope.js";
import { type GatewayError, InvalidReply } from "../domain/errors.js";
import { agentOf } from "../domain/ids.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { SessionRow } from "../protocol/generated/types.js";
import type { Result } from "../protocol/methods.js";

type TaskRow = Result<"tasks.get">["task"];

const Process = Schema.Struct({
  processId: Schema.String,
  instanceId: Schema.String,
  name: Schema.String,
  status: Schema.String,
  startedAt: Schema.Number,
  endedAt: Schema.optionalWith(Schema.Number, { nullable: true }),
  exitCode: Schema.optionalWith(Schema.Number, { nullable: true }),
});
const decodeList = Schema.decodeUnknown(
  Schema.Struct({ sessionId: Schema.String, processes: Schema.Array(Process) }),
);

export const hasProcesses = ({ hello }: ConnectionService): boolean =>
  hello().features.methods.includes("sessions.processes.list");

/** These methods are newer than the generated schema. Both are safe to repeat. */
const call = (
  connection: ConnectionService,
  name: "list" | "stop",
  params: object,
  scope: AppScope,
): Effect.Effect<unknown, GatewayError> =>
  connection.request({
    method: `sessions.processes.${name}`,
    spec: { scope: name === "list" ? "operator.read" : "operator.write" },
    params,
    repeatable: true,
    options: { scope },
  }) as Effect.Effect<unknown, GatewayError>;

const readProcesses = (connection: ConnectionService, key: string, scope: AppScope) =>
  call(connection, "list", { key }, scope).pipe(
    Effect.flatMap(decodeList),
    Effect.catchTags({
      ParseError: ({ message }) =>
        new InvalidReply({ method: "sessions.processes.list", path: "processes", message }),
      // The Gateway refuses a session that it does not have.
      RequestRefused: (refusal) =>
        refusal.code === "INVALID_REQUEST" ? Effect.succeed({ sessionId: "", processes: [] }) : refusal,
    }),
  );

/** An id holds all that is needed to find its task again, in any process. */
const commandId = (sessionKey: string, processId: string): string => `command:${processId}:${sessionKey}`;
const childId = (childSessionKey: string): string => `subagent:${childSessionKey}`;

export const commandsOf = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<ReadonlyArray<TaskRow>, GatewayError> =>
  hasProcesses(connection)
    ? Effect.map(readProcesses(connection, sessionKey, scope), ({ processes }) =>
        processes.map(({ processId, name, status, startedAt, endedAt, exitCode }) =>
          present({
            id: commandId(sessionKey, processId),
            kind: "exec",
            status:
              status === "killed" ? "cancelled" : status === "completed" && exitCode ? "failed" : status,
            title: name,
            agentId: agentOf(sessionKey),
            sessionKey,
            runId: `exec:${processId}`,
            createdAt: startedAt,
            updatedAt: endedAt ?? startedAt,
            endedAt,
            error: exitCode ? `Command failed (exit code ${exitCode})` : undefined,
          }),
        ),
      )
    : Effect.succeed([]);

const endedStatuses: Readonly<Record<string, string>> = {
  done: "completed",
  killed: "cancelled",
  timeout: "timed_out",
};

/** A sub-agent that waits for its own reads as `done`, so its state is read before its status. */
export const childTask = (row: SessionRow): TaskRow => {
  const isGoing = row.hasActiveRun || row.subagentRunState === "active" || row.subagentRunState === "paused";
  // Worded as a Gateway with tasks words it, which is how a run knows that a crash ended its sub-agent.
  const crash = row.subagentRunState === "interrupted" && "The Gateway's process exited before restart.";
  return present({
    id: childId(row.key),
    kind: "subagent",
    status: isGoing ? "running" : crash ? "cancelled" : (endedStatuses[row.status ?? ""] ?? "failed"),
    title: row.label,
    agentId: row.agentId,
    sessionKey: row.spawnedBy,
    childSessionKey: row.key,
    createdAt: row.createdAt,
    endedAt: isGoing ? undefined : (row.endedAt ?? row.updatedAt ?? undefined),
    error: isGoing ? undefined : crash || row.lastRunError,
  });
};

/** The task that one of this file's ids names, while the Gateway still has it. */
export const findWork = (
  connection: ConnectionService,
  id: string,
  scope: AppScope,
): Effect.Effect<TaskRow | undefined, GatewayError> => {
  const [, commandKey, childKey] = /^(?:command:[\w-]+:(agent:.+)|subagent:(agent:.+))$/.exec(id) ?? [];
  if (commandKey)
    return Effect.map(commandsOf(connection, commandKey, scope), (rows) => rows.find((row) => row.id === id));
  if (!childKey) return Effect.succeed(undefined);
  return Effect.map(connection.call("sessions.describe", { key: childKey }, { scope }), ({ session }) =>
    session?.spawnedBy ? childTask(session) : undefined,
  );
};

export const stopWork = Effect.fnUntraced(function* (
  connection: ConnectionService,
  { id, sessionKey = "", childSessionKey }: TaskRow,
  scope: AppScope,
): Effect.fn.Return<void, GatewayError> {
  if (childSessionKey)
    return void (yield* connection.call(
      "sessions.abort",
      { key: childSessionKey, clearQueued: true },
      { scope },
    ));
  const { sessionId, processes } = yield* readProcesses(connection, sessionKey, scope);
  const { processId, instanceId } =
    processes.find((one) => commandId(sessionKey, one.processId) === id) ?? {};
  if (processId)
    yield* call(connection, "stop", { key: sessionKey, sessionId, processId, instanceId }, scope);
});
