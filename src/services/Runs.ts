import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type {
  EventsError,
  GatewayError,
  NotFound,
  OutcomeUnknown,
  RunError,
  StartError,
} from "../domain/errors.js";
import { decodeInput } from "../domain/input.js";
import type { CompletedRun, RunRef, RunResult } from "../domain/RunResult.js";
import { ArtifactStore } from "../environments/ArtifactStore.js";
import { Places } from "../environments/Places.js";
import type { RunInput } from "../environments/params.js";
import { Journal } from "../events/Journal.js";
import { unwrap, unwrapScopedWith } from "../events/unwrap.js";
import type { Custody } from "../runs/ActiveRun.js";
import { Engine } from "../runs/Engine.js";
import { latestRun } from "../runs/find.js";
import { ApprovalHandler, QuestionHandler } from "../runs/handlers.js";
import type { OutputSchema } from "../runs/output.js";
import { AnySchema, planRun } from "../runs/params.js";
import type { RunRecord } from "../runs/RunRecord.js";
import { orRunError } from "../runs/result.js";
import { cancelRun, type Run, runHandle, type WaitOptions, waitFor } from "./Run.js";
import { type EventsOptions, openRunEvents } from "./runEvents.js";
import { listSessionRows } from "./sessionRows.js";

/** How to read a run that was started earlier. */
export interface AttachOptions<A = undefined> {
  /** The schema that the run was started with. */
  readonly output?: OutputSchema<A> | undefined;
  readonly outputRetries?: number | undefined;
}

/** Which runs to list. */
export interface RunFilter {
  /** True for those that are queued or going, false for those that have ended. */
  readonly active?: boolean | undefined;
}

/** Starts and watches runs. Starting, attaching and cancelling need `agent.run`; looking needs that or `session.read`. */
export interface RunsService {
  /** Runs to a completed result; any other ending is a typed error. Interruption stops the run. */
  run<A = undefined>(
    params: RunInput<A>,
  ): Effect.Effect<CompletedRun<A>, StartError | RunError, ApprovalHandler>;
  /** A run's events, the terminal one included; then a bad ending fails as in `run`. Leaving early stops the run. */
  stream<A = undefined>(
    params: RunInput<A>,
  ): Stream.Stream<OpenClawEvent, StartError | EventsError | RunError, ApprovalHandler>;
  /** Starts a run that stops when the `Scope` closes. */
  create<A = undefined>(
    params: RunInput<A>,
  ): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler>;
  /** Starts a run that outlives its caller and the process. Its handler lives as long as the client. */
  start<A = undefined>(params: RunInput<A>): Effect.Effect<Run<A>, StartError, ApprovalHandler>;
  /** Takes up a run that was started earlier, perhaps by another process. Its pending approvals go to the handler. */
  attach<A = undefined>(
    ref: string | RunRef,
    options?: AttachOptions<A>,
  ): Effect.Effect<Run<A>, GatewayError | NotFound, ApprovalHandler>;
  /** A run to look at. */
  get(ref: string | RunRef): Effect.Effect<Run, GatewayError | NotFound>;
  /** The runs that this client knows, and the latest of each session on the Gateway. Needs `session.read`. */
  list(filter?: RunFilter): Effect.Effect<ReadonlyArray<Run>, GatewayError>;
  /** A run's result, of any status. Interrupting this stops nothing. */
  wait(ref: string | RunRef, options?: WaitOptions): Effect.Effect<RunResult, GatewayError | NotFound>;
  /** A run's events, from its start or after a cursor, up to the terminal one. */
  events(ref: string | RunRef, options?: EventsOptions): Stream.Stream<OpenClawEvent, EventsError>;
  /** As `events`, but a bad cursor or id fails before the stream does, while a route can still choose its status. */
  openEvents(
    ref: string | RunRef,
    options?: EventsOptions,
  ): Effect.Effect<Stream.Stream<OpenClawEvent, EventsError>, EventsError>;
  /** Stops a run and its background commands. Without confirmation in 10 seconds, it is `OutcomeUnknown`. */
  cancel(ref: string | RunRef): Effect.Effect<RunResult, GatewayError | NotFound | OutcomeUnknown>;
}

const decodeAttach = decodeInput(
  Schema.Struct({
    output: Schema.optional(AnySchema),
    outputRetries: Schema.optional(Schema.NonNegativeInt),
  }),
  "options",
);
const decodeFilter = decodeInput(Schema.Struct({ active: Schema.optional(Schema.Boolean) }), "filter");

