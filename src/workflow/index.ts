import * as Activity from "@effect/workflow/Activity";
import * as DurableDeferred from "@effect/workflow/DurableDeferred";
import * as Workflow from "@effect/workflow/Workflow";
import { WorkflowEngine, WorkflowInstance } from "@effect/workflow/WorkflowEngine";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { type RunError, StartError } from "../domain/errors.js";
import { type CompletedRun, RunResult } from "../domain/RunResult.js";
import type { RunParams } from "../environments/params.js";
import type { ApprovalHandler } from "../runs/handlers.js";
import { runIdFor } from "../runs/params.js";
import { orRunError } from "../runs/result.js";
import { Runs } from "../services/Runs.js";

/** The cluster's engine records an interruption here, and acts on it only when the workflow next suspends. */
const interruptSignal = DurableDeferred.make("Workflow/InterruptSignal");

const isInterrupted = Effect.flatMap(WorkflowEngine, (engine) =>
  Effect.map(engine.deferredResult(interruptSignal), (exit) => exit !== undefined),
);

/** With a key, asking again is safe, and a worker that lost its Gateway must not record that as the run's outcome. */
const isPassing = (error: StartError): boolean =>
  error._tag === "OutcomeUnknown" || (error._tag === "ConnectionFailed" && error.reason !== "refused");

const attempt = <A>(name: string, params: Omit<RunParams<A>, "idempotencyKey">) =>
  Effect.gen(function* () {
    const runs = yield* Runs;
    const idempotencyKey = yield* Activity.idempotencyKey(name, { includeAttempt: true });
    if (!(yield* isInterrupted)) {
      const run = yield* runs.start({ ...params, idempotencyKey });
      const interruption = Effect.repeat(isInterrupted, {
        schedule: Schedule.spaced("1 second"),
        until: (yes) => yes,
      });
      const result = yield* Effect.raceFirst(run.wait(), Effect.as(interruption, undefined));
      if (result) return result;
    }
    const runId = runIdFor(idempotencyKey);
    const { agentId, sessionKey } = params;
    const key =
      agentId && sessionKey && !/^\s*agent:/i.test(sessionKey)
        ? `agent:${agentId}:${sessionKey}`
        : sessionKey;
    yield* Effect.catchTag(
      runs.cancel(key ? { runId, sessionKey: key } : runId),
      "NotFound",
      () => Effect.void,
    );
    return yield* Workflow.suspend(yield* WorkflowInstance);
  }).pipe(Effect.retry({ schedule: Schedule.spaced("2 seconds"), while: isPassing }));

/**
 * A run as a workflow's activity, named once in that workflow. It starts the run, or attaches to the one that a
 * worker started before it went away. Only interrupting the workflow stops the run. Needs `agent.run`.
 */
export const runActivity = <A = undefined>(
  name: string,
  params: Omit<RunParams<A>, "idempotencyKey">,
): Effect.Effect<
  CompletedRun<A>,
  StartError | RunError,
  Runs | ApprovalHandler | WorkflowEngine | WorkflowInstance
> =>
  Effect.flatMap(
    Activity.make({ name, success: RunResult, error: StartError, execute: attempt(name, params) }),
    (result) => orRunError(result, params.output),
  );
