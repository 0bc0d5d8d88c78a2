// How a run comes to its result, whether it was followed to its end or found ended.

import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { unsafeCodeMode } from "../confinement/codeMode.js";
import type { GatewayError, NotFound, OutcomeUnknown } from "../domain/errors.js";
import { stripMarks } from "../domain/marks.js";
import { countMasks } from "../domain/masks.js";
import type { RunResult, Usage } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { noRun } from "../gateway/notFound.js";
import { listArtifacts } from "../resources/artifacts.js";
import type { History } from "../resources/history.js";
import { hasProcesses } from "../resources/processes.js";
import { deliversFiles, textOf } from "../resources/rows.js";
import { hasTasks } from "../resources/tasks.js";
import type { ActiveRun } from "./ActiveRun.js";
import { rememberText } from "./exact/copies.js";
import { isUnpriced, passedLimit } from "./limits/enforce.js";
import type { LoopEnd } from "./live/loop.js";
import { readAnswer } from "./output/repair.js";
import { readKept, readSnapshot, writeNotes } from "./reading.js";
import { decide, onlooker, type Snapshot } from "./record/decide.js";
import type { RunNotes } from "./record/notes.js";
import { ownUsage, replay, rowsOf } from "./record/replay.js";
import { companionLost, type Ending, failed, restarted, timedOut } from "./record/verdict.js";
import { type Conclusion, resultSoFar } from "./result.js";
import { isWorthRetrying } from "./retry.js";
import { noPrices } from "./start/model.js";
import type { Plan } from "./start/params.js";
import { leftHistory } from "./start/send.js";

/** The end of a run that was over before this client looked. It subscribes to nothing and sends nothing. */
export const readIfEnded = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan | undefined,
): Effect.fn.Return<LoopEnd | undefined, GatewayError> {
  const { site, ref, scope } = run;
  /** The Gateway remembers a turn's true text and status for ten minutes, and wants the write scope for them. */
  const reportOf = (runId: string) =>
    scope === "agent.run"
      ? Effect.tap(
          site.connection.call("agent.wait", { runId, timeoutMs: 0 }, { scope }),
          (report) => void run.reports.set(runId, report),
        )
      : Effect.succeed(undefined);
  const [kept, wait] = yield* Effect.zip(readKept(site, ref.sessionKey, scope), reportOf(ref.runId), {
    concurrent: true,
  });
  run.narrator.nameTools(kept.tools);
  const snapshot = yield* readSnapshot(site.connection, ref, {
    scope,
    kept,
    heard: { id: ref.runId, wait },
    workKnown: 0,
  });
  const { notes, work, turns } = snapshot;
  // Its starter went away before it judged the answer, so a caller with the same key takes that over.
  if (plan?.output && notes.rules && !notes.ending) return undefined;
  if (notes.ending?.childDenials ?? !notes.ending) yield* run.children.readEnded(work);
  const decision = decide(snapshot, onlooker(snapshot, run.children.read));
  if (decision.action !== "finish") return undefined;
  const lastId = turns.at(-1)?.wireId;
  if (lastId !== undefined && lastId !== ref.runId) yield* reportOf(lastId);
  return { snapshot, ending: decision.ending, recovered: true };
});

/** To the Gateway, every stop that the SDK asks for is a cancel. `own` is the plan of a run that this client started. */
const withOwnCause = (
  run: ActiveRun,
  own: Plan | undefined,
  ending: Ending,
  usage: Usage | undefined,
): Ending => {
  const limit = own?.limits && passedLimit(run, own.limits, usage);
  if (limit) {
    const message = `The run passed its limit of ${own.limits[limit]} ${limit}. Raise \`limits.${limit}\`, or ask for less.`;
    return { status: "failed", error: { code: "limit_exceeded", message, limit, retryable: false } };
  }
  if (run.stop.cause === "unsafe")
    return failed("unsupported", `The run was stopped. Its model ${unsafeCodeMode}`);
  if (isUnpriced(own?.limits, usage)) return failed("unpriced", noPrices);
  const cause =
    ending.status === "cancelled" || ending.error?.code === "cut_short" ? run.stop.cause : undefined;
  const spent = cause === "budget" && own?.ledger?.exhausted;
  if (spent) return { status: "failed", error: { code: "limit_exceeded", ...spent, retryable: false } };
  // A draining Gateway refuses the stop, so the turn goes on without its tools and may seem to complete.
  if (run.stop.cause === "restarting") return restarted;
  if (cause === "unbound") return companionLost;
  if (cause === "busy")
    return failed(
      "not_started",
      'Another run took the session at the same moment, and `ifBusy` is "fail".',
      true,
    );
  if (cause === "closed" && !run.turns.everSent)
    return failed(
      "not_started",
      "The client closed while the run waited for its session, so it was never sent.",
    );
  if (cause !== "timeout" && ending.status !== "timed_out") return ending;
  // A bare number is milliseconds, which surprises those who meant seconds.
  const message = `The run passed its time limit${own ? ` of ${Duration.format(own.timeoutMs)}` : ""}. Raise \`timeout\`, or ask for less.`;
  return { ...timedOut, error: { code: "timed_out", message, retryable: true } };
};