/** The compiler asks for one, but `tsx` and plain JavaScript do not. */
const requiredHandler = Effect.catchAllDefect(ApprovalHandler, () =>
  Effect.dieMessage(
    "A run needs an ApprovalHandler. Provide one, such as ApprovalHandler.denyAll or ApprovalHandler.policy({ allowCommands }).",
  ),
);

const custodyFor = ({
  output,
  outputRetries,
}: AttachOptions<unknown>): Effect.Effect<Custody, never, ApprovalHandler> =>
  Effect.zipWith(requiredHandler, Effect.serviceOption(QuestionHandler), (approvals, questions) => ({
    onApproval: approvals.handle,
    onQuestion: Option.getOrUndefined(questions)?.handle,
    output,
    outputRetries,
  }));

const schemaOf = <A>(params: RunInput<A>): OutputSchema<A> | undefined =>
  typeof params === "string" ? undefined : params.output;

const make = Effect.gen(function* () {
  const engine = yield* Engine;
  const journal = yield* Journal;
  const store = yield* ArtifactStore;
  const placeFor = yield* Places;
  const { connection } = engine.site;

  const begin = <A>(
    params: RunInput<A>,
    owner?: Scope.Scope,
  ): Effect.Effect<RunRecord, StartError, ApprovalHandler> =>
    Effect.gen(function* () {
      const plan = yield* planRun(params, connection.hello().policy);
      yield* connection.requireScope("agent.run");
      return yield* engine.start(plan, yield* placeFor(plan), yield* custodyFor(plan), owner);
    });
  const handle = <A>(record: RunRecord, output?: OutputSchema<A>): Run<A> =>
    runHandle({ engine, journal, store, runs }, record.ref, record, output);
  const resultOf = <A>(
    record: RunRecord,
    params: RunInput<A>,
  ): Effect.Effect<CompletedRun<A>, GatewayError | RunError> =>
    Effect.flatMap(record.wait(undefined), (result) => orRunError(result, schemaOf(params)));

  const runs: RunsService = {
    run: (params) =>
      Effect.scopedWith((scope) =>
        Effect.flatMap(begin(params, scope), (record) => resultOf(record, params)),
      ),
    stream: (params) =>
      unwrapScopedWith((scope) =>
        Effect.gen(function* () {
          const record = yield* begin(params, scope);
          const events = yield* openRunEvents(engine, journal, record.ref, {}, record);
          return Stream.concat(events, Stream.execute(resultOf(record, params)));
        }),
      ),
    create: (params) =>
      Effect.flatMap(Effect.scope, (scope) =>
        Effect.map(begin(params, scope), (record) => handle(record, schemaOf(params))),
      ),
    start: (params) => Effect.map(begin(params), (record) => handle(record, schemaOf(params))),
    attach: (ref, options = {}) =>
      Effect.gen(function* () {
        const custody = yield* custodyFor(yield* decodeAttach(options));
        yield* connection.requireScope("agent.run");
        return handle(yield* engine.find(ref, custody), options.output);
      }),
    get: (ref) => Effect.map(engine.find(ref), (record) => handle(record)),
    list: (filter = {}) =>
      Effect.gen(function* () {
        const { active } = yield* decodeFilter(filter);
        const wanted = (going: boolean): boolean => active === undefined || active === going;
        const sessions = (yield* listSessionRows(connection, {})).filter((row) =>
          wanted(row.hasActiveRun === true),
        );
        const latest = yield* Effect.forEach(sessions, (row) => latestRun(connection, row), {
          concurrency: 8,
        });
        const known = engine.records().filter((record) => record.active?.story.created ?? true);
        const knownIds = new Set(known.map(({ ref }) => ref.runId));
        const others = sessions.flatMap(({ key }, at): Array<Run> => {
          const runId = latest[at];
          if (runId === undefined || knownIds.has(runId)) return [];
          return [
            runHandle({ engine, journal, store, runs }, { runId, sessionKey: key }, undefined, undefined),
          ];
        });
        return [
          ...known
            .filter((record) => wanted(record.active !== undefined))
            .map((record) => handle<undefined>(record)),
          ...others,
        ];
      }),
    wait: (ref, options) => waitFor(engine.find(ref), options),
    events: (ref, options) => unwrap(openRunEvents(engine, journal, ref, options)),
    openEvents: (ref, options) => openRunEvents(engine, journal, ref, options),
    cancel: (ref) => cancelRun(engine, engine.find(ref)),
  };
  return runs;
});

/** Starts and watches runs. */
export class Runs extends Context.Tag("@openclaw/sdk/Runs")<Runs, RunsService>() {
  static readonly layer: Layer.Layer<Runs, never, Engine | Journal | Places | ArtifactStore> = Layer.effect(
    Runs,
    make,
  );
}
