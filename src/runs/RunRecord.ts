import * as Cause from "effect/Cause";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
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
import type { StopCause } from "./live/Stop.js";
import { type Conclusion, resultSoFar, withoutSecrets } from "./result.js";
import { unlessItMayHaveActed } from "./retry.js";
import type { Site } from "./Site.js";

const confirmationMs = 10_000;
/** How long an interrupted owner waits for the environment. Its release goes on afterwards. */
const releaseWaitMs = 5_000;

export const clientClosed = (): ConnectionFailed =>
  new ConnectionFailed({
    reason: "closed",
    message: "The client was closed. Keep its layer open while you use it.",
  });

/** What those who wait for a run are told when its fiber fails. */
const lostSight = (error: StartError, run: ActiveRun): GatewayError => {
  const going = run.turns.inFlight !== undefined && !run.joined;
  const message = going ? `${error.message} The run ${run.ref.runId} may still be going.` : error.message;
  switch (error._tag) {
    case "ConnectionFailed":
      return new ConnectionFailed({ reason: error.reason, message, retryable: error.retryable });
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

/** `lost`: the client lost sight of the run, and has to find it anew. `unused`: it ended, and its key is still free. */
type State = "active" | "ended" | "unused" | "lost";

/** What this client keeps of a run for as long as the journal has its events. */
export class RunRecord {
  readonly log: Log;
  readonly #accepted = Deferred.unsafeMake<boolean, StartError>(FiberId.none);
  readonly #done = Deferred.unsafeMake<RunResult, GatewayError>(FiberId.none);
  #state: State = "active";
  #active: ActiveRun | undefined;
  #where: Pick<ActiveRun, "ref" | "site">;
  #joined = false;
  #owned = false;

  constructor(
    run: ActiveRun,
    /** A digest of the prompt of a run that has a key. */
    readonly fingerprint?: string,
  ) {
    this.log = run.story.log;
    this.#active = run;
    this.#where = run;
    run.story.listen(({ type }) => {
      if (type !== "run.created") return;
      if (!run.joined) Deferred.unsafeDone(run.underWay, Effect.void);
      Deferred.unsafeDone(this.#accepted, Effect.succeed(true));
    });
  }

  get state(): State {
    return this.#state;
  }

  /** Dropped at the run's end, with all that it holds. It stays if the run was lost sight of, for a later stop. */
  get active(): ActiveRun | undefined {
    return this.#active;
  }

  get ref(): RunRef {
    return this.#where.ref;
  }

  get site(): Site {
    return this.#where.site;
  }

  get joined(): boolean {
    return this.#active?.joined ?? this.#joined;
  }

  /** True once `run.created` is told; false if the run was abandoned before anyone knew of it. */
  get accepted(): Effect.Effect<boolean, StartError> {
    return Deferred.await(this.#accepted);
  }

  /** Waits until the run no longer depends on this process to be sent: the Gateway has it, or it has ended. */
  get leftQueue(): Effect.Effect<unknown, GatewayError> {
    const run = this.#active;
    return run === undefined || run.joined
      ? Effect.void
      : Effect.raceFirst(Deferred.await(this.#done), run.withGateway.await);
  }

  /** The result, if the run is over or was when it was found. */
  get resultIfEnded(): Effect.Effect<RunResult | undefined, GatewayError> {
    const done = Deferred.await(this.#done);
    return this.#active
      ? Effect.raceFirst(done, Effect.as(Deferred.await(this.#active.underWay), undefined))
      : done;
  }

  /** Makes the scope's closing stop the run, and the client's too. */
  ownBy(scope: Scope.Scope): Effect.Effect<void> {
    this.#owned = true;
    return Scope.addFinalizer(scope, this.abandon);
  }

  /** Ends the record as its run's fiber ended. */
  settle(run: ActiveRun, exit: Exit.Exit<Conclusion, StartError>): void {
    if (Exit.isSuccess(exit)) {
      const { result, recovered, traceless } = exit.value;
      // If its owner was interrupted before anything was sent or told, the run is forgotten.
      const unheardOf = !run.story.created && run.stop.cause === "abandoned";
      this.#state = unheardOf ? "lost" : traceless ? "unused" : "ended";
      if (unheardOf) Deferred.unsafeDone(this.#accepted, Effect.succeed(false));
      else if (result.status !== "accepted")
        run.story.tell(`run.${result.status}`, withoutSecrets(run, result), { recovered });
      this.#where = { ref: run.ref, site: run.site };
      this.#joined = run.joined;
      this.#active = undefined;
      this.log.end();
      Deferred.unsafeDone(this.#done, Effect.succeed(result));
      run.halted.unsafeOpen();
      return;
    }
    const cause = Cause.isInterruptedOnly(exit.cause) ? Cause.fail(clientClosed()) : exit.cause;
    const guard = <E extends StartError>(error: E): E =>
      run.turns.everSent && !run.joined ? unlessItMayHaveActed(error) : error;
    const later = Cause.map(cause, (error) => guard(lostSight(error, run)));
    const defect = (): ConnectionFailed =>
      new ConnectionFailed({
        reason: "closed",
        message: `The run could not be followed. ${Cause.pretty(cause)}`,
      });
    this.#state = "lost";
    this.log.end(Option.getOrElse(Cause.failureOption(later), defect));
    Deferred.unsafeDone(this.#accepted, Effect.failCause(Cause.map(cause, guard)));
    Deferred.unsafeDone(this.#done, Effect.failCause(later));
    run.halted.unsafeOpen();
  }

  /** The result, or after `timeoutMs` an `accepted` one. */
  wait(timeoutMs: number | undefined): Effect.Effect<RunResult, GatewayError> {
    const done = Deferred.await(this.#done);
    if (timeoutMs === undefined) return done;
    return Effect.flatMap(Effect.timeoutOption(done, timeoutMs), (result) =>
      Option.isNone(result) && this.#active && this.#state === "active"
        ? Effect.succeed(resultSoFar(this.#active))
        : done,
    );
  }

  /** Stops the run, and gives its result once the Gateway has confirmed that. */
  get cancel(): Effect.Effect<RunResult, GatewayError | OutcomeUnknown> {
    return Effect.andThen(this.halt("cancelled"), Deferred.await(this.#done));
  }

  /** Stops the run because its owner was interrupted. A run that somebody else started goes on. */
  get abandon(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const run = this.#active;
      if (run === undefined || run.joined || (this.#state === "lost" && run.turns.inFlight === undefined))
        return Effect.void;
      this.#owned = false;
      return this.halt("abandoned").pipe(
        Effect.andThen(this.settledSoon),
        Effect.catchAll(({ message }) =>
          run.joined || run.turns.inFlight === undefined ? Effect.void : Effect.logWarning(message),
        ),
      );
    });
  }

  /**
   * Called when the client closes. An owned run is stopped. A run from `runs.start` goes on, unless it has yet to be
   * sent.
   */
  get close(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const run = this.#active;
      if (this.#owned) return this.abandon;
      if (this.#state !== "active" || !run?.story.created || run.turns.everSent || run.joined)
        return Effect.void;
      run.stop.ask("closed");

      return Effect.andThen(this.settledSoon, () =>
        run.turns.everSent
          ? Effect.void
          : Effect.logError(
              `The run ${run.ref.runId} was never sent: the client closed while it waited for ${run.ref.sessionKey}.`,
            ),
      );
    });
  }

  // This and `halt` may run in a finalizer. Finalizers cannot be interrupted, and a timeout works only on a wait that
  // can.
  private get settledSoon(): Effect.Effect<void> {
    return Effect.ignore(Effect.timeout(Effect.interruptible(Deferred.await(this.#done)), releaseWaitMs));
  }

  private halt(cause: StopCause): Effect.Effect<void, GatewayError | OutcomeUnknown> {
    return Effect.suspend(() => {
      const run = this.#active;
      if (run === undefined) return Effect.void;
      const { refusal } = run.stop;
      const unconfirmed = (): OutcomeUnknown =>
        new OutcomeUnknown({
          method: "chat.abort",
          ...run.ref,
          message: `The Gateway has not confirmed that the run ${run.ref.runId} stopped. The stop is sent again on reconnecting, before any new run.`,
        });
      run.stop.ask(cause);
      return Effect.interruptible(Effect.raceFirst(run.halted.await, refusal)).pipe(
        Effect.timeoutTo({ duration: confirmationMs, onSuccess: () => true, onTimeout: () => false }),
        Effect.filterOrFail(
          (halted) => halted && (this.#state !== "lost" || this.#active === undefined),
          unconfirmed,
        ),
        Effect.asVoid,
      );
    });
  }
}
