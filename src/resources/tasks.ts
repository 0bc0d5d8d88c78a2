import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { asWritten } from "../companion/shellText.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, NotFound, OutcomeUnknown } from "../domain/errors.js";
import { isLeafKey } from "../domain/ids.js";
import { TaskStatus, type TaskSummary } from "../domain/Task.js";
import { knownOr, present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { Result } from "../protocol/methods.js";
import { childTask, commandsOf, findWork, stopWork } from "./processes.js";

/** A task in the Gateway's words. */
export type TaskRow = Result<"tasks.get">["task"];

export const taskSummary = (row: TaskRow): TaskSummary =>
  present({
    id: row.id,
    status: knownOr(TaskStatus.literals, row.status),
    kind: row.kind,
    title: row.title && asWritten(row.title),
    agentId: row.agentId,
    sessionKey: row.sessionKey,
    childSessionKey: row.childSessionKey,
    runId: row.runId,
    createdAt: row.createdAt,
    endedAt: row.endedAt,
    error: row.error,
  });

export const hasEnded = ({ status, endedAt }: TaskSummary): boolean =>
  status === "unknown" ? endedAt !== undefined : status !== "queued" && status !== "running";

export const noTask = (id: string): NotFound =>
  notFound("task", id, "A run's id is not a task's: tasks.list() gives those that it has.");

/** Gateways after 2026.9.6 have none. There, sessions' processes and sub-agents stand in for them. */
export const hasTasks = ({ hello }: ConnectionService): boolean =>
  hello().features.methods.includes("tasks.list");

export const readTask = (
  connection: ConnectionService,
  taskId: string,
  scope: AppScope = "task.read",
): Effect.Effect<TaskRow, GatewayError | NotFound> =>
  hasTasks(connection)
    ? connection.call("tasks.get", { taskId }, { scope }).pipe(
        Effect.map((reply) => reply.task),
        refusedAs(phrases.unknownTask, () => noTask(taskId)),
      )
    : Effect.filterOrFail(findWork(connection, taskId, scope), Predicate.isNotUndefined, () =>
        noTask(taskId),
      );

/** The sub-agents and long commands of a session. */
export const tasksOf = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<ReadonlyArray<TaskRow>, GatewayError> =>
  hasTasks(connection)
    ? Effect.map(connection.call("tasks.list", { sessionKey, limit: 500 }, { scope }), ({ tasks }) => tasks)
    : Effect.zipWith(
        commandsOf(connection, sessionKey, scope),
        connection.call("sessions.list", { spawnedBy: sessionKey, limit: 500 }, { scope }),
        (commands, { sessions }) => [...commands, ...sessions.map(childTask)],
        { concurrent: true },
      );

/**
 * Whether the Gateway may be holding back the turn in which the agent hears that one of these commands has ended. It
 * runs that turn as a heartbeat, and once it has had any heartbeat, puts it off until the next: up to half an hour. It
 * never wakes a leaf, and newer Gateways queue such a turn like any other.
 */
export const mayHoldWake = (
  connection: ConnectionService,
  sessionKey: string,
  tasks: ReadonlyArray<TaskRow>,
  scope: AppScope,
): Effect.Effect<boolean, GatewayError> =>
  hasTasks(connection) &&
  !isLeafKey(sessionKey) &&
  tasks.some(({ kind, endedAt }) => kind === "exec" && endedAt !== undefined)
    ? Effect.map(connection.call("last-heartbeat", {}, { scope }), Predicate.isNotNullable)
    : Effect.succeed(false);

/**
 * Makes the Gateway run that turn now. It wants a text, and this one tells of a command without output. The Gateway
 * leaves such news out of the prompt, and if there is no other, tells the agent to keep silent.
 */
export const wakeNow = (
  connection: ConnectionService,
  sessionKey: string,
): Effect.Effect<unknown, GatewayError | OutcomeUnknown> =>
  connection.callOnce(
    "wake",
    { mode: "now", sessionKey, text: "Exec completed (command, code 0)" },
    { scope: "agent.run" },
  );

export const cancelTask = (
  connection: ConnectionService,
  task: TaskRow,
  scope: AppScope,
): Effect.Effect<unknown, GatewayError> =>
  hasTasks(connection)
    ? connection.call("tasks.cancel", { taskId: task.id }, { scope })
    : stopWork(connection, task, scope);

/** It is going, or has yet to report to its session. */
export const isOpenTask = ({ status, deliveryStatus }: TaskRow): boolean =>
  status === "queued" ||
  status === "running" ||
  deliveryStatus === "pending" ||
  deliveryStatus === "session_queued";

export const hasOpenTask = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<boolean, GatewayError> =>
  Effect.map(tasksOf(connection, sessionKey, scope), (tasks) => tasks.some(isOpenTask));
