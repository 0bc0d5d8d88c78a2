import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { GatewayError } from "../../domain/errors.js";
import type { TaskSummary } from "../../domain/Task.js";
import { present } from "../../domain/values.js";
import { type TaskRow, taskSummary, tasksOf } from "../../resources/tasks.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { LeftGoing } from "../story/leftGoing.js";

export interface OwnTask {
  readonly work: LeftGoing;
  /** Absent on a Gateway without tasks, and once it has forgotten this one. */
  readonly row: TaskRow | undefined;
}

const withoutRow = ({ children }: ActiveRun, work: LeftGoing): TaskSummary | undefined => {
  if (work.kind === "exec") return undefined;
  const status = children.results.get(work.runId)?.status ?? "running";
  return {
    id: work.runId,
    kind: work.kind,
    runId: work.runId,
    childSessionKey: work.ref.sessionKey,
    status: status === "accepted" ? "running" : status,
  };
};

/** Reads the tasks that the run's tools started, and tells how they stand. */
export const readOwnTasks = (run: ActiveRun): Effect.Effect<ReadonlyArray<OwnTask>, GatewayError> =>
  run.story.work.size === 0
    ? Effect.succeed([])
    : Effect.suspend(() => {
        const known = [...run.story.work.values()];
        return Effect.map(tasksOf(run.site.connection, run.subject.sessionKey, run.scope), (rows) =>
          known.map((work) => {
            const row = rows.find(({ runId }) => runId === work.runId);
            const told = row ? taskSummary(row) : withoutRow(run, work);
            if (told) {
              const task = present({
                ...told,
                title: told.title && run.clean(told.title),
                error: told.error && run.clean(told.error),
              });
              const isNew = !run.story.tasks.has(task.id) && task.status !== "queued";
              if (isNew)
                run.story.tell(
                  "task.updated",
                  present({ ...task, status: "running", endedAt: undefined, error: undefined }),
                );
              run.story.tell("task.updated", task);
            }
            return { work, row };
          }),
        );
      });

/** Follows each sub-agent from its start, so that limits see what it spends while its parent goes on. */
export const followTasks = (run: ActiveRun, onChange: () => void): Effect.Effect<void, never, Scope.Scope> =>
  Effect.map(Effect.zip(Effect.runtime<never>(), Effect.scope), ([runtime, scope]) => {
    const followed = new Set<string>();
    const tell = Effect.ignore(Effect.suspend(() => readOwnTasks(run)));
    const follow = (work: LeftGoing): Effect.Effect<unknown, unknown> =>
      work.kind === "exec"
        ? tell
        : Effect.all(
            [
              tell,
              run.children
                .follow(work.ref, (spending) => run.meter.setChild(work.runId, spending))
                .pipe(
                  // It is not found until its first row is stored.
                  Effect.retry(
                    Schedule.union(Schedule.exponential("100 millis"), Schedule.spaced("2 seconds")),
                  ),
                  Effect.andThen(tell),
                  Effect.andThen(onChange),
                ),
            ],
            { concurrency: 2 },
          );
    const look = (): void => {
      for (const work of run.story.work.values())
        if (followed.size < followed.add(work.runId).size)
          Runtime.runFork(runtime)(follow(work), { scope, immediate: false });
    };
    run.story.listen(({ type }) => type === "tool.call.completed" && look());
    look();
  });
