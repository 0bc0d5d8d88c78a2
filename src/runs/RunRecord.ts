import * as Cause from "effect/Cause";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import {
  ConnectionFailed,
  type GatewayError,
  OutcomeUnknown,
  RequestRefused,
  type StartError,
} from "../domain/errors.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";
import type { Log } from "../events/Log.js";
import type { ActiveRun } from "./ActiveRun.js";
import { resultSoFar } from "./result.js";
import type { Site } from "./Site.js";

const confirmationMs = 10_000;

export const clientClosed = (): ConnectionFailed =>
  new ConnectionFailed({
    reason: "closed",
    message: "The client was closed. Keep its layer open while you use it.",
  });

/** Once a run has been sent, losing sight of it is no reason to run it again. */
const lostSight = (error: StartError, run: ActiveRun): GatewayError => {
  const going = run.sentTurn !== undefined && !run.joined;
  const message = going ? `${error.message} The run ${run.ref.runId} may still be going.` : error.message;
  switch (error._tag) {
    case "ConnectionFailed":
      return new ConnectionFailed({ reason: error.reason, message, retryable: error.retryable && !going });
    case "RequestRefused":
      return new RequestRefused({ method: error.method, code: error.code, reason: error.reason, message });
    case "ScopeMissing":
    case "InvalidInput":
    case "InvalidReply":
      return error;
    default:
      return new ConnectionFailed({ reason: "dropped", message });
  }
};

/** What this client keeps of a run for as long as the journal has its events. */
export class RunRecord {
  /** True once `run.created` is told; false if the run was abandoned before anyone knew of it. */
  readonly accepted = Deferred.unsafeMake<boolean, StartError>(FiberId.none);
  readonly done = Deferred.unsafeMake<RunResult, GatewayError>(FiberId.none);
  /** Dropped at the run's end, with all that it holds. It stays if the run was lost sight of, for a later stop. */
  active: ActiveRun | undefined;
  /** The client lost sight of the run, and has to find it anew. */
  lost = false;
  /** Its owner's interruption stops it, and so does the client closing. */
  owned = false;
  ref: RunRef;
  site: Site;

  constructor(
    run: ActiveRun,
    readonly log: Log,
    /** A digest of the prompt of a run that has a key. */
    readonly fingerprint?: string,
  ) {
    this.active = run;
    this.ref = run.ref;
    this.site = run.site;
    run.observers.add({
      event: ({ type }) => {
        if (type !== "run.created") return;
        this.ref = run.ref;
        this.site = run.site;
        Deferred.unsafeDone(this.accepted, Effect.succeed(true));
      },
    });
  }

  /** Ends the record as its run's fiber ended. */
  settle(run: ActiveRun, exit: Exit.Exit<RunResult, StartError>): void {
    run.halted.unsafeOpen();
    if (Exit.isSuccess(exit)) {
      const { status } = exit.value;
      // An owner who left before anything was sent or told leaves no trace, so the run's key stays unused.
      this.lost = !run.story.created && run.stopCause === "abandoned";
      if (this.lost) Deferred.unsafeDone(this.accepted, Effect.succeed(false));
      else if (status !== "accepted")
        run.story.tell(`run.${status}`, exit.value, { recovered: run.endedUnheard });
      this.active = undefined;
      this.log.end();
      Deferred.unsafeDone(this.done, Effect.succeed(exit.value));
      return;
    }
    const cause = Cause.isInterruptedOnly(exit.cause) ? Cause.fail(clientClosed()) : exit.cause;
    const later = Cause.map(cause, (error) => lostSight(error, run));
    this.lost = true;
    this.log.end(
      Option.getOrElse(
        Cause.failureOption(later),
        () =>
          new ConnectionFailed({
            reason: "closed",
            message: `The run could not be followed. ${Cause.pretty(cause)}`,
          }),
      ),
    );
    Deferred.unsafeDone(this.accepted, Effect.failCause(cause));
    Deferred.unsafeDone(this.done, Effect.failCause(later));
  }

  /** The result, or after `timeoutMs` an `accepted` one. */
  wait(timeoutMs: number | undefined): Effect.Effect<RunResult, GatewayError> {
    const done = Deferred.await(this.done);
    if (timeoutMs === undefined) return done;
    return Effect.flatMap(Effect.timeoutOption(done, timeoutMs), (result) =>
      Option.isNone(result) && this.active && !this.lost ? Effect.succeed(resultSoFar(this.active)) : done,
    );
  }

  /** Stops the run, and gives its result once the Gateway has confirmed that. */
  stop(cause: "cancelled" | "abandoned"): Effect.Effect<RunResult, GatewayError | OutcomeUnknown> {
    return Effect.suspend(() => {
      const run = this.active;
      if (run === undefined) return Deferred.await(this.done);
      const refused = Deferred.await(run.stopRefusal);
      const unconfirmed = (): OutcomeUnknown =>
        new OutcomeUnknown({
          method: "chat.abort",
          ...run.ref,
          message: `The Gateway has not confirmed that the run ${run.ref.runId} stopped. The stop is sent again on reconnecting, before any new run.`,
        });
      run.stop(cause);
      // It may run in a finalizer, where only an interruptible wait can be timed.
      return Effect.interruptible(Effect.raceFirst(run.halted.await, refused)).pipe(
        Effect.timeoutTo({ duration: confirmationMs, onSuccess: () => true, onTimeout: () => false }),
        Effect.filterOrFail((halted) => halted, unconfirmed),
        Effect.andThen(Effect.mapError(Deferred.await(this.done), unconfirmed)),
      );
    });
  }

  /** What a finalizer does for the run's owner. It leaves a run that somebody else started. */
  get abandon(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const run = this.active;
      if (run === undefined || run.joined || (this.lost && run.sentTurn === undefined)) return Effect.void;
      this.owned = false;
      return Effect.catchAll(Effect.asVoid(this.stop("abandoned")), ({ message }) =>
        run.joined || run.sentTurn === undefined ? Effect.void : Effect.logWarning(message),
      );
    });
  }
}
