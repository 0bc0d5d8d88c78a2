import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { TaskStatus, type TaskSummary } from "../domain/Task.js";
import { knownOr, present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { Result } from "../protocol/methods.js";

/** A task in the Gateway's words. */
export type TaskRow = Result<"tasks.get">["task"];

export const taskSummary = (row: TaskRow): TaskSummary =>
  present({
    id: row.id,
    status: knownOr(TaskStatus.literals, row.status),
    kind: row.kind,
    title: row.title,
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

export const readTask = (
  connection: ConnectionService,
  taskId: string,
  scope: AppScope = "task.read",
): Effect.Effect<TaskRow, GatewayError | NotFound> =>
  connection.call("tasks.get", { taskId }, { scope }).pipe(
    Effect.map((reply) => reply.task),
    refusedAs(phrases.unknownTask, () => noTask(taskId)),
  );

/** A session's tasks, newest first. A Gateway without tasks has none. */
export const tasksOf = (
  connection: ConnectionService,
  sessionKey: string,
  scope: AppScope,
): Effect.Effect<Result<"tasks.list">["tasks"], GatewayError> =>
  connection.call("tasks.list", { sessionKey, limit: 500 }, { scope }).pipe(
    Effect.map(({ tasks }) => tasks),
    Effect.catchIf(
      (error) => error._tag === "RequestRefused" && error.code === "UNSUPPORTED",
      () => Effect.succeed([]),
    ),
  );

/** It is going, or has yet to report to its session. */
export const isOpenTask = ({ status, deliveryStatus }: Result<"tasks.list">["tasks"][number]): boolean =>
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
