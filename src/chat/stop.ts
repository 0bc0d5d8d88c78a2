// Ends answers: when the user presses Stop, and when they write on while one is going.

import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Stream from "effect/Stream";
import type { Core } from "../Core.js";
import type { EventsError, GatewayError, OutcomeUnknown } from "../domain/errors.js";
import { Transcript } from "../domain/Transcript.js";
import type { OpenClaw } from "../OpenClaw.js";
import type { History } from "../resources/history.js";
import { blocksOf } from "../resources/rows.js";
import { readTurn } from "../runs/reading.js";
import { type ChatRun, waitsForPage } from "./Chat.js";
import { type ChatSession, type Entry, hasEnded, openSession, readChat } from "./conversation.js";
import type { StopOptions } from "./params.js";
import { whileReachable } from "./reachable.js";

/** How long a stop waits for a message that is known to be on its way, and for one that may be. */
const [startingMs, unheardOfMs] = [20_000, 5_000];
/** How long it waits for the Gateway to store the result of a call that has ended. */
const storingMs = 10_000;

const starting = new WeakMap<
  Core,
  Set<{ readonly sessionKey: string; readonly done: Deferred.Deferred<void> }>
>();

/** Makes a stop in this process wait until a request has started its run. */
export const whileStarting = <A, E, R>(
  { core, sessionKey }: ChatSession,
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    Effect.map(Deferred.make<void>(), (done) => {
      const start = { sessionKey, done };
      starting.set(core, (starting.get(core) ?? new Set()).add(start));
      return start;
    }),
    () => work,
    (start) => {
      starting.get(core)?.delete(start);
      return Deferred.succeed(start.done, undefined);
    },
  );

/** Waits for a run to reach a state that should be moments away, or to end. */
const briefly = (run: ChatRun, isReached: (transcript: Transcript) => boolean): Effect.Effect<void> =>
  run
    .events({ onExpired: "restart" })
    .pipe(
      Stream.scan(Transcript.empty, Transcript.reduce),
      Stream.takeUntil(isReached),
      Stream.runDrain,
      Effect.timeout(startingMs),
      Effect.ignore,
    );

/** A run that is cancelled before it starts never stores its message, so one that is about to start is let do that. */
export const stopEntry = Effect.fnUntraced(
  function* ({ oc, sessionKey }: ChatSession, { runId, status }: Entry) {
    const run = yield* oc.runs.get({ runId, sessionKey });
    if (status === "pending") yield* briefly(run, (now) => now.status !== "pending");
    yield* run.cancel();
  },
  Effect.catchTag("NotFound", () => Effect.void),
);

/** The last in line goes first, so that none starts when the one before it stops. */
export const stopEntries = (
  session: ChatSession,
  entries: ReadonlyArray<Entry>,
): Effect.Effect<void, GatewayError | OutcomeUnknown> =>
  Effect.forEach(entries.toReversed(), (entry) => stopEntry(session, entry), { discard: true });

/** Turns down each of a run's requests that comes to the page, until the run ends. */
export const declineRequests = (
  session: ChatSession,
  run: ChatRun,
): Effect.Effect<void, EventsError | OutcomeUnknown> =>
  run.events({ onExpired: "restart" }).pipe(
    Stream.filterEffect((event) => waitsForPage(session, run, event)),
    Stream.runForEach(({ type, data }) => {
      if (type === "question.requested") return Effect.ignore(session.oc.questions.cancel(data.id));
      const denial = { decision: "deny", reason: "The user wrote a new message instead." } as const;
      return type === "approval.requested"
        ? Effect.ignore(session.oc.approvals.respond(data.id, denial))
        : Effect.void;
    }),
  );

/**
 * The Gateway stores no result for a call that a stop cuts off, and the model should read that it was denied. It tells
 * of a call's end before it has stored the result, so this also waits for the stored rows.
 */
export const letCallsEnd = Effect.fnUntraced(function* (
  { core, sessionKey }: ChatSession,
  run: ChatRun,
  calls: Entry["toolCalls"],
) {
  if (calls.length === 0) return;
  yield* briefly(run, ({ toolCalls }) =>
    calls.every(({ id }) => toolCalls.some((call) => call.id === id && call.status !== "running")),
  );
  const isStored = ({ rows, info }: History): boolean => {
    const results = rows.flatMap((row) => [row, ...blocksOf(row)]).map(({ toolCallId }) => toolCallId);
    return !info.hasActiveRun || calls.every(({ id }) => results.includes(id));
  };
  yield* readTurn(core.connection, sessionKey, run.id, "agent.run").pipe(
    Effect.repeat({ schedule: Schedule.spaced("100 millis"), until: ({ history }) => isStored(history) }),
    Effect.timeout(storingMs),
    Effect.ignore,
  );
});

export const stopChat = (
  sessionKey: string,
  { messageId }: StopOptions = {},
): Effect.Effect<void, GatewayError | OutcomeUnknown, OpenClaw> =>
  Effect.gen(function* () {
    const session = yield* openSession(sessionKey);
    const requests = [...(starting.get(session.core) ?? [])].filter(
      (one) => one.sessionKey === session.sessionKey,
    );
    yield* Effect.timeoutOption(Effect.all(requests.map(({ done }) => Deferred.await(done))), startingMs);
    const since = yield* Clock.currentTimeMillis;
    const { companion } = yield* session.core.engine.site.capabilities("agent.run");
    for (let hasMadeWay = false; ; ) {
      const { entries, notes } = yield* readChat(session, { limit: 1 });
      const going = entries.filter((entry) => !hasEnded(entry));
      if (messageId === undefined) return yield* stopEntries(session, going);
      const [runId] = notes.runsOf(messageId);
      // Without the companion, a run is not known by the page's id for its message.
      const at = going.findLastIndex((entry) => !companion || entry.runId === runId);
      if (at >= 0) return yield* stopEntries(session, going.slice(0, at + 1));
      const found =
        runId === undefined
          ? Option.none()
          : yield* Effect.option(session.core.engine.find({ runId, sessionKey: session.sessionKey }));
      // A message that has been answered may be on its way again, as an edit that no server has noted yet.
      const isOnItsWay = companion && (Option.isNone(found) || !(yield* found.value.resultIfEnded));
      // It waits on another server, which sends it only once the answers before it have ended.
      if (isOnItsWay && runId !== undefined && !hasMadeWay) {
        hasMadeWay = true;
        yield* stopEntries(session, going);
      }
      if ((yield* Clock.currentTimeMillis) - since > (isOnItsWay ? startingMs : unheardOfMs)) return;
      yield* Effect.sleep("200 millis");
    }
  }).pipe(whileReachable);
