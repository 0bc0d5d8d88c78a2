import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { decide } from "./approvals.js";
import { cancel, halt, release } from "./endings.js";
import { startRun } from "./runner.js";
import type { Step } from "./state/options.js";
import type { Run } from "./state/Run.js";
import type { Input } from "./state/records.js";
import type { World } from "./state/World.js";
import { openTask } from "./tasks.js";

export interface RestartOptions {
  /**
   * Dies at once, as by SIGKILL. Each active run then resumes under a new id, with the steps after the one
   * that it was in, and hangs if there are none. By default, active runs finish first and calls are refused meanwhile.
   */
  readonly crash?: boolean | undefined;
  /** How long connections are refused. Default: not at all. */
  readonly downFor?: Duration.DurationInput | undefined;
  /** How long after the start a crashed run resumes. Default: at once. */
  readonly resumeAfter?: Duration.DurationInput | undefined;
}

const DRAIN_BUDGET = "5 minutes";
const RECOVERY_PROMPT =
  "[System] Your previous turn was interrupted by a gateway restart. Continue the task.";
const HANG: Step = { name: "hang", play: () => Effect.never };
const TASK_STATUS: Readonly<Record<string, string>> = {
  done: "completed",
  killed: "cancelled",
  timeout: "timed_out",
};

export function dropSockets(world: World): void {
  for (const client of world.connections) client.close(1006);
}

/** The successor belongs to no client, and has a task record. */
function resume(world: World, { session, stepsLeft }: Run): void {
  if (session.active || session.archivedAt !== undefined || world.sessions.get(session.key) !== session)
    return;
  const id = world.newId();
  const input: Input = {
    id,
    entryId: world.newId(),
    session,
    sender: undefined,
    acceptedAt: world.now(),
    message: RECOVERY_PROMPT,
    prompt: RECOVERY_PROMPT,
    attachments: [],
    provenance: {
      kind: "internal_system",
      sourceSessionKey: session.key,
      sourceTool: "main_session_restart_recovery",
    },
    state: "taken",
  };
  const run = startRun(world, id, input, stepsLeft?.length === 0 ? [HANG] : stepsLeft?.toReversed());
  const fields = {
    kind: "cli",
    title: RECOVERY_PROMPT,
    runId: id,
    sourceId: id,
    childSessionKey: session.key,
  };
  const finish = openTask(world, session, fields, () => cancel(run));
  run.onEnd.add((status) => finish(TASK_STATUS[status] ?? "failed"));
}

/** While the Gateway drains, a steer that its run has accepted is still delivered. */
function interruptQueues(world: World, isDraining = false): void {
  for (const { session } of world.runs.values()) {
    for (const input of session.pending)
      if (input.state === "queued" && !(isDraining && input.steers)) input.state = "interrupted";
  }
}

/** Stops the process and starts it again. */
function reboot(world: World, { downFor, resumeAfter }: RestartOptions): void {
  const when = (delay: Duration.DurationInput | undefined, action: () => void) =>
    delay === undefined ? action() : world.after(delay, action);
  world.onDrained = undefined;
  dropSockets(world);
  interruptQueues(world);
  const crashed = [...world.runs.values()].filter(halt);
  for (const approval of world.pendingApprovals)
    decide(world, approval, { status: "cancelled", reason: "gateway-restart" });
  for (const session of world.sessions.values()) if (session.spawnedBy) session.settledAs ??= "interrupted";
  for (const [id, task] of world.tasks) {
    task.cancel?.("Task execution process exited before restart.");
    // Unlike tasks, processes are not stored.
    if (world.isNewer && task.process) world.tasks.delete(id);
  }
  for (const run of crashed) {
    run.session.lastRun = { status: "running", startedAt: run.startedAt, abortedLastRun: true };
    release(run, "killed");
  }
  for (const forgotten of [world.inputs, world.outcomes, world.questions, world.downloads]) forgotten.clear();
  world.bootId = world.newId();
  void world.companion?.stop();
  world.companion?.setDraining(false);
  world.down = true;
  when(downFor, () => {
    world.down = false;
    for (const run of crashed) when(resumeAfter, () => resume(world, run));
  });
}

export function restart(world: World, options: RestartOptions = {}): void {
  if (options.crash) {
    reboot(world, options);
    return;
  }
  const { bootId } = world;
  function stop(): void {
    if (world.bootId !== bootId) return;
    world.publish(
      "shutdown",
      () => true,
      () => ({ reason: "gateway stopping" }),
    );
    for (const client of world.connections) client.close(1012, "service restart");
    reboot(world, options);
  }
  if (world.runs.size === 0) {
    stop();
    return;
  }
  interruptQueues(world, true);
  const cancelBudget = world.after(DRAIN_BUDGET, stop);
  world.onDrained = () => {
    cancelBudget();
    stop();
  };
  world.companion?.setDraining(true);
}
