import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import type { GatewayError } from "../../domain/errors.js";
/**
 * `abandoned`: whoever owned the run was interrupted. `closed`: the client closed while the run waited its turn.
 * `limit` and `budget`: the run passed its own limits, or a budget ran out. `unbound`: the companion lost it.
 */
export type StopCause = "cancelled" | "abandoned" | "closed" | "timeout" | "limit" | "budget" | "unbound";

/** Whether a run has been asked to stop, and why. */
export class Stop {
  #cause: StopCause | undefined;
  #refusal = Deferred.unsafeMake<never, GatewayError>(FiberId.none);
  readonly #asked = Effect.unsafeMakeLatch();

  /** `send` takes the stop to the Gateway, if that has anything to stop. */
  constructor(private readonly send: () => Fiber.RuntimeFiber<void, GatewayError> | undefined) {}

  get cause(): StopCause | undefined {
    return this.#cause;
  }

  get asked(): Effect.Effect<void> {
    return this.#asked.await;
  }

  /** Fails if the Gateway refuses the stop that is being asked for. */
  get refusal(): Effect.Effect<never, GatewayError> {
    return Deferred.await(this.#refusal);
  }

  ask(cause: StopCause): void {
    this.#cause ??= cause;
    this.#asked.unsafeOpen();
    this.deliver();
  }

  /** Sends the stop, if one was asked for. */
  deliver(): void {
    if (this.#cause === undefined) return;
    this.send()?.addObserver((exit) => {
      const error = exit._tag === "Failure" && exit.cause._tag === "Fail" ? exit.cause.error : undefined;
      if (error === undefined || error._tag === "ConnectionFailed") return;
      Deferred.unsafeDone(this.#refusal, Effect.fail(error));
      this.withdraw();
    });
  }

  withdraw(): void {
    this.#cause = undefined;
    this.#refusal = Deferred.unsafeMake(FiberId.none);
    this.#asked.unsafeClose();
  }

  /** Runs a step that is safe to break off. It gives `None` if the run is stopped first. */
  unless<A, E, R>(step: Effect.Effect<A, E, R>): Effect.Effect<Option.Option<A>, E, R> {
    return Effect.suspend(() =>
      this.#cause
        ? Effect.succeedNone
        : Effect.raceFirst(Effect.asSome(step), Effect.as(this.asked, Option.none())),
    );
  }
}
