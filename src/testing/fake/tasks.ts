import type { MethodHandlers } from "./MethodHandlers.js";
import { invalid } from "./state/RefusedCall.js";
import type { Task } from "./state/records.js";
import { canonicalKey, type Session } from "./state/Session.js";
import type { World } from "./state/World.js";

/** Records a running task, and gives the function that ends it. Only the first ending counts. */
export function openTask(
  world: World,
  session: Session,
  fields: object,
  stop: () => void,
  process?: Task["process"],
): (status: string, error?: string) => void {
  const id = world.newId();
  const now = world.now();
  const task: Task = {
    summary: {
      id,
      taskId: id,
      runtime: "cli",
      status: "running",
      execution: { state: "running" },
      agentId: session.agentId,
      sessionKey: session.key,
      ownerKey: session.key,
      createdAt: now,
      updatedAt: now,
      startedAt: now,
      deliveryStatus: "not_applicable",
      ...fields,
    },
    process,
    cancel: (error) => {
      finish("cancelled", error);
      stop();
    },
  };
  const publish = () =>
    world.publish(
      "task",
      (client) => !world.isNewer && client.may("read"),
      () => ({ action: "upserted", task: task.summary }),
    );
  function finish(status: string, error?: string): void {
    if (!task.cancel) return;
    const endedAt = world.now();
    task.cancel = undefined;
    task.summary = {
      ...task.summary,
      status,
      execution: { state: "finished" },
      updatedAt: endedAt,
      endedAt,
      error,
    };
    publish();
    // The Gateway repeats a terminal state, with details added.
    task.summary = { ...task.summary, terminalSummary: status };
    publish();
  }
  world.tasks.set(id, task);
  publish();
  return finish;
}

export const taskHandlers = (world: World): MethodHandlers => ({
  "tasks.list": ({ status, sessionKey, agentId, limit = 100, cursor }) => {
    // A new task makes earlier cursors invalid.
    const revision = world.tasks.size;
    const [offset = 0, seen = revision] = cursor?.split("/").map(Number) ?? [];
    if (seen !== revision || !(offset >= 0)) throw invalid("invalid or expired tasks.list cursor");
    const statuses: ReadonlyArray<string> | undefined = status && [status].flat();
    const key = sessionKey && canonicalKey(sessionKey, agentId);
    const matching = [...world.tasks.values()]
      .map(({ summary }) => summary)
      .filter((task) => statuses?.includes(task.status) ?? true)
      .filter(
        (task) => (key ?? task.sessionKey) === task.sessionKey && (agentId ?? task.agentId) === task.agentId,
      )
      .reverse();
    const end = offset + limit;
    return {
      tasks: matching.slice(offset, end),
      nextCursor: end < matching.length ? `${end}/${revision}` : undefined,
    };
  },

  "tasks.get": ({ taskId }) => {
    const task = world.tasks.get(taskId);
    if (!task) throw invalid(`task not found: ${taskId}`);
    return { task: { ...task.summary, prompt: task.summary.title } };
  },

  "tasks.cancel": ({ taskId, reason = "Cancelled by operator." }) => {
    const task = world.tasks.get(taskId);
    if (!task) return { found: false, cancelled: false, reason: "Task not found." };
    if (!task.cancel)
      return { found: true, cancelled: false, reason: "Task is already terminal.", task: task.summary };
    task.cancel(reason);
    return { found: true, cancelled: true, task: task.summary };
  },
});
