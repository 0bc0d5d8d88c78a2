import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import * as Tracer from "effect/Tracer";
import { OpenClawCore } from "../Core.js";
import type { GatewayError, RunError, StartError } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { CompletedRun } from "../domain/RunResult.js";
import { AnySchema, type OutputSchema } from "../domain/shape.js";
import { unwrap, unwrapScopedWith } from "../events/unwrap.js";
import { type AnyAppTool, AppTools } from "../handlers/AppTool.js";
import { ApprovalHandler, QuestionHandler } from "../handlers/handlers.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { listSessionRows } from "../resources/sessions.js";
import { latestRun } from "../runs/find.js";
import type { RunRecord } from "../runs/RunRecord.js";
import { CallingRun } from "../runs/requests/CallingRun.js";
import type { HandlerSet } from "../runs/requests/RunHandlers.js";
import { orRunError } from "../runs/result.js";
import { planRun } from "../runs/start/params.js";
import { runIdsIn } from "./conversation.js";
import type { AttachOptions, Run, RunsService } from "./handles.js";
import { cancelRun, runHandle, waitFor } from "./Run.js";
import type { RunInput } from "./RunParams.js";
import { openRunEvents } from "./runEvents.js";

const decodeAttach = decodeInput(
  Schema.Struct({
    tools: Schema.optional(AppTools),
    output: Schema.optional(AnySchema),
    outputRetries: Schema.optional(Schema.NonNegativeInt),
  }),
  "options",
);
const decodeFilter = decodeInput(
  Schema.Struct({ sessionKey: Schema.optional(Name), active: Schema.optional(Schema.Boolean) }),
  "filter",
);

/** The compiler asks for one, but `tsx` and plain JavaScript do not. */
const requiredHandler = Effect.catchAllDefect(ApprovalHandler, () =>
  Effect.dieMessage(
    "A run needs an ApprovalHandler. Provide one, such as ApprovalHandler.denyAll or ApprovalHandler.policy({ allowCommands }).",
  ),
);

/** The client whose run called a tool. The tool's own `Runs` may be another client's, or missing. */
export class CallingClient extends Context.Tag("@openclaw/sdk/CallingClient")<CallingClient, RunsService>() {}

/** A tool gets its caller's services, but its span and its calling run come from the run that calls it. */
const servicesForTools = (services: Context.Context<never>, runs: RunsService): Context.Context<never> =>
  (services as Context.Context<Tracer.ParentSpan | CallingRun>).pipe(
    Context.omit(Tracer.ParentSpan, CallingRun),
    Context.add(CallingClient, runs),
  );

const handlersFor = (
  runs: RunsService,
  { output, outputRetries, tools }: AttachOptions<unknown, AnyAppTool>,
): Effect.Effect<HandlerSet, never, ApprovalHandler> =>
  Effect.zipWith(requiredHandler, Effect.context<never>(), (approvals, services) => {
    const questions = Option.getOrUndefined(Context.getOption(services, QuestionHandler));
    return {
      onApproval: approvals.handle,
      onQuestion: questions?.handle,
      asksQuestions: questions && (questions.isSet?.() ?? true),
      deniedTools: approvals.deniedTools,
      answersForRun: true,
      output,
      outputRetries,
      tools,
      services: tools && servicesForTools(services, runs),
    };
  });

const schemaOf = <A>(params: RunInput<A, AnyAppTool>): OutputSchema<A> | undefined =>
  typeof params === "string" ? undefined : params.output;

