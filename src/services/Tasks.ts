import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { OpenClawCore } from "../Core.js";
import type { OpenClawEvent } from "../domain/Event.js";
import type { CursorExpired, GatewayError, NotFound, Unsupported } from "../domain/errors.js";
import { choice, decodeInput, Name } from "../domain/input.js";
import type { TaskStatus, TaskSummary } from "../domain/Task.js";
import { present } from "../domain/values.js";
import { type CursorOptions, decodeCursorOptions } from "../events/Feeds.js";
import { phrases } from "../gateway/phrases.js";
import { orUnsupported } from "../gateway/unsupported.js";
import type { Params } from "../protocol/methods.js";
import { childTask, commandsOf } from "../resources/processes.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { listSessionRows } from "../resources/sessions.js";
import {
  cancelTask,
  hasTasks,
  isOpenTask,
  noTask,
  readTask,
  type TaskRow,
  taskSummary,
  tasksOf,
} from "../resources/tasks.js";

export type TaskError = GatewayError | NotFound | Unsupported;
export type ListedStatus = Exclude<TaskStatus, "unknown">;

/** Which tasks to list. */
export interface TaskFilter {
  readonly status?: ListedStatus | ReadonlyArray<ListedStatus> | undefined;
  readonly sessionKey?: string | undefined;
  readonly agentId?: string | undefined;
}

/** Why a task is cancelled. The Gateway keeps the reason with it. */
export interface CancelTaskOptions {
  readonly reason?: string | undefined;
}

/** What came of cancelling a task. */
export interface TaskCancellation {
  /** False for one that had ended, or that the Gateway could not stop. */
  readonly cancelled: boolean;
  /** Why it was not cancelled. */
  readonly reason?: string | undefined;
  readonly task: Task;
}

/** Background work, as it stood when it was read. */
export interface Task extends TaskSummary {
  /** What it was asked and what it gave. Only `tasks.get` has them. */
  readonly prompt?: string | undefined;
  readonly result?: string | undefined;
  /** Needs `task.write`. */
  cancel(options?: CancelTaskOptions): Effect.Effect<TaskCancellation, TaskError>;
  events(options?: CursorOptions): Stream.Stream<OpenClawEvent, TaskError | CursorExpired>;
}

/** Background work. Reading needs `task.read`. A Gateway without tasks shows its sessions' commands and sub-agents. */
export interface TasksService {
  list(filter?: TaskFilter): Effect.Effect<ReadonlyArray<Task>, GatewayError | Unsupported>;
  get(taskId: string): Effect.Effect<Task, TaskError>;
  /** Needs `task.write`. */
  cancel(taskId: string, options?: CancelTaskOptions): Effect.Effect<TaskCancellation, TaskError>;
  /** Its `task.updated` events until it ends: after a cursor, or the retained ones, or else its current state. */
  events(taskId: string, options?: CursorOptions): Stream.Stream<OpenClawEvent, TaskError | CursorExpired>;
}

const Status = choice("queued", "running", "completed", "failed", "cancelled", "timed_out");
const decodeId = decodeInput(Name, "taskId");
const decodeCancel = decodeInput(Schema.Struct({ reason: Schema.optional(Schema.String) }), "options");
const decodeFilter = decodeInput(
  Schema.Struct({
    status: Schema.optional(Schema.Union(Status, Schema.Array(Status))),
    sessionKey: Schema.optional(Name),
    agentId: Schema.optional(Name),
  }),
  "filter",
);

/** The Gateway's largest page. */
const pageSize = 500;
const mostRestarts = 10;

