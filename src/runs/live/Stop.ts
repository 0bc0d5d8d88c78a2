// Stopping a run: the request, its delivery across sockets, and the work that an abort leaves going.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as FiberSet from "effect/FiberSet";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { ConnectionFailed, GatewayError } from "../../domain/errors.js";
import type { RunRef } from "../../domain/RunResult.js";
import { type ConnectionService, listenScoped } from "../../gateway/Connection.js";
import { cancelTask, isOpenTask, tasksOf } from "../../resources/tasks.js";
import { nothingKept, readSince, sessionReading, snapshotOf } from "../reading.js";
import { ownsTask } from "../record/attribute.js";
import { runIdOf } from "../record/turns.js";

/**
 * `abandoned`: whoever owned the run was interrupted. `closed`: the client closed while the run waited its turn.
 * `limit` and `budget`: the run passed its own limits, or a budget ran out. `unbound`: the companion lost it.
 * `restarting`: the Gateway is going down. `busy`: another run took the session first, and this one must not queue.
 * `unsafe`: its model ran JavaScript outside a sandbox.
 */
export type StopCause =
  | "cancelled"
  | "abandoned"
  | "closed"
  | "timeout"
  | "limit"
  | "budget"
  | "unbound"
  | "restarting"
  | "busy"
  | "unsafe";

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

const asRunner = { scope: "agent.run" } as const;

/** Cancels the background commands and sub-agents that a run started, and theirs. Aborting the run leaves them going. */
export const stopBackgroundWork = Effect.fnUntraced(function* (
  connection: ConnectionService,
  { runId, sessionKey }: { readonly runId?: string | undefined; readonly sessionKey: string },
): Effect.fn.Return<void, GatewayError> {
  const tasks = yield* tasksOf(connection, sessionKey, "agent.run");
  const open = tasks.filter((task) => isOpenTask(task) && task.sessionKey === sessionKey);
  let own = open;
  // All the work in a sub-agent's session is that sub-agent's, but a task does not name the run that started it.
  if (open.length > 0 && runId !== undefined) {
    const history = yield* readSince(connection, { runId, sessionKey }, "agent.run");
    const run = snapshotOf(yield* sessionReading(history, nothingKept, tasks), runId, { id: runId });
    own = open.filter((task) => ownsTask(run, task));
    const othersWait = history.pending?.items.some(
      ({ state, runId: id = "" }) => state === "queued" && runIdOf(id) !== runId,
    );
    // Only this keeps the agent from going on after its sub-agents, but it would stop any other run of the session too.
    if (
      own.length === open.length &&
      !run.nextPrompt &&
      !othersWait &&
      own.some(({ kind }) => kind === "subagent")
    )
      yield* connection
        .call("sessions.abort", { key: sessionKey, clearQueued: true }, asRunner)
        .pipe(Effect.catchTag("RequestRefused", () => Effect.void));
  }
  yield* Effect.forEach(
    own,
    (task) =>
      Effect.andThen(
        cancelTask(connection, task, "agent.run"),
        task.childSessionKey && task.childSessionKey !== sessionKey
          ? stopBackgroundWork(connection, { sessionKey: task.childSessionKey })
          : Effect.void,
      ),
    { concurrency: "unbounded" },
  );
});

export const abortTurn = (
  connection: ConnectionService,
  sessionKey: string,
  turnId: string,
): Effect.Effect<void, GatewayError> =>
  Effect.asVoid(connection.call("chat.abort", { sessionKey, runId: turnId }, asRunner));

/** The stops that the Gateway has yet to acknowledge. They outlast sockets, and the runs' own fibers. */
export interface Stops {
  /** Sends a stop now or as soon as there is a connection. The fiber is the first attempt. */
  readonly send: (
    ref: RunRef,
    turnId: string,
    steerIds: ReadonlyArray<string>,
  ) => Fiber.RuntimeFiber<void, GatewayError>;
  /** Returns once none is outstanding. */
  readonly flush: Effect.Effect<void, ConnectionFailed>;
}

export const makeStops = (connection: ConnectionService): Effect.Effect<Stops, never, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<never>();
    const outstanding = new Map<
      string,
      { ref: RunRef; steerIds: ReadonlyArray<string>; attempt: Fiber.RuntimeFiber<void, GatewayError> }
    >();

    const send: Stops["send"] = (ref, turnId, steerIds) => {
      const earlier = outstanding.get(turnId)?.attempt;
      if (earlier?.unsafePoll() === null) return earlier;
      const settled = Effect.sync(() => outstanding.delete(turnId));
      // A steer that still waits would start as a run of its own.
      const deliver = Effect.forEach([...steerIds, turnId], (id) =>
        abortTurn(connection, ref.sessionKey, id),
      ).pipe(
        Effect.andThen(stopBackgroundWork(connection, ref)),
        Effect.tapBoth({
          onSuccess: () => settled,
          onFailure: (error) => (error._tag === "ConnectionFailed" ? Effect.void : settled),
        }),
      );
      const attempt = fork(deliver, { immediate: false });
      outstanding.set(turnId, { ref, steerIds, attempt });
      return attempt;
    };

    const resend = (): Array<Fiber.RuntimeFiber<void, GatewayError>> =>
      [...outstanding].map(([turnId, { ref, steerIds }]) => send(ref, turnId, steerIds));
    yield* listenScoped(connection, { status: ({ state }) => state === "connected" && resend() });

    const acknowledged = (
      attempt: Fiber.RuntimeFiber<void, GatewayError>,
    ): Effect.Effect<void, ConnectionFailed> =>
      Effect.catchAll(Fiber.join(attempt), (error) =>
        error._tag === "ConnectionFailed" ? error : Effect.void,
      );
    return { send, flush: Effect.suspend(() => Effect.forEach(resend(), acknowledged, { discard: true })) };
  });
