import { ShardGroup } from "@effect/cluster/ClusterSchema";
import { EntityAddress } from "@effect/cluster/EntityAddress";
import { EntityId } from "@effect/cluster/EntityId";
import { EntityType } from "@effect/cluster/EntityType";
import { MessageStorage } from "@effect/cluster/MessageStorage";
import { Sharding } from "@effect/cluster/Sharding";
import * as Activity from "@effect/workflow/Activity";
import * as Workflow from "@effect/workflow/Workflow";
import { type WorkflowEngine, WorkflowInstance } from "@effect/workflow/WorkflowEngine";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import { type RunError, StartError } from "../domain/errors.js";
import { agentOf, runIdFor, sessionKeyOf } from "../domain/ids.js";
import { type CompletedRun, RunResult } from "../domain/RunResult.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import { orRunError } from "../runs/result.js";
import type { RunParams } from "../services/RunParams.js";
import { Runs } from "../services/Runs.js";

/** The engine stores an interruption as a message, and reads it only when the workflow next suspends. */
const isInterrupted = Effect.gen(function* () {
  const { workflow, executionId } = yield* WorkflowInstance;
  const entityId = EntityId.make(executionId);
  const shardId = (yield* Sharding).getShardId(
    entityId,
    Context.get(workflow.annotations, ShardGroup)(entityId),
  );
  const address = new EntityAddress({
    entityType: EntityType.make(`Workflow/${workflow.name}`),
    entityId,
    shardId,
  });
  const storage = yield* MessageStorage;
  const message = storage.requestIdForPrimaryKey({
    address,
    tag: "deferred",
    id: "Workflow/InterruptSignal",
  });
  return yield* Effect.match(message, { onSuccess: Option.isSome, onFailure: () => false });
});

/**
 * A run has a key here, so starting it again is safe. A worker that lost its Gateway must retry, and not record that as
 * the run's outcome.
 */
const isPassing = (error: StartError): boolean =>
  error._tag === "OutcomeUnknown" || (error._tag === "ConnectionFailed" && error.reason !== "refused");

const attempt = <A, T extends AnyAppTool>(name: string, params: Omit<RunParams<A, T>, "idempotencyKey">) =>
  Effect.gen(function* () {
    const runs = yield* Runs;
    const idempotencyKey = yield* Activity.idempotencyKey(name, { includeAttempt: true });
    if (!(yield* isInterrupted)) {
      // If this worker dies while the run is queued, the next one starts it again under the same key.
      const run = yield* runs.start({ ifFailed: "retry", ifBusy: "queue", ...params, idempotencyKey });
      const interruption = Effect.repeat(isInterrupted, {
        schedule: Schedule.spaced("1 second"),
        until: (yes) => yes,
      });
      const result = yield* Effect.raceFirst(run.wait(), Effect.as(interruption, undefined));
      if (result) return result;
    }

    const { agentId, sessionKey } = params;
    const key =
      agentId && sessionKey && !agentOf(sessionKey.trim().toLowerCase())
        ? sessionKeyOf(agentId, sessionKey)
        : sessionKey;
    // Only the last attempt can be going, and stopping one that has ended does nothing.
    for (let [attempt, exists] = [0, true]; exists; attempt++) {
      const runId = runIdFor(idempotencyKey, attempt);
      const stopped = Effect.as(runs.cancel(key ? { runId, sessionKey: key } : runId), true);
      exists = yield* Effect.catchTag(stopped, "NotFound", () => Effect.succeed(false));
    }
    return yield* Workflow.suspend(yield* WorkflowInstance);
  }).pipe(Effect.retry({ schedule: Schedule.spaced("2 seconds"), while: isPassing }));

/**
 * A run as a workflow's activity, named once in that workflow. It starts the run, or attaches to the one that a
 * worker started before it went away. Only interrupting the workflow stops the run. Needs `agent.run`.
 */
export const runActivity = <A = undefined, T extends AnyAppTool = never>(
  name: string,
  params: Omit<RunParams<A, T>, "idempotencyKey">,
): Effect.Effect<
  CompletedRun<A>,
  StartError | RunError,
  Runs | ApprovalHandler | ServicesOf<T> | WorkflowEngine | WorkflowInstance | Sharding | MessageStorage
> =>
  Effect.flatMap(
    Activity.make({ name, success: RunResult, error: StartError, execute: attempt(name, params) }),
    (result) => orRunError(result, params.output),
  );
