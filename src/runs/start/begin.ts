import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { StartError } from "../../domain/errors.js";
import { orNoAgent } from "../../gateway/notFound.js";
import { type History, isBusy, readState } from "../../resources/history.js";
import { usesPrivateFolder } from "../../resources/privateFolder.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { EnvironmentDriver, PreparedEnvironment } from "../EnvironmentDriver.js";
import { outgoingOf } from "../exact/copies.js";
import { Watch } from "../live/Watch.js";
import { confine, sessionFor } from "./confine.js";
import { checkModel } from "./model.js";
import type { Plan } from "./params.js";
import { encodePrompt } from "./prompt.js";
import { awaitIdle, readUnlessSent, type Sending, sendTurn, sessionBusy } from "./send.js";
import { checkExisting, checkNamed, createRunSession, modeForNew, restoreFolder } from "./session.js";
import { stoppedAnswerIn } from "./stoppedAnswer.js";

/** A first message that this client sent. */
export interface Sent {
  readonly _tag: "sent";
  readonly watch: Watch;
  readonly environment: PreparedEnvironment;
  /** When it was first tried. The reply can come much later. */
  readonly at: number;
}

/** This client sent nothing: the run was stopped first, or somebody else had sent it under the same key. */
interface NotSent {
  readonly _tag: "stopped" | "joined";
  readonly watch?: Watch;
}

export type Start = Sent | { readonly _tag: "joined"; readonly watch: Watch } | { readonly _tag: "stopped" };

const stopped: NotSent = { _tag: "stopped" };

/** Takes a run from its plan to its first message being with the Gateway, or joins the run that its key names. */
export const begin = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  driver: EnvironmentDriver,
): Effect.fn.Return<Start, StartError, Scope.Scope> {
  const start = yield* attempt(run, plan, driver);
  if (start._tag === "sent") return start;
  // While a stopped run waited here, another client may have sent it under the same key.
  const mayBeSent = plan.idempotencyKey !== undefined && run.story.created;
  if (start._tag === "stopped" && !(mayBeSent && (yield* readUnlessSent(run, plan.input)) === "keyUsed"))
    return { _tag: "stopped" };
  start.watch?.join();
  return { _tag: "joined", watch: start.watch ?? (yield* catchUpWith(run)) };
});

const attempt = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  driver: EnvironmentDriver,
): Effect.fn.Return<Sent | NotSent, StartError, Scope.Scope> {
  const { subject, story, stop } = run;
  const named = plan.sessionKey !== undefined;
  const turnInSession = run.site.joinSession(subject.sessionKey);
  const isFirst = turnInSession.isAdmitted();
  const slot = run.site.starts.join();
  const { working, capabilities } = run.site;
  const arrival = working.arrive();
  const awaitPlace = Effect.gen(function* () {
    if (working.limit === undefined && !(yield* capabilities("agent.run")).companion) return;
    // A run that a tool starts must be able to pass the runs that wait here.
    slot.leave();
    yield* working.enter(story, arrival);
  });
  const leave = (): void => [slot, turnInSession].forEach((ticket) => void ticket.leave());
  yield* Effect.addFinalizer(() => Effect.sync(leave));
  story.listen(({ type }) => (type === "run.started" || type === "run.queued") && slot.leave());
  if (!slot.isAdmitted() && Option.isNone(yield* stop.unless(slot.admitted))) return stopped;

  // A session of the run's own, with no key that could have been used before, is known to be new.
  let state: History | undefined;
  if (named || plan.idempotencyKey !== undefined) {
    const found = yield* stop.unless(lookUp(run, plan));
    if (Option.isNone(found)) return stopped;
    if (found.value === "keyUsed") {
      leave();
      return { _tag: "joined" };
    }
    state = found.value;
  }
  // This refuses a run before it waits or makes anything. An environment may bring another Gateway, so it comes first.
  const refuseEarly = confine(run, plan, state?.sessionId === undefined ? undefined : state.info);
  if (plan.environment === undefined && Option.isNone(yield* stop.unless(refuseEarly))) return stopped;
  if (named && state?.sessionId !== undefined) yield* checkNamed(run.site, subject.sessionKey, plan, state);
  run.meter.announce();
  const busy = !isFirst || (state !== undefined && isBusy(state));
  if (busy) {
    if (plan.ifBusy === "fail") return yield* sessionBusy(subject.sessionKey);
    story.tell("run.queued", { waitingFor: "session" });
    if (Option.isNone(yield* stop.unless(turnInSession.admitted))) return stopped;
  } else if (Option.isNone(yield* stop.unless(awaitPlace))) return stopped;

  const prepared = yield* stop.unless(Effect.zipLeft(driver.prepare(run), run.site.connection.ready));
  if (Option.isNone(prepared)) return stopped;
  const environment = prepared.value;
  if (environment.site) {
    run.moveTo(environment.site, yield* sessionFor(environment.site, plan));
    state = undefined;
    working.leave(subject.runId);
  }
  yield* Effect.addFinalizer(() => run.site.archiver.later(subject.sessionKey));
  const watch = new Watch(run);
  yield* watch.listen;
  if (busy) {
    const idle = yield* stop.unless(
      Effect.andThen(watch.subscribe, awaitIdle(watch, plan.idempotencyKey && plan.input)),
    );
    if (Option.isNone(idle)) return { _tag: "stopped", watch };
    if (idle.value === "keyUsed") return { _tag: "joined", watch };
    state = idle.value;
    if (Option.isNone(yield* stop.unless(awaitPlace))) return { _tag: "stopped", watch };
  }

  const sending = yield* prepareMessage(
    watch,
    plan,
    environment,
    state?.sessionId === undefined ? undefined : state,
  );
  const at = yield* Clock.currentTimeMillis;
  const outcome = yield* sendTurn(watch, sending, plan);
  if (outcome === "sent") return { _tag: "sent", watch, environment, at };
  slot.leave();
  return { _tag: outcome, watch };
});