const make = Effect.gen(function* () {
  const { connection, feeds } = yield* OpenClawCore;

  const handle = (row: TaskRow): Task => ({
    ...taskSummary(row),
    ...present({ prompt: row.prompt, result: row.result }),
    cancel: (options) => cancel(row.id, options),
    events: (options) => events(row.id, options),
  });

  const read = (taskId: string) =>
    Effect.flatMap(decodeId(taskId), (id) => orUnsupported(readTask(connection, id)));

  /** Any change to any task makes the Gateway refuse its own cursor, and paging starts again. */
  const readPages = (filter: Params<"tasks.list">) =>
    Effect.gen(function* () {
      const rows = new Map<string, TaskRow>();
      let cursor: string | undefined;
      do {
        const page = yield* connection.call("tasks.list", present({ ...filter, limit: pageSize, cursor }));
        for (const row of page.tasks) rows.set(row.id, row);
        cursor = page.nextCursor;
      } while (cursor !== undefined);
      return [...rows.values()];
    }).pipe(
      Effect.retry({
        times: mostRestarts,
        while: (error) => error._tag === "RequestRefused" && phrases.expiredCursor.test(error.message),
      }),
    );

  /** A Gateway without tasks has no list of all commands, so each session is asked. */
  const readSessions = Effect.fnUntraced(function* (
    sessionKey: string | undefined,
    agentId: string | undefined,
  ) {
    if (sessionKey !== undefined) return yield* tasksOf(connection, sessionKey, "task.read");
    const sessions = yield* listSessionRows(connection, present({ agentId }), "task.read");
    const commands = yield* Effect.forEach(sessions, ({ key }) => commandsOf(connection, key, "task.read"), {
      concurrency: 8,
    });
    const rows = [...commands.flat(), ...sessions.filter(({ spawnedBy }) => spawnedBy).map(childTask)];
    return rows.sort((a, b) => Number(b.createdAt) - Number(a.createdAt));
  });

  /** Such a Gateway only takes note of a stop, so its outcome is read back. */
  const stop = Effect.fnUntraced(function* (id: string): Effect.fn.Return<TaskCancellation, TaskError> {
    yield* connection.requireScope("task.write");
    const current = readTask(connection, id, "task.write");
    const before = yield* current;
    if (!isOpenTask(before))
      return { cancelled: false, reason: "The task has already ended.", task: handle(before) };
    yield* cancelTask(connection, before, "task.write");
    const schedule = Schedule.zipRight(Schedule.spaced("250 millis"), Schedule.identity<TaskRow>());
    const after = yield* Effect.repeat(current, { schedule, while: isOpenTask, times: 20 });
    const reason = isOpenTask(after)
      ? "The Gateway has been asked to stop it, and has not done so yet."
      : undefined;
    return present({ cancelled: after.status === "cancelled", reason, task: handle(after) });
  });

  const cancel: TasksService["cancel"] = (taskId, options = {}) =>
    Effect.gen(function* () {
      const id = yield* decodeId(taskId);
      const params = present({ taskId: id, ...(yield* decodeCancel(options)) });
      if (!hasTasks(connection)) return yield* stop(id);
      const { found, cancelled, reason, task } = yield* connection.call("tasks.cancel", params);
      if (!found) return yield* noTask(id);
      return present({
        cancelled,
        reason,
        task: handle(task ?? (yield* readTask(connection, id, "task.write"))),
      });
    }).pipe(orUnsupported);

  const events: TasksService["events"] = (taskId, options = {}) =>
    Stream.unwrap(
      Effect.zipWith(decodeCursorOptions(options), read(taskId), ({ after }, row) =>
        feeds.taskEvents(row, after),
      ),
    );

  return Tasks.of({
    list: (filter = {}) =>
      Effect.gen(function* () {
        const { status, sessionKey: key, agentId } = yield* decodeFilter(filter);
        yield* connection.requireScope("task.read");
        if (status?.length === 0) return [];
        const sessionKey = key === undefined ? undefined : yield* canonicalKey(connection, key, agentId);
        const agent = agentId?.toLowerCase();
        if (hasTasks(connection))
          return (yield* readPages({ status, sessionKey, agentId: agent })).map(handle);
        const wanted: ReadonlyArray<string> = [status ?? []].flat();
        const rows = yield* readSessions(sessionKey, agent);
        return rows.filter((row) => wanted.length === 0 || wanted.includes(row.status)).map(handle);
      }).pipe(orUnsupported),
    get: (taskId) => Effect.map(read(taskId), handle),
    cancel,
    events,
  });
});

/**
 * The `tasks` namespace.
 *
 * @example
 * import { Tasks } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Tasks, (tasks) => tasks.list());
 */
export class Tasks extends Context.Tag("@openclaw/sdk/Tasks")<Tasks, TasksService>() {
  static readonly layer: Layer.Layer<Tasks, never, OpenClawCore> = Layer.effect(Tasks, make);
}
