import * as Effect from "effect/Effect";
import { cancel, yieldRun } from "./endings.js";
import { startRun } from "./runner.js";
import type { Step } from "./state/options.js";
import type { Run } from "./state/Run.js";
import type { Input, Task } from "./state/records.js";
import { textOf } from "./state/rows.js";
import { Session } from "./state/Session.js";
import { callHiddenTool, callTool, toolResult } from "./state/ToolCall.js";
import type { World } from "./state/World.js";
import { openTask } from "./tasks.js";

const inputOf = (
  world: World,
  session: Session,
  id: string,
  prompt: string,
  hidden?: Input["hidden"],
): Input => ({
  id,
  session,
  prompt,
  message: prompt,
  sender: undefined,
  attachments: [],
  entryId: world.newId(),
  acceptedAt: world.now(),
  state: "taken",
  ...(hidden && { hidden }),
});

/** The Gateway starts a turn by itself, once the session is free. Without `steps`, the script is asked. */
export function prompt(
  world: World,
  session: Session,
  turn: {
    readonly id: string;
    readonly text: string;
    readonly kind: NonNullable<Input["hidden"]>;
    readonly steps: Iterable<Step> | undefined;
    readonly isWanted?: () => boolean;
  },
  afterwards?: () => void,
): void {
  if (turn.isWanted?.() === false) return;
  if (session.active)
    session.active.onEnd.add(() => queueMicrotask(() => prompt(world, session, turn, afterwards)));
  else if (session.archivedAt !== undefined || world.down) afterwards?.();
  else
    startRun(world, turn.id, inputOf(world, session, turn.id, turn.text, turn.kind), turn.steps).onEnd.add(
      () => afterwards?.(),
    );
}

const awaitedBy = (world: World, { key }: Session): Array<Task> =>
  [...world.tasks.values()].filter(
    ({ summary }) => summary.sessionKey === key && summary.deliveryStatus === "pending",
  );

const setDelivery = (task: Task, deliveryStatus: string): void => {
  task.summary = { ...task.summary, deliveryStatus };
};

/** Stops a session's sub-agents, or only those that one run spawned, so that they cause no further turn. */
export function abortChildren(world: World, session: Session, runId?: string): void {
  for (const task of awaitedBy(world, session)) {
    if (runId !== undefined && task.spawnedIn !== runId) continue;
    setDelivery(task, "not_applicable");
    task.cancel?.("Aborted.");
  }
}

export const spawn = (
  run: Run,
  task: string,
  steps?: Iterable<Step>,
  afterwards?: (answer: string) => Iterable<Step>,
): Effect.Effect<void> =>
  callHiddenTool(run, "sessions_spawn", { task }, (call) => {
    const { world, session: parent } = run;
    const child = new Session(world, `agent:${parent.agentId}:subagent:${world.newId()}`);
    Object.assign(child, { spawnedBy: parent.key, cwd: parent.cwd, permissionMode: parent.permissionMode });
    const runId = world.newId();
    const fields = {
      kind: "subagent",
      runtime: "subagent",
      title: task,
      runId,
      childSessionKey: child.key,
      deliveryStatus: "pending",
    };
    const finish = openTask(world, parent, fields, () => {
      abortChildren(world, child);
      if (child.active) cancel(child.active);
      else report();
    });
    const own = [...world.tasks.values()].at(-1) as Task;
    own.spawnedIn = run.id;
    let reported = false;
    function report(): void {
      if (reported || child.active || awaitedBy(world, child).length > 0) return;
      reported = true;
      child.settledAs ??= "historical";
      finish(child.lastRun?.status === "done" ? "completed" : "failed");
      const answer = textOf(child.rows.findLast(({ role }) => role === "assistant") ?? { content: "" });
      const turn = {
        id: `announce:v1:${child.key}:${runId}`,
        text: `${task}\n${answer}`,
        kind: "announcement",
        steps: afterwards?.(answer),
        isWanted: () => own.summary.deliveryStatus === "pending",
      } as const;
      prompt(world, parent, turn, () => {
        setDelivery(own, "delivered");
        queueMicrotask(() => parent.onSettled?.());
      });
    }
    child.onSettled = report;
    startRun(world, runId, inputOf(world, child, runId, task), steps).onEnd.add(() => queueMicrotask(report));
    const result = toolResult({ status: "accepted", childSessionKey: child.key, runId });
    // A call through another tool is stored as one row, with its start and its result.
    const ids = { parentToolCallId: run.openCalls[0]?.id };
    const content = [
      { type: "toolCall", id: call.id, name: call.name, arguments: { task }, ...ids },
      { type: "toolResult", toolCallId: call.id, content: result.content, ...ids },
    ];
    parent.append({ role: "custom", customType: "openclaw.nested-tool.v1", content }, run.id);
    return Effect.succeed(result);
  });

export const yieldToChildren = (run: Run): Effect.Effect<void> =>
  Effect.andThen(
    callTool(run, "sessions_yield", {}, () => Effect.succeed(toolResult({ status: "yielded" }))),
    () => yieldRun(run),
  );
