import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { StartError } from "../../domain/errors.js";
import { orNoAgent } from "../../gateway/notFound.js";
import { type History, isBusy, readState } from "../../resources/history.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { EnvironmentDriver, PreparedEnvironment } from "../EnvironmentDriver.js";
import type { Ticket } from "../FairSemaphore.js";
import type { Watch } from "../live/Watch.js";
import { confine, sessionFor } from "./confine.js";
import { prepareMessage } from "./firstMessage.js";
import type { Plan } from "./params.js";
import { awaitIdle, readUnlessSent, sendTurn, sessionBusy } from "./send.js";
import { checkNamed } from "./session.js";

/**
 * How a start ended. `stopped`: the run was stopped before anything was sent. `joined`: somebody else had sent it under
 * the same key. Otherwise this client sent it, and `at` is when it first tried, as the reply can come much later.
 */
export type Start = "stopped" | "joined" | { readonly environment: PreparedEnvironment; readonly at: number };

/** Takes a run from its plan to its first message being with the Gateway, or joins the run that its key names. */
export const begin = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan,
  driver: EnvironmentDriver,
): Effect.fn.Return<Start, StartError, Scope.Scope> {
  const { run } = watch;
  const { site, subject, story } = run;
  const tickets = { session: site.joinSession(subject.sessionKey), start: site.starts.join() };
  const leave = (): void => [tickets.start, tickets.session].forEach((ticket) => void ticket.leave());
  yield* Effect.addFinalizer(() => Effect.sync(leave));
  story.listen(({ type }) => (type === "run.started" || type === "run.queued") && tickets.start.leave());

  const ready = Option.getOrUndefined(yield* run.stop.unless(awaitTurn(watch, plan, driver, tickets)));
  let outcome: "sent" | "stopped" | "joined" = ready === "keyUsed" ? "joined" : "stopped";
  if (typeof ready === "object") {
    const sending = yield* prepareMessage(watch, plan, ready.environment, ready.existing);
    const at = yield* Clock.currentTimeMillis;
    outcome = yield* sendTurn(watch, sending, plan);
    if (outcome === "sent") return { environment: ready.environment, at };
  }
  tickets.start.leave();
  if (outcome === "joined") return outcome;
  // While a stopped run waited here, another client may have sent it under the same key.
  const mayBeSent = plan.idempotencyKey !== undefined && story.created;
  return mayBeSent && (yield* readUnlessSent(run, plan.input)) === "keyUsed" ? "joined" : "stopped";
});

/**
 * Waits until the run may use its session, and prepares its environment. It gives `keyUsed` if the run turns out to have
 * been sent already. It sends no message, so a stop can break it off at any point.
 */
const awaitTurn = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan,
  driver: EnvironmentDriver,
  tickets: { readonly session: Ticket; readonly start: Ticket },
) {
  const { run } = watch;
  const { subject, story } = run;
  const { working, capabilities } = run.site;
  const isFirst = tickets.session.isAdmitted();
  const arrival = working.arrive();
  const awaitPlace = Effect.gen(function* () {
    if (working.limit === undefined && !(yield* capabilities("agent.run")).companion) return;
    // A run that a tool starts must be able to pass the runs that wait here.
    tickets.start.leave();
    yield* working.enter(story, arrival);
  });
  yield* tickets.start.admitted;

  let state = yield* lookUp(run, plan);
  if (state === "keyUsed") {
    tickets.session.leave();
    return state;
  }
  // This refuses a run before it waits or makes anything. An environment may bring another Gateway, so it comes first.
  if (plan.environment === undefined) yield* confine(run, plan, ifExists(state)?.info);
  if (plan.sessionKey !== undefined && state?.sessionId !== undefined)
    yield* checkNamed(run.site, subject.sessionKey, plan, state);
  run.meter.announce();
  const busy = !isFirst || (state !== undefined && isBusy(state));
  if (busy && plan.ifBusy === "fail") return yield* sessionBusy(subject.sessionKey);
  if (busy) story.tell("run.queued", { waitingFor: "session" });
  yield* busy ? tickets.session.admitted : awaitPlace;

  const environment = yield* Effect.zipLeft(driver.prepare(run), run.site.connection.ready);
  if (environment.site) {
    run.moveTo(environment.site, yield* sessionFor(environment.site, plan));
    state = undefined;
    working.leave(subject.runId);
  }
  yield* Effect.addFinalizer(() => run.site.archiver.later(subject.sessionKey));
  yield* watch.listen;
  if (busy) {
    state = yield* Effect.andThen(watch.subscribe, awaitIdle(watch, plan.idempotencyKey && plan.input));
    if (state === "keyUsed") return state;
    yield* awaitPlace;
  }
  return { environment, existing: ifExists(state) };
});

const ifExists = (state: History | undefined): History | undefined =>
  state?.sessionId === undefined ? undefined : state;

/** Reads the run's session, unless the run's key has been used there. A run's own session without a key is new. */
const lookUp = (run: ActiveRun, plan: Plan): Effect.Effect<History | "keyUsed" | undefined, StartError> => {
  if (plan.sessionKey === undefined && plan.idempotencyKey === undefined) return Effect.succeed(undefined);
  const read =
    plan.idempotencyKey === undefined
      ? readState(run.site.connection, run.ref.sessionKey, "agent.run")
      : readUnlessSent(run, plan.input);
  return read.pipe(orNoAgent(run.subject.agentId ?? ""));
};
