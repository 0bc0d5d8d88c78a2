import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import { NotFound, type StartError } from "../domain/errors.js";
import { readState } from "../resources/history.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { EnvironmentDriver } from "./EnvironmentDriver.js";
import { conclude, concludeUnsent, keepNotes, readIfEnded } from "./ending.js";
import { enforceBudget, enforceLimits, enforceTimeout } from "./limits/enforce.js";
import { followRun } from "./live/loop.js";
import { Watch } from "./live/Watch.js";
import type { RunNotes } from "./record/notes.js";
import { cancelled, failed } from "./record/verdict.js";
import { followBound } from "./requests/bind.js";
import { respondToRequests } from "./requests/respond.js";
import type { Conclusion } from "./result.js";
import { begin } from "./start/begin.js";
import type { Plan } from "./start/params.js";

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

/** Tells other clients that only the starter can say how this run ends, and how long it waits for commands. */
const rulesOf = ({ limits, ledger, output, waitForCommands }: Plan): RunNotes["rules"] =>
  limits || ledger || output || waitForCommands !== undefined ? { v: 1, waitForCommands } : undefined;

/** Reads a run that somebody else started if it has ended, and otherwise follows it to its end. */
const readOrFollow = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan | undefined,
  wasLost: boolean = false,
): Effect.fn.Return<Conclusion, StartError, Scope.Scope> {
  const { run } = watch;
  run.join();
  const ended = run.story.created ? undefined : yield* readIfEnded(run, plan);
  // An ended run is no news on the client-wide stream, unless this client saw it begin and then lost sight of it.
  if (ended && !wasLost) run.story.log.retold = true;
  if (ended) return yield* conclude(run, plan, ended);
  watch.join();
  yield* watch.listen;
  yield* followBound(run);
  return yield* conclude(run, plan, yield* followRun(watch, plan, undefined));
});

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

  const watch = new Watch(run);
  const begun = yield* Effect.either(begin(watch, plan, driver));
  if (Either.isLeft(begun)) {
    const error = begun.left;
    if (run.turns.everSent || !run.story.created || error._tag === "ConnectionFailed") return yield* error;
    return concludeUnsent(run, plan, failed("not_started", error.message, error.retryable));
  }
  const start = begun.right;
  if (start === "stopped") return concludeUnsent(run, plan, cancelled);
  run.withGateway.unsafeOpen();
  if (start === "joined") {
    // It may be listening already, and must hold its frames while the run is read.
    watch.join();
    const joined = yield* readOrFollow(watch, plan);
    return { ...joined, result: yield* driver.revisit(run, joined.result) };
  }

  run.story.tell("run.created", {});
  yield* enforceTimeout(run, plan.timeoutMs);
  yield* Effect.forkScoped(tellIfWaitingForSlot(run));
  const rules = rulesOf(plan);
  // A session that was made for this run has no notes yet.
  const fresh = plan.sessionKey === undefined ? { info: {}, sessionId: run.subject.sessionId } : undefined;
  const noting = rules && (yield* Effect.forkScoped(keepNotes(run, { rules }, fresh)));
  const end = yield* followRun(watch, plan, { at: start.at, rules });
  if (noting) yield* noting;
  const conclusion = yield* conclude(run, plan, end);
  const { finish } = start.environment;
  return finish ? { ...conclusion, result: yield* finish(conclusion.result) } : conclusion;
}, Effect.scoped);

/** Follows a run that began earlier, perhaps in another process, to its result. */
export const driveFound = (run: ActiveRun, wasLost: boolean = false): Effect.Effect<Conclusion, StartError> =>
  respondToRequests(run).pipe(
    Effect.andThen(readOrFollow(new Watch(run), undefined, wasLost)),
    Effect.scoped,
    Effect.mapError((error) =>
      error._tag === "OutcomeUnknown" && error.method === "chat.history"
        ? new NotFound({ resource: "run", id: run.ref.runId, message: error.message })
        : error,
    ),
  );
