import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { ConnectionFailed, GatewayError } from "../../domain/errors.js";
import type { RunRef } from "../../domain/RunResult.js";
import { type ConnectionService, listenScoped } from "../../gateway/Connection.js";
import { readTurn, spanOf } from "../../resources/history.js";
import { isOpenTask, tasksOf } from "../../resources/tasks.js";

const asRunner = { scope: "agent.run" } as const;

/** Cancels the background commands and sub-agents that a run started. Aborting the run leaves them going. */
export const stopBackgroundWork = (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const tasks = (yield* tasksOf(connection, sessionKey, "agent.run")).filter(
      (task) => isOpenTask(task) && task.sessionKey === sessionKey,
    );
    if (tasks.length === 0) return;
    // A task does not name the run that started it.
    const turn = yield* readTurn(connection, sessionKey, runId, "agent.run");
    const [from, to] = spanOf(turn, runId);
    const own = tasks.filter(
      ({ createdAt = 0 }) => +new Date(createdAt) >= from && +new Date(createdAt) < to,
    );
    const isAlone =
      own.length === tasks.length &&
      to === Number.POSITIVE_INFINITY &&
      !turn.history.pending?.items.some(
        (input) => input.state === "queued" && !input.runId?.startsWith(runId),
      );
    // Only this keeps the agent from going on after its sub-agents, but it would stop any other run of the session too.
    if (isAlone && own.some(({ kind }) => kind === "subagent"))
      yield* connection
        .call("sessions.abort", { key: sessionKey, clearQueued: true }, asRunner)
        .pipe(Effect.catchTag("RequestRefused", () => Effect.void));
    yield* Effect.forEach(
      own,
      ({ id, childSessionKey, runId: childId }) =>
        Effect.andThen(
          connection.call("tasks.cancel", { taskId: id }, asRunner),
          childSessionKey && childId
            ? stopBackgroundWork(connection, { runId: childId, sessionKey: childSessionKey })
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
