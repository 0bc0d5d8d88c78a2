import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import type { StartError } from "../domain/errors.js";
import { NotFound } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import { deliversFiles } from "../events/rows.js";
import type { ActiveRun } from "./ActiveRun.js";
import { listArtifacts } from "./artifacts.js";
import { type Beginning, begin, catchUpWith } from "./begin.js";
import { readState } from "./history.js";
import { enforceLimits, enforceTimeout } from "./limits.js";
import type { Place } from "./Placement.js";
import type { Plan } from "./params.js";
import { respondToRequests } from "./respond.js";
import { resultOf } from "./result.js";
import { joinIfSent } from "./send.js";
import { followTurns, type Outcome } from "./turns.js";
import { cancelled, failed } from "./verdict.js";
import type { Watch } from "./Watch.js";

/** A run that has not started by then is probably waiting for one of the Gateway's slots. */
const usualStartMs = 3_000;

/** The Gateway sends no event for a run that waits for a slot. */
const tellIfWaitingForSlot = ({ site, subject, story }: ActiveRun): Effect.Effect<void> =>
  Effect.gen(function* () {
    yield* Effect.sleep(usualStartMs);
    if (story.started || story.queued) return;
    const { info } = yield* readState(site.connection, subject.sessionKey, "agent.run");
    if (info.status === "queued") story.tell("run.queued", { waitingFor: "runtime" });
  }).pipe(Effect.ignore);

/** Adds the files and media that the run delivered, of which the Gateway sends no event. */
const withArtifacts = (run: ActiveRun, { rows }: Outcome, result: RunResult): Effect.Effect<RunResult> => {
  const { connection } = run.site;

  if (!deliversFiles(rows) || !connection.hasScope("artifacts.read")) return Effect.succeed(result);
  return Effect.match(listArtifacts(connection, run.ref), {
    onFailure: ({ message }) => ({
      ...result,
      warnings: [...(result.warnings ?? []), `The run's artifacts could not be listed. ${message}`],
    }),
    onSuccess: (artifacts) => {
      for (const artifact of artifacts) run.story.tell("artifact.created", artifact);
      return artifacts.length > 0 ? { ...result, artifacts } : result;
    },
  });
};

const follow = (
  watch: Watch,
  beginning: Beginning,
  plan: Plan | undefined,
): Effect.Effect<RunResult, StartError, Scope.Scope> =>
  Effect.gen(function* () {
    const { run } = watch;
    run.observers.add({ stop: () => watch.ending.unsafeOpen() });
    const onGoing = (): void => run.story.tell("run.created", {}, { recovered: run.joined });
    const outcome = yield* followTurns(watch, beginning, onGoing);
    run.sentTurn = undefined;
    run.halted.unsafeOpen();
    return yield* withArtifacts(run, outcome, resultOf(run, outcome, plan));
  });

/** A run that was stopped before this client sent it may have been sent by another, under the same key. */
const joinIfOvertaken = (
  run: ActiveRun,
  plan: Plan,
  progress: Beginning,
): Effect.Effect<void, StartError, Scope.Scope> =>
  Effect.gen(function* () {
    if (run.sentTurn !== undefined || plan.idempotencyKey === undefined || !run.story.created) return;
    yield* joinIfSent(run, plan.input);
    if (!run.joined) return;
    if (progress.watch) progress.watch.join();
    else progress.watch = yield* catchUpWith(run);
  });

/** Follows a run that began earlier, perhaps in another process, to its result. */
export const driveFound = (run: ActiveRun): Effect.Effect<RunResult, StartError> =>
  Effect.scoped(
    Effect.andThen(
      respondToRequests(run),
      Effect.flatMap(catchUpWith(run), (watch) => follow(watch, {}, undefined)),
    ),
  ).pipe(
    Effect.catchTag(
      "OutcomeUnknown",
      (error): Effect.Effect<never, StartError> =>
        error.method === "chat.history"
          ? new NotFound({ resource: "run", id: run.ref.runId, message: error.message })
          : error,
    ),
  );

/**
 * Takes a new run from its plan to its result. It fails if the run could not start and nobody has been told
 * that it exists, or if the run can no longer be followed.
 */
export const driveNew = (run: ActiveRun, plan: Plan, place: Place): Effect.Effect<RunResult, StartError> =>
  Effect.gen(function* () {
    yield* respondToRequests(run);
    if (plan.limits) enforceLimits(run, plan.limits);
    const progress: Beginning = {};
    const begun = yield* Effect.either(
      Effect.andThen(begin(run, plan, place, progress), joinIfOvertaken(run, plan, progress)),
    );

    if (run.sentTurn === undefined || progress.watch === undefined) {
      const error = Either.isLeft(begun) ? begun.left : undefined;
      const ending = error ? failed("not_started", error.message, error.retryable) : cancelled;
      const { created } = run.story;
      if (created) run.story.closeAll();
      run.halted.unsafeOpen();
      const result = resultOf(run, { ending, rows: [] }, plan);
      return error && (!created || error._tag === "ConnectionFailed") ? yield* error : result;
    }
    yield* begun;
    if (run.joined) return yield* follow(progress.watch, progress, plan);
    run.story.tell("run.created", {});
    yield* enforceTimeout(run, plan.timeoutMs);
    yield* Effect.forkScoped(tellIfWaitingForSlot(run));
    const result = yield* follow(progress.watch, progress, plan);
    return yield* progress.placement?.finish?.(result) ?? Effect.succeed(result);
  }).pipe(Effect.scoped);
