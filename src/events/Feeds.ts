import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { ConnectionFailed, CursorExpired, GatewayError, NotFound } from "../domain/errors.js";
import { decodeInput } from "../domain/input.js";
import { type ConnectionService, listenScoped } from "../gateway/Connection.js";
import { checkEvent, type EventName, type EventPayload } from "../protocol/events.js";
import type { TaskRow } from "../resources/tasks.js";
import type { MemoryJournal } from "./Journal.js";

import { SessionFeed } from "./SessionFeed.js";
import { TaskFeed } from "./TaskFeed.js";

/** Where a stream of events begins. */
export interface CursorOptions {
  /** The `id` of the last event that was read. */
  readonly after?: string | undefined;
}

export const decodeCursorOptions = decodeInput(
  Schema.Struct({ after: Schema.optional(Schema.String) }),
  "options",
);

export interface FeedsService {
  /** Everything that this client sees, from now on or after a cursor. */
  readonly clientEvents: (
    options?: CursorOptions,
  ) => Stream.Stream<OpenClawEvent, GatewayError | CursorExpired>;
  /** The events of the task whose current state is `row`. */
  readonly taskEvents: (
    row: TaskRow,
    after: string | undefined,
  ) => Stream.Stream<OpenClawEvent, GatewayError | NotFound | CursorExpired>;
}

/** Fails when the connection gives up, after which no event would ever come. */
const givingUp = (connection: ConnectionService): Effect.Effect<never, ConnectionFailed> =>
  Effect.async((resume) => {
    const onStatus = (status = connection.status()): void => {
      if (status.state !== "failed") return;
      stop();
      resume(Effect.fail(status.error));
    };
    const stop = connection.listen({ status: onStatus });
    onStatus();
    return Effect.sync(stop);
  });

/** Journals the events that belong to no run: those of sessions and tasks. */
export const makeFeeds = Effect.fnUntraced(function* (
  connection: ConnectionService,
  journal: MemoryJournal,
): Effect.fn.Return<FeedsService, never, Scope.Scope> {
  const fork = yield* FiberSet.makeRuntime<never>();
  const tasks = new TaskFeed(connection, journal);
  const sessions = new SessionFeed(connection, journal);
  /** The subscription cannot be ended, so it is made only once somebody reads these events. */
  let wantsSessions = false;
  const subscribe = connection.call("sessions.subscribe", {}, { scope: "session.read" });

  const fits = <Name extends EventName>(name: Name, payload: unknown): payload is EventPayload<Name> => {
    const mismatch = checkEvent(name, payload);
    if (mismatch !== undefined) fork(Effect.logWarning(`Skipped a ${name} event of the wrong shape.`));
    return mismatch === undefined;
  };

  /** `resubscribe` is what has to be done before the sessions are read again. */
  const catchUp = (resubscribe: Effect.Effect<unknown, GatewayError>): void => {
    if (wantsSessions) {
      sessions.noteGap();
      fork(
        Effect.catchAll(Effect.andThen(resubscribe, sessions.catchUp), (error) =>
          Effect.logWarning(`Session events may be missing. ${error.message}`),
        ),
      );
    }
    fork(tasks.catchUp());
  };

  yield* listenScoped(connection, {
    event: (name, payload) => {
      if (name === "task" && connection.hasScope("task.read") && fits(name, payload)) tasks.hear(payload);
      else if (name === "sessions.changed" && wantsSessions && fits(name, payload)) sessions.hear(payload);
      else if (name === "tick" && wantsSessions && fits(name, payload)) sessions.noteTime(payload.ts);
    },
    status: ({ state }) => state === "connected" && catchUp(subscribe),
    gap: () => catchUp(Effect.void),
  });

  return {
    clientEvents: (options = {}) =>
      Stream.unwrap(
        Effect.gen(function* () {
          const { after } = yield* decodeCursorOptions(options);
          const reader = yield* journal.readAll(after);
          if (!wantsSessions) sessions.begin(yield* Clock.currentTimeMillis);
          wantsSessions = connection.hasScope("session.read");
          yield* wantsSessions ? subscribe : connection.ready;
          return Stream.interruptWhen(reader.toStream(), givingUp(connection));
        }),
      ),
    taskEvents: (row, after) => Stream.interruptWhen(tasks.events(row, after), givingUp(connection)),
  };
});
