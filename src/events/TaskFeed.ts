import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { CursorExpired, GatewayError, NotFound } from "../domain/errors.js";
import type { TaskSummary } from "../domain/Task.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { EventPayload } from "../protocol/events.js";
import { hasEnded, hasTasks, noTask, readTask, type TaskRow, taskSummary } from "../resources/tasks.js";
import type { Origin } from "./entries.js";
import type { MemoryJournal } from "./Journal.js";
import type { Log } from "./Log.js";

interface Followed {
  readonly log: Log;
  latest: TaskSummary;
  updatedAt: number;
  readers: number;
  deleted: boolean;
}

/** Journals each change of a task once. A task is remembered while its events last, or somebody reads them. */
export class TaskFeed {
  private readonly tasks = new Map<string, Followed>();
  /** The newest event of any task that was forgotten. A cursor from before it may have missed something. */
  private forgotten = 0;

  constructor(
    private readonly connection: ConnectionService,
    private readonly journal: MemoryJournal,
  ) {}

  hear(payload: EventPayload<"task">): void {
    if (payload.task !== undefined) this.record(payload.task, { raw: this.connection.raw?.(payload) });
    else if (payload.action === "deleted" && payload.taskId !== undefined) this.markDeleted(payload.taskId);
  }

  /** Asks what became of the unfinished tasks, whose events may have been lost. */
  catchUp(only?: string): Effect.Effect<void> {
    const unfinished = [...this.tasks].filter(
      ([id, task]) => task.log.ending === undefined && (only ?? id) === id,
    );
    return Effect.forEach(
      unfinished,
      ([id, task]) =>
        Effect.match(readTask(this.connection, id), {
          onSuccess: (row) => this.record(row, { recovered: true }),
          onFailure: (error) => {
            if (error._tag === "NotFound") this.markDeleted(id);
            // The next connection catches up again.
            else if (error._tag !== "ConnectionFailed") task.log.end(error);
          },
        }),
      { concurrency: 4, discard: true },
    );
  }

  /** Ends with the task. `row` is its current state, which is told unless the journal has it already. */
  events(
    row: TaskRow,
    after?: string,
  ): Stream.Stream<OpenClawEvent, GatewayError | NotFound | CursorExpired> {
    const follow = Effect.sync(() => {
      const task = this.record(row, { recovered: true }, after === undefined);
      task.readers++;
      return task;
    });
    const leave = (task: Followed) =>
      Effect.sync(() => {
        task.readers--;
        this.forgetIfUnused(task);
      });
    return Stream.unwrapScoped(
      Effect.gen(this, function* () {
        const task = yield* Effect.acquireRelease(follow, leave);
        // A Gateway without tasks sends no event when a command or a sub-agent ends.
        if (!hasTasks(this.connection))
          yield* Effect.forkScoped(
            Effect.forever(
              Effect.delay(
                Effect.suspend(() => this.catchUp(row.id)),
                "1 second",
              ),
            ),
          );
        const reader =
          after === undefined
            ? this.journal.readRetained(task.log)
            : yield* this.journal.read(task.log, after);
        const ending = Stream.suspend(() => (task.deleted ? Stream.fail(noTask(row.id)) : Stream.empty));
        return Stream.concat(reader.toStream(), ending);
      }),
    );
  }

  private record(row: TaskRow, origin: Origin, retellIfGone = false): Followed {
    const summary = taskSummary(row);
    const updatedAt = new Date(row.updatedAt ?? Number.NaN).getTime();
    const known = this.tasks.get(row.id);
    if (known !== undefined && !(retellIfGone && known.log.oldest === undefined)) {
      // A reply can be older than an event that arrived before it, and the Gateway sends a task's ending twice, with
      // different details.
      const repeated = hasEnded(summary)
        ? known.latest.status === summary.status
        : JSON.stringify(known.latest) === JSON.stringify(summary);
      const broken = known.log.ending?.error !== undefined;
      if (updatedAt < known.updatedAt || (repeated && !broken)) return known;
    }
    const task = known !== undefined && known.log.ending === undefined ? known : this.open(summary, known);
    task.latest = summary;
    task.updatedAt = updatedAt;
    const { id: taskId, sessionKey, agentId } = summary;
    this.journal.append(task.log, { taskId, sessionKey, agentId }, "task.updated", summary, origin);
    // The task is stored again because making room for that event may have emptied its log, which forgets the task.
    this.tasks.set(taskId, task);
    if (hasEnded(summary)) task.log.end();
    return task;
  }

  private open(latest: TaskSummary, earlier: Followed | undefined): Followed {
    const log = this.journal.openLog({ complete: earlier === undefined });
    log.floor = Math.max(log.floor, this.forgotten);
    const task: Followed = { log, latest, updatedAt: Number.NaN, readers: 0, deleted: false };
    log.onEmpty = () => this.forgetIfUnused(task);
    return task;
  }

  private forgetIfUnused(task: Followed): void {
    if (task.readers > 0 || task.log.oldest !== undefined || this.tasks.get(task.latest.id) !== task) return;
    this.tasks.delete(task.latest.id);
    this.forgotten = Math.max(this.forgotten, task.log.floor);
  }

  private markDeleted(id: string): void {
    const task = this.tasks.get(id);
    if (task === undefined || task.log.ending !== undefined) return;
    task.deleted = true;
    task.log.end();
  }
}