const make = Effect.gen(function* () {
  const core = yield* OpenClawCore;
  const { connection, engine, driverFor } = core;

  const begin = <A>(
    params: RunInput<A, AnyAppTool>,
    owner?: Scope.Scope,
  ): Effect.Effect<RunRecord, StartError, ApprovalHandler> =>
    Effect.gen(function* () {
      const given = yield* planRun(params, connection.hello().policy);
      // A run without an owner is meant to outlive this process, which it cannot do while it waits here for its session.
      const ifBusy = given.ifBusy ?? (owner ? "queue" : "wait");
      const plan = { ...given, ifBusy, isolation: given.isolation ?? core.isolation };
      yield* connection.requireScope("agent.run");
      return yield* engine.start(plan, yield* driverFor(plan), yield* handlersFor(runs, plan), owner);
    });
  const handle = <A>(record: RunRecord, output?: OutputSchema<A>): Run<A> =>
    runHandle(core, runs, record.ref, record, output);
  const resultOf = <A>(
    record: RunRecord,
    params: RunInput<A, AnyAppTool>,
  ): Effect.Effect<CompletedRun<A>, GatewayError | RunError> =>
    record.wait(undefined).pipe(Effect.flatMap((result) => orRunError(result, schemaOf(params))));

  const listIn = Effect.fnUntraced(function* (
    sessionKey: string,
    active: boolean | undefined,
  ): Effect.fn.Return<ReadonlyArray<Run>, GatewayError> {
    const all = (yield* runIdsIn(core, sessionKey, active === true)).map((runId) =>
      runHandle<undefined>(core, runs, { runId, sessionKey }),
    );
    if (active === undefined) return all;
    const going = new Set(
      yield* Effect.filter(active ? all : yield* listIn(sessionKey, true), ({ ref }) =>
        engine.find(ref).pipe(
          Effect.flatMap((record) => record.resultIfEnded),
          Effect.map((result) => result === undefined),
          Effect.catchTag("NotFound", () => Effect.succeed(false)),
        ),
      ).pipe(Effect.map((found) => found.map(({ id }) => id))),
    );
    return all.filter(({ id }) => going.has(id) === active);
  });

  const runs: RunsService = {
    run: (params) =>
      Effect.scopedWith((scope) =>
        Effect.flatMap(begin(params, scope), (record) => resultOf(record, params)),
      ),
    stream: (params) =>
      unwrapScopedWith((scope) =>
        Effect.gen(function* () {
          const record = yield* begin(params, scope);
          return Stream.concat(handle(record).events(), Stream.execute(resultOf(record, params)));
        }),
      ),
    create: (params) =>
      Effect.flatMap(Effect.scope, (scope) =>
        Effect.map(begin(params, scope), (record) => handle(record, schemaOf(params))),
      ),
    start: (params) => Effect.map(begin(params), (record) => handle(record, schemaOf(params))),
    attach: (ref, options = {}) =>
      Effect.gen(function* () {
        const handlers = yield* handlersFor(runs, yield* decodeAttach(options));
        yield* connection.requireScope("agent.run");
        return handle(
          yield* engine.find(ref, {
            ...handlers,
            attachedAt: handlers.tools && (yield* Clock.currentTimeMillis),
          }),
          options.output,
        );
      }),
    get: (ref) => Effect.map(engine.find(ref), (record) => handle(record)),
    list: (filter = {}) =>
      Effect.gen(function* () {
        const { active, sessionKey } = yield* decodeFilter(filter);
        if (sessionKey !== undefined)
          return yield* listIn(yield* canonicalKey(connection, sessionKey), active);
        const wanted = (going: boolean): boolean => active === undefined || active === going;
        const sessions = (yield* listSessionRows(connection, {})).filter((row) =>
          wanted(row.hasActiveRun === true),
        );
        const latest = yield* Effect.forEach(sessions, (row) => latestRun(connection, row), {
          concurrency: 8,
        });
        const known = engine.registry.records.filter((record) => record.active?.story.created ?? true);
        const knownIds = new Set(known.map(({ ref }) => ref.runId));
        const others = sessions.flatMap(({ key }, at): Array<Run> => {
          const runId = latest[at];
          if (runId === undefined || knownIds.has(runId)) return [];
          return [runHandle(core, runs, { runId, sessionKey: key })];
        });
        return [
          ...known
            .filter((record) => wanted(record.active !== undefined))
            .map((record) => handle<undefined>(record)),
          ...others,
        ];
      }),
    wait: (ref, options) => waitFor(engine.find(ref), options),
    events: (ref, options) => unwrap(openRunEvents(core, ref, options)),
    openEvents: (ref, options) => openRunEvents(core, ref, options),
    cancel: (ref) => cancelRun(engine, engine.find(ref)),
  };
  return runs;
});

/**
 * Starts and watches runs.
 *
 * @example
 * import { Runs } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Runs, (runs) => runs.list({ active: true }));
 */
export class Runs extends Context.Tag("@openclaw/sdk/Runs")<Runs, RunsService>() {
  static readonly layer: Layer.Layer<Runs, never, OpenClawCore> = Layer.effect(Runs, make);
}