/** Without its note, a later reader judges the run by its rows alone. That must not hold this caller up, or fail it. */
export const keepNotes = (
  run: ActiveRun,
  notes: RunNotes,
  known?: Pick<History, "info" | "sessionId">,
): Effect.Effect<RunNotes | undefined> =>
  writeNotes(run.site, run.ref, notes, "agent.run", known).pipe(
    Effect.timeout("4 seconds"),
    Effect.tapError(({ message }) =>
      Effect.logDebug(run.redact(`The note of the run ${run.ref.runId} was not stored. ${message}`)),
    ),
    Effect.orElseSucceed(() => undefined),
  );

/** Adds the files and media that the run delivered, of which the Gateway sends no event. */
const artifactsOf = (run: ActiveRun, snapshot: Snapshot): Effect.Effect<RunResult["artifacts"]> =>
  deliversFiles(rowsOf(snapshot)) && run.site.connection.hasScope("artifacts.read")
    ? Effect.match(listArtifacts(run.site.connection, run.ref), {
        onFailure: ({ message }) => void run.warn(`The run's artifacts could not be listed. ${message}`),
        onSuccess: (artifacts) => {
          for (const artifact of artifacts) run.story.tell("artifact.created", artifact);
          return artifacts.length > 0 ? artifacts : undefined;
        },
      })
    : Effect.succeed(undefined);

const warnOfLosses = (
  run: ActiveRun,
  own: Plan | undefined,
  { turns, work }: Snapshot,
  status: RunResult["status"],
): void => {
  const { connection } = run.site;
  const prompt = turns[0]?.prompt;
  if (own && prompt && !run.outgoing?.copies && countMasks(textOf(prompt)) > countMasks(own.prompt))
    run.warn("The Gateway took part of the prompt for a secret, and masked it before the model saw it.");
  if (status === "completed" && run.steering.wasAnyDropped)
    run.warn("The Gateway dropped a steer before the agent had read it.");
  if (!hasTasks(connection) && !hasProcesses(connection) && work.some(({ kind }) => kind === "exec"))
    run.warn(
      "A command outlasted its tool call, and this Gateway lists neither tasks nor processes. The run could not wait for that command or stop it, so it may still be running.",
    );
};

/** Adds what depends on this client and its caller. */
const finished = (
  run: ActiveRun,
  plan: Plan | undefined,
  result: RunResult,
  promptStored: boolean,
): RunResult => {
  const warnings = [...[...run.warnings].map(run.clean), ...(result.warnings ?? [])];
  const { error } = result;
  const retryable = error && isWorthRetrying(run, plan, result, { passing: error.retryable, promptStored });
  return present({
    ...result,
    error: error && { ...error, retryable: retryable === true },
    warnings: warnings.length > 0 ? warnings : undefined,
  });
};

/** The end of a run that sent nothing. */
export const concludeUnsent = (run: ActiveRun, plan: Plan, given: Ending): Conclusion => {
  run.halt();
  const { status, error } = withOwnCause(run, plan, given, undefined);
  const result = {
    ...resultSoFar(run),
    status,
    error: error && { ...error, message: run.clean(error.message) },
  };
  return { result: finished(run, plan, result, false), traceless: true };
};

export const conclude = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan | undefined,
  { snapshot, ending: given, recovered, isStarter, wasLive }: LoopEnd,
): Effect.fn.Return<Conclusion, NotFound | OutcomeUnknown> {
  if (given === "forgotten") return yield* leftHistory(run.ref);
  if (given === "absent") return yield* noRun(run.ref.runId);
  run.halt();
  yield* run.children.stopToolRuns;
  const { notes, turns } = snapshot;
  const usage = run.meter.withChildren(ownUsage(snapshot));
  const own = isStarter ? plan : undefined;
  const startedAt = (own && run.story.started?.startedAt) ?? given.startedAt;
  const ending = { ...given, ...withOwnCause(run, own, given, usage), startedAt };
  let { result, note, isPlain, answer } = replay(run, snapshot, ending, usage, { recovered });

  const leftRows = turns.length > 0 || run.story.started !== undefined;
  // A reset or a cut can take a run out of its conversation, and then only the companion's note shows that its key was used.
  const mayLoseKey =
    own?.idempotencyKey !== undefined && own.sessionKey !== undefined && run.binding !== undefined;
  const rowsSayAll = isPlain && notes.rules === undefined && !run.meter.countsToolRuns && !mayLoseKey;
  // An attempt that left no row needs a note even from a later caller, or its key would run again after a restart.
  const mustNote = run.isInCharge && !notes.ending && (wasLive ? !rowsSayAll : !leftRows);
  const kept = mustNote ? yield* keepNotes(run, { ending: note }) : notes;
  if (kept?.ending && kept.ending !== note)
    ({ result } = replay(run, { ...snapshot, notes: kept }, ending, usage, { recovered }));

  const schema = run.handlers.current?.output;
  const decoded = schema && answer && readAnswer(schema, { ...answer, text: stripMarks(answer.text) });
  const value = decoded && (yield* Effect.orElseSucceed(decoded, () => undefined))?.json;
  const artifacts = yield* artifactsOf(run, snapshot);
  rememberText(run, snapshot);
  warnOfLosses(run, own, snapshot, result.status);
  const output =
    result.output && (result.status === "completed" ? present({ ...result.output, value }) : result.output);
  return {
    result: finished(run, plan, { ...result, output, artifacts }, turns.length > 0),
    recovered,
    traceless: !leftRows && kept?.ending === undefined,
  };
});