/** Makes or checks the session, and gives the first message for it. */
const prepareMessage = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan,
  environment: PreparedEnvironment,
  existing: History | undefined,
): Effect.fn.Return<Sending, StartError, Scope.Scope> {
  const { run } = watch;
  const { site, subject, story } = run;
  const { sessionKey, agentId } = subject;
  let confinement = yield* confine(run, plan, existing?.info, environment);
  let outgoing = yield* outgoingOf(run, plan, confinement, existing);
  const create = createRunSession(site, sessionKey, plan, environment.session).pipe(
    Effect.tap((created) => story.identify(created.sessionId)),
    Effect.tap((created) => environment.opened?.(created)),
    orNoAgent(agentId ?? ""),
  );
  const settings = [
    existing,
    plan.sessionKey,
    plan.model,
    plan.runtime,
    environment.session,
    environment.opened,
  ];
  const isLeftToCompanion = confinement.createsSession && settings.every((one) => one === undefined);
  const adopt = (state: History) =>
    checkExisting(site, sessionKey, plan, state).pipe(
      Effect.tap(() => story.identify(state.sessionId)),
      Effect.tap(() => site.archiver.wake(sessionKey)),
      Effect.tap(() =>
        usesPrivateFolder(sessionKey, state.info)
          ? restoreFolder(run, state)
          : environment.adopted?.(state.info),
      ),
    );
  const encode = Effect.flatMap(stoppedAnswerIn(site.connection, sessionKey, existing), (quote) =>
    encodePrompt(site.connection, agentId, outgoing.prompt + quote),
  );
  let [sessionMode, prompt] = yield* Effect.all(
    [
      // An attempt that died before it sent anything leaves its session, which is this run's own.
      existing && plan.sessionKey !== undefined
        ? adopt(existing)
        : Effect.as(isLeftToCompanion ? Effect.void : create, modeForNew(plan)),
      encode,
      watch.subscribe,
    ],
    { concurrency: "unbounded", mode: "either" },
  ).pipe(Effect.flatMap(Effect.all), orNoAgent(agentId ?? ""));
  // The Gateway takes names of models that it does not list, so only the session shows what the name stands for.
  if (plan.model !== undefined && !existing) {
    const { info } = yield* readState(site.connection, sessionKey, "agent.run");
    const guessed = confinement.storedText;
    confinement = yield* confine(run, plan, info, environment);
    if (confinement.storedText !== guessed) {
      outgoing = yield* outgoingOf(run, plan, confinement, existing);
      prompt = yield* encode;
    }
  }
  const { mode, note } = yield* confinement.prepare(sessionMode, isLeftToCompanion ? create : undefined);
  yield* checkModel(site.connection, subject, plan);
  for (const warning of plan.files.warnings) run.warn(warning);
  if (plan.files.needsSight && plan.sessionKey !== undefined)
    run.warn(
      "The Gateway shows the model a picture for three more turns. After that, attach it again to ask about it.",
    );
  run.outgoing = outgoing;
  const { attachments } = outgoing;
  const { thinking, timeoutMs } = plan;
  const expectedLeafEntryId = existing?.info.activeLeafEntryId ?? null;
  const message = expectedLeafEntryId ? prompt : prompt + note;
  return { message, attachments, thinking, timeoutMs, expectedPermissionMode: mode, expectedLeafEntryId };
});

/** Reads the state of the run's session, unless the run's key has been used there. */
const lookUp = (run: ActiveRun, plan: Plan): Effect.Effect<History | "keyUsed", StartError> =>
  (plan.idempotencyKey === undefined
    ? readState(run.site.connection, run.ref.sessionKey, "agent.run")
    : readUnlessSent(run, plan.input)
  ).pipe(orNoAgent(run.subject.agentId ?? ""));

/** Starts listening to a run that began earlier. */
export const catchUpWith = (run: ActiveRun): Effect.Effect<Watch, never, Scope.Scope> =>
  Effect.suspend(() => {
    const watch = new Watch(run);
    watch.join();
    return Effect.as(watch.listen, watch);
  });
