import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { EventsError, GatewayError, NotFound, OutcomeUnknown, RunError } from "../domain/errors.js";
import { decodeInput, Millis } from "../domain/input.js";
import type { CompletedRun, RunRef, RunResult } from "../domain/RunResult.js";
import type { ToolSpace } from "../domain/Tool.js";
import type { MemoryArtifactStore } from "../environments/ArtifactStore.js";
import type { MemoryJournal } from "../events/Journal.js";
import { unwrap } from "../events/unwrap.js";
import type { EngineService, FindError } from "../runs/Engine.js";
import { type OnApproval, type OnQuestion, withServices } from "../runs/handlers.js";
import type { OutputSchema } from "../runs/output.js";
import type { RunRecord } from "../runs/RunRecord.js";
import { orRunError } from "../runs/result.js";
import { type RunArtifacts, runArtifacts } from "./Artifact.js";
import type { RunsService } from "./Runs.js";
import { type EventsOptions, openRunEvents, textOfEvents } from "./runEvents.js";
import { describeSession, type Session, sessionHandle } from "./Session.js";
import { readToolSpace } from "./toolSpace.js";

/** How long to wait for a run. */
export interface WaitOptions {
  /** After this, the result has the status `accepted` and the run goes on. */
  readonly timeout?: Duration.DurationInput | undefined;
}

/** One run of an agent. `A` is what its `output` schema decodes to. */
export interface Run<A = undefined> {
  readonly id: string;
  readonly sessionKey: string;
  /** Finds the run again, from any process. */
  readonly ref: RunRef;
  /** Its events, from the start or after a cursor, up to the terminal one. */
  events(options?: EventsOptions): Stream.Stream<OpenClawEvent, EventsError>;
  /** Its text as it comes, with a blank line between messages. */
  text(): Stream.Stream<string, EventsError>;
  /** Its result, of any status. Interrupting this stops nothing. */
  wait(options?: WaitOptions): Effect.Effect<RunResult, GatewayError | NotFound>;
  /** Its completed result. Any other ending is a typed error. */
  result(): Effect.Effect<CompletedRun<A>, GatewayError | NotFound | RunError>;
  /** Stops it and its background commands, and gives its result. Needs `agent.run` and the starter's device. */
  cancel(): Effect.Effect<RunResult, GatewayError | NotFound | OutcomeUnknown>;
  /** What it has made so far. Needs `artifacts.read`. */
  readonly artifacts: RunArtifacts;
  /** The session that it runs in. Needs `session.read`. */
  session(): Effect.Effect<Session, GatewayError | NotFound>;
  /** The tools that it has. Needs `agent.read`. */
  toolSpace(): Effect.Effect<ToolSpace, GatewayError | NotFound>;
  /** Replaces the handler for the approvals that no handler has been given yet. */
  onApproval<E = never, R = never>(
    handler: OnApproval<E, R>,
  ): Effect.Effect<void, GatewayError | NotFound, R>;
  /** Likewise for questions. */
  onQuestion<E = never, R = never>(
    handler: OnQuestion<E, R>,
  ): Effect.Effect<void, GatewayError | NotFound, R>;
}

/** What a handle works with. */
export interface RunTools {
  readonly engine: EngineService;
  readonly journal: MemoryJournal;
  readonly store: MemoryArtifactStore;
  readonly runs: RunsService;
}

const decodeWait = decodeInput(Schema.Struct({ timeout: Schema.optional(Millis) }), "options");

export const waitFor = (
  record: Effect.Effect<RunRecord, FindError>,
  options: WaitOptions = {},
): Effect.Effect<RunResult, FindError> =>
  Effect.flatMap(decodeWait(options), ({ timeout }) =>
    Effect.flatMap(record, (found) => found.wait(timeout)),
  );

export const cancelRun = (
  engine: EngineService,
  record: Effect.Effect<RunRecord, FindError>,
): Effect.Effect<RunResult, FindError | OutcomeUnknown> =>
  engine.site.connection.requireScope("agent.run").pipe(
    Effect.andThen(record),
    Effect.flatMap((found) => found.stop("cancelled")),
  );

/** A handle without a `known` record follows its run only once it is asked something. */
export const runHandle = <A>(
  { engine, journal, store, runs }: RunTools,
  ref: RunRef,
  known: RunRecord | undefined,
  output: OutputSchema<A> | undefined,
): Run<A> => {
  const { connection } = known?.site ?? engine.site;
  const held = (): RunRecord | undefined => (known?.lost ? undefined : known);
  const record = Effect.suspend(() =>
    known && !known.lost ? Effect.succeed(known) : engine.find(ref, known?.active?.custody),
  );
  const events: Run<A>["events"] = (options) =>
    unwrap(Effect.suspend(() => openRunEvents(engine, journal, ref, options, held())));
  const handOver = (
    handlers: { onApproval: OnApproval } | { onQuestion: OnQuestion },
  ): Effect.Effect<void, FindError> =>
    Effect.map(record, ({ active }) =>
      active?.takeCustody({
        // A client that only looked at the run leaves the other kind of request to whoever had it.
        onApproval: (request) => Effect.succeed(request.askUser()),
        onQuestion: (request) => Effect.succeed(request.askUser()),
        output,
        outputRetries: undefined,
        ...active.custody,
        ...handlers,
      }),
    );
  return {
    id: ref.runId,
    sessionKey: ref.sessionKey,
    ref,
    events,
    text: () => textOfEvents(events()),
    wait: (options) => waitFor(record, options),
    result: () => Effect.flatMap(waitFor(record), (result) => orRunError(result, output)),
    // A stop is queued even while the run cannot be found anew.
    cancel: () =>
      cancelRun(
        engine,
        Effect.tapError(record, () => Effect.sync(() => known?.active?.stop("cancelled"))),
      ),
    artifacts: runArtifacts(engine, store, ref),
    session: () =>
      Effect.map(describeSession(connection, ref.sessionKey), (summary) =>
        sessionHandle(connection, engine, runs, summary),
      ),
    toolSpace: () => readToolSpace(connection, ref.sessionKey),
    onApproval: (handler) => Effect.flatMap(withServices(handler), (onApproval) => handOver({ onApproval })),
    onQuestion: (handler) => Effect.flatMap(withServices(handler), (onQuestion) => handOver({ onQuestion })),
  };
};
