import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import { NotFound, type StartError } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import { listArtifacts } from "../resources/artifacts.js";
import { readState } from "../resources/history.js";
import { deliversFiles } from "../resources/rows.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { EnvironmentDriver } from "./EnvironmentDriver.js";
import { enforceBudget, enforceLimits, enforceTimeout } from "./limits/enforce.js";
import { sendHeldSteers } from "./live/steer.js";
import type { Watch } from "./live/Watch.js";
import { cancelled, type Ending, failed } from "./record/verdict.js";
import { followBound } from "./requests/bind.js";
import { respondToRequests } from "./requests/respond.js";
import { type Conclusion, resultOf } from "./result.js";
import { begin, catchUpWith, type Sent } from "./start/begin.js";
import type { Plan } from "./start/params.js";
import { followTurns, type Outcome } from "./turn/followTurns.js";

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

/** From the first message to the result. */
const follow = Effect.fnUntraced(function* (
  watch: Watch,
  plan?: Plan,
  sent?: Sent,
): Effect.fn.Return<Conclusion, StartError, Scope.Scope> {
  const { run } = watch;
  if (run.joined) yield* followBound(run);
  yield* sendHeldSteers(run);
  const outcome = yield* followTurns(watch, plan, sent);
  run.halt();
  const result = yield* withArtifacts(run, outcome, resultOf(run, outcome, plan));
  return {
    result,
    recovered: outcome.recovered,
    traceless: outcome.prompt === undefined && !run.story.started,
  };
});

/** The end of a run that sent nothing. */
const unsent = (run: ActiveRun, plan: Plan, ending: Ending): Conclusion => {
  if (run.story.created) run.story.closeAll();
  run.halt();
  return { result: resultOf(run, { ending, rows: [] }, plan), traceless: true };
};

/**
 * A run's life: start, turns, result, release. It fails if the run could not start and nobody has been told that it
 * exists, or if the run can no longer be followed.
 */
export const driveNew = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  driver: EnvironmentDriver,
): Effect.fn.Return<Conclusion, StartError, Scope.Scope> {
  yield* respondToRequests(run);
  if (plan.sessionKey !== undefined) run.story.introduce(run.redactContent(plan.input));
  if (plan.limits) enforceLimits(run, plan.limits);
  if (plan.ledger) yield* enforceBudget(run, plan.ledger);

  const begun = yield* Effect.either(begin(run, plan, driver));
  if (Either.isLeft(begun)) {
    const error = begun.left;
    if (run.turns.everSent || !run.story.created || error._tag === "ConnectionFailed") return yield* error;
    return unsent(run, plan, failed("not_started", error.message, error.retryable));
  }
  const start = begun.right;
  if (start._tag === "stopped") return unsent(run, plan, cancelled);
  if (start._tag === "joined") {
    const joined = yield* follow(start.watch, plan);
    return { ...joined, result: yield* driver.revisit(run, joined.result) };
  }

  run.story.tell("run.created", {});
  yield* enforceTimeout(run, plan.timeoutMs);
  yield* Effect.forkScoped(tellIfWaitingForSlot(run));
  const conclusion = yield* follow(start.watch, plan, start);
  const { finish } = start.environment;
  return finish ? { ...conclusion, result: yield* finish(conclusion.result) } : conclusion;
}, Effect.scoped);

/** Follows a run that began earlier, perhaps in another process, to its result. */
export const driveFound = (run: ActiveRun): Effect.Effect<Conclusion, StartError> =>
  respondToRequests(run).pipe(
    Effect.andThen(catchUpWith(run)),
    Effect.flatMap((watch) => follow(watch)),
    Effect.scoped,
    Effect.mapError((error) =>
      error._tag === "OutcomeUnknown" && error.method === "chat.history"
        ? new NotFound({ resource: "run", id: run.ref.runId, message: error.message })
        : error,
    ),
  );
