import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { StartError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { orNoAgent } from "../gateway/notFound.js";
import type { ActiveRun } from "./ActiveRun.js";
import { type History, readState } from "./history.js";
import { checkModel } from "./model.js";
import type { Place, Placement } from "./Placement.js";
import type { Plan } from "./params.js";
import { encodePrompt } from "./prompt.js";
import { awaitIdle, joinIfSent, type Sending, sendTurn, sessionBusy } from "./send.js";
import { agentOf, canonicalKey, checkExisting, createRunSession, isBusy, modeForNew } from "./session.js";
import { despiteLostReplies } from "./stops.js";
import { Watch } from "./Watch.js";

/** Filled in as a start goes on, so that one which fails halfway can still be wound up. */
export interface Beginning {
  placement?: Placement;
  watch?: Watch;
  /** What the first turn was sent with. */
  sending?: Sending;
  /** When it was first tried. The reply can come much later. */
  sentAt?: number;
}

/**
 * Takes a run from its plan to its first message being with the Gateway, or joins the run that its key names.
 * It returns early, with nothing sent, if the run is stopped.
 */
export const begin = (
  run: ActiveRun,
  plan: Plan,
  place: Place,
  progress: Beginning,
): Effect.Effect<void, StartError, Scope.Scope> =>
  Effect.gen(function* () {
    const { subject, story } = run;
    const named = plan.sessionKey !== undefined;
    const turnInSession = run.site.joinSession(subject.sessionKey);
    const isFirst = turnInSession.isAdmitted();
    const start = run.site.starts.join();
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => [start, turnInSession].forEach((ticket) => void ticket.leave())),
    );
    run.observers.add({
      event: ({ type }) => (type === "run.started" || type === "run.queued") && start.leave(),
    });
    if (!start.isAdmitted() && Option.isNone(yield* run.unlessStopped(start.admitted))) return;

    // A session of the run's own, with no key that could have been used before, is known to be new.
    let state: History | undefined;
    if (named || plan.idempotencyKey !== undefined) {
      const found = yield* run.unlessStopped(lookUp(run, plan));
      if (Option.isNone(found)) return;
      state = found.value;
      if (run.joined) {
        for (const ticket of [start, turnInSession]) ticket.leave();
        progress.watch = yield* catchUpWith(run);
        return;
      }
    }
    if (named && state?.sessionId !== undefined) {
      if (plan.environment !== undefined) {
        return yield* invalid(
          "environment",
          `the session ${subject.sessionKey} exists and has its place; use a new one`,
        );
      }
      yield* checkExisting(run.site.connection, subject.sessionKey, plan, state);
    }
    const busy = !isFirst || (state !== undefined && isBusy(state));
    if (busy) {
      if (plan.ifBusy === "fail") return yield* sessionBusy(subject.sessionKey);
      story.tell("run.queued", { waitingFor: "session" });
      if (Option.isNone(yield* run.unlessStopped(turnInSession.admitted))) return;
    }

    const placed = yield* run.unlessStopped(Effect.zipLeft(place(run), run.site.connection.ready));
    if (Option.isNone(placed)) return;
    const placement = placed.value;
    progress.placement = placement;
    if (placement.site) {
      run.site = placement.site;
      subject.sessionKey = yield* canonicalKey(
        run.site.connection,
        plan.sessionKey ?? plan.runId,
        plan.agentId,
      );
      subject.agentId = agentOf(subject.sessionKey);
      state = undefined;
    }
    const { connection } = run.site;
    const watch = new Watch(run);
    progress.watch = watch;
    yield* watch.listen;
    if (busy) {
      const idle = yield* run.unlessStopped(
        Effect.andThen(watch.subscribe, awaitIdle(watch, plan.idempotencyKey && plan.input)),
      );
      if (Option.isNone(idle)) return;
      if (run.joined) return watch.join();
      state = idle.value;
    }

    const existing = state?.sessionId === undefined ? undefined : state;
    const create = despiteLostReplies(
      createRunSession(connection, subject.sessionKey, plan, placement.session),
    ).pipe(
      Effect.flatMap((created) => {
        subject.sessionId = created.sessionId;
        return placement.opened?.(created) ?? Effect.void;
      }),
      Effect.as(modeForNew(plan)),
    );
    subject.sessionId = existing?.sessionId;
    // An attempt that died before it sent anything leaves its session, which is this run's own.
    const adopts = existing !== undefined && named;
    const [expectedPermissionMode, message] = yield* Effect.all(
      [
        adopts ? checkExisting(connection, subject.sessionKey, plan, existing) : create,
        despiteLostReplies(encodePrompt(connection, subject.agentId, plan.prompt)),
        watch.subscribe,
      ],
      { concurrency: "unbounded", mode: "either" },
    ).pipe(Effect.flatMap(Effect.all), orNoAgent(subject.agentId ?? ""));

    yield* checkModel(connection, subject, plan);
    const { attachments, thinking, timeoutMs } = plan;
    progress.sending = { message: "", attachments: plan.copies, thinking, timeoutMs, expectedPermissionMode };
    const expectedLeafEntryId = existing?.info.activeLeafEntryId ?? null;
    progress.sentAt = yield* Clock.currentTimeMillis;
    yield* sendTurn(watch, { ...progress.sending, message, attachments, expectedLeafEntryId }, plan);
    if (run.joined) start.leave();
  });

/** Reads the state of the run's session, and joins the run if its key has been used there. */
const lookUp = (run: ActiveRun, plan: Plan): Effect.Effect<History, StartError> =>
  (plan.idempotencyKey === undefined
    ? despiteLostReplies(readState(run.site.connection, run.ref.sessionKey, "agent.run"))
    : joinIfSent(run, plan.input)
  ).pipe(orNoAgent(run.subject.agentId ?? ""));

/** Starts listening to a run that began earlier. */
export const catchUpWith = (run: ActiveRun): Effect.Effect<Watch, never, Scope.Scope> =>
  Effect.suspend(() => {
    const watch = new Watch(run);
    watch.join();
    return Effect.as(watch.listen, watch);
  });
