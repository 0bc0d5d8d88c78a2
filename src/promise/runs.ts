import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { OpenClawEvent } from "../domain/Event.js";
import type { CompletedRun, RunRef } from "../domain/RunResult.js";
import { readerBehind } from "../events/Reader.js";
import type { ApprovalHandler, QuestionHandler } from "../handlers/handlers.js";
import { unlessItMayHaveActed } from "../runs/retry.js";
import type * as Handles from "../services/handles.js";
import type * as Params from "../services/RunParams.js";
import type { EventsOptions, RunEvents } from "../services/runEvents.js";
import { coveredBy, iterable, listOf, promised, splitExtras } from "./calls.js";
import { coverArtifact } from "./handles.js";
import { PendingHandlers } from "./PendingHandlers.js";
import { close, iterate, nextEvents, settle } from "./settle.js";
import type { Abortable, Client, Handlers, Run, RunInput, RunToEnd, Session, StartRun } from "./types.js";

type Needs = ApprovalHandler | QuestionHandler | Scope.Scope;
type Starts<Out> = Effect.Effect<Out, unknown, Needs>;

/**
 * Reads a run's stream, and then runs `afterwards`. It is one generator, because each further one would cost a promise
 * for every event.
 */
async function* read(
  open: () => Promise<RunEvents>,
  { signal, own }: Abortable & { readonly own?: boolean },
  afterwards?: () => Promise<unknown>,
  atLast?: () => Promise<unknown>,
): AsyncGenerator<OpenClawEvent> {
  let opened = false;
  try {
    const stream = await open();
    opened = true;
    const reader = readerBehind(stream);
    if (reader === undefined) yield* iterate(stream, signal);
    else {
      for (let events = await nextEvents(reader, signal); events; events = await nextEvents(reader, signal))
        for (const event of events) yield event;
    }
    await afterwards?.();
  } catch (error) {
    throw own && opened && error instanceof Error ? unlessItMayHaveActed(error) : error;
  } finally {
    await atLast?.();
  }
}

/** The calls that start runs, and the handles that lead to them. Each run gets handlers and a scope. */
export const coverRuns = (
  service: Handles.RunsService,
  defaults: Handlers,
  clientScope: Scope.CloseableScope,
) => {
  /** The handlers of the runs that are going, by run id. */
  const handlersByRun = new Map<string, PendingHandlers>();
  const handlersOf = (ref: string | RunRef): PendingHandlers | undefined =>
    handlersByRun.get(
      String(typeof ref === "string" ? ref : ref?.runId)
        .trim()
        .toLowerCase(),
    );
  const runScopes = Effect.runSync(Scope.fork(clientScope, ExecutionStrategy.parallel));
  const newScope = (): Scope.CloseableScope =>
    Effect.runSync(Scope.fork(runScopes, ExecutionStrategy.sequential));
  const newHandlers = ({
    onApproval = defaults.onApproval,
    onQuestion = defaults.onQuestion,
  }: Handlers): PendingHandlers => new PendingHandlers({ onApproval, onQuestion });

  /** The scope lasts as long as the run. */
  const start = <A>(
    call: Starts<Handles.Run<A>>,
    pending: PendingHandlers,
    signal: AbortSignal | undefined,
    scope = newScope(),
  ): Promise<Handles.Run<A>> => {
    const keepWhileGoing = (exit: Exit.Exit<Handles.Run<A>, unknown>): Effect.Effect<void> => {
      if (Exit.isFailure(exit)) return Scope.close(scope, Exit.void);
      const run = exit.value;
      if (!handlersByRun.has(run.id)) handlersByRun.set(run.id, pending);
      const ended = Effect.ensuring(
        run.wait(),
        Effect.sync(() => handlersByRun.delete(run.id)),
      );
      const end = (): Promise<void> => close(scope);
      return Effect.sync(() => void settle(ended, signal).then(end, end));
    };
    return settle(
      Effect.onExit(Effect.provide(call, Context.add(pending.handlers, Scope.Scope, scope)), keepWhileGoing),
      signal,
    );
  };

  const starting =
    (call: <A>(input: Params.RunInput<A>) => Starts<Handles.Run<A>>): StartRun =>
    async (input) => {
      const [params, extras] = splitExtras(input);
      return coverRun(await start(call(params), newHandlers(extras), extras.signal), true);
    };

  const toEnd =
    (
      call: <A>(input: Params.RunInput<A>) => Effect.Effect<CompletedRun<A>, unknown, ApprovalHandler>,
    ): RunToEnd =>
    (input) => {
      const [params, extras] = splitExtras(input);
      const pending = newHandlers(extras);
      pending.open();
      return settle(Effect.provide(call(params), pending.handlers), extras.signal);
    };

  /** Waiting on a run shows that no handler is still to come. */
  const waiting =
    <Args extends Array<unknown>, Out>(
      call: (...args: Args) => Out,
      ref: (...args: Args) => string | RunRef,
    ) =>
    (...args: Args): Out => {
      handlersOf(ref(...args))?.open();
      return call(...args);
    };

  const events = (
    ref: string | RunRef,
    given?: EventsOptions & Abortable,
    own = false,
  ): AsyncIterable<OpenClawEvent> => ({
    [Symbol.asyncIterator]: () => {
      const [options, { signal }] = splitExtras(given);
      handlersOf(ref)?.open();
      const opened = service.openEvents(ref, options);
      return read(() => settle(own ? Effect.mapError(opened, unlessItMayHaveActed) : opened, signal), {
        signal,
        own,
      });
    },
  });

  const stream = <A>(input: RunInput<A>): AsyncIterable<OpenClawEvent> => ({
    [Symbol.asyncIterator]: () => {
      const [params, { signal, ...handlers }] = splitExtras(input);
      let run: Handles.Run<A>;
      let scope: Scope.CloseableScope;
      const open = async (): Promise<RunEvents> => {
        const pending = newHandlers(handlers);
        pending.open();
        scope = newScope();
        run = await start(service.create(params), pending, signal, scope);
        return settle(Effect.mapError(service.openEvents(run.ref), unlessItMayHaveActed), signal);
      };
      return read(
        open,
        { signal, own: true },
        () => settle(run.result(), signal),
        () => close(scope),
      );
    },
  });

  const coverRun = <A>(run: Handles.Run<A>, own = false): Run<A> => {
    const id = (): string => run.id;
    /** The run may be using other handlers, or none, if this handle did not start it. */
    const handOver = (take: (pending: PendingHandlers) => Effect.Effect<void, unknown>): void => {
      const taken = take(handlersOf(run.id) ?? new PendingHandlers({}));
      Effect.runFork(
        Effect.catchAll(taken, (error) => Effect.logWarning(`The handler was not set. ${error}`)),
      );
    };
    return {
      ...run,
      events: (options) => events(run.ref, options, own),
      text: waiting(iterable(run.text), id),
      partialOutput: waiting(iterable(run.partialOutput), id),
      wait: waiting(promised(run.wait), id),
      result: waiting(promised(run.result), id),
      cancel: promised(run.cancel),
      steer: promised(run.steer),
      artifacts: {
        list: listOf(run.artifacts.list, coverArtifact),
        get: coveredBy(run.artifacts.get, coverArtifact),
      },
      session: coveredBy(run.session, coverSession),
      toolSpace: promised(run.toolSpace),
      onApproval: (handler) => handOver(({ approvals }) => run.onApproval(approvals.open(handler).handle)),
      onQuestion: (handler) => handOver(({ questions }) => run.onQuestion(questions.open(handler).handle)),
    };
  };

  const coverSession = (session: Handles.Session): Session => ({
    ...session,
    send: starting(session.send),
    run: toEnd(session.run),
    fork: coveredBy(session.fork, coverSession),
    messages: promised(session.messages),
    history: promised(session.history),
    rewind: promised(session.rewind),
    compact: promised(session.compact),
    abort: promised(session.abort),
    archive: promised(session.archive),
    restore: promised(session.restore),
    delete: promised(session.delete),
  });

  const runs: Client["runs"] = {
    run: toEnd(service.run),
    create: starting(service.create),
    start: starting(service.start),
    stream,
    // A request that is already waiting must reach a handler that comes now.
    attach: async (ref, given) => {
      const [options, extras] = splitExtras(given);
      const pending = handlersOf(ref) ?? newHandlers(extras);
      if (extras.onApproval) pending.approvals.open(extras.onApproval);
      if (extras.onQuestion) pending.questions.open(extras.onQuestion);
      return coverRun(await start(service.attach(ref, options), pending, extras.signal));
    },
    get: coveredBy(service.get, coverRun),
    list: listOf(service.list, coverRun),
    wait: waiting(promised(service.wait), (...[ref]) => ref),
    events: (ref, options) => events(ref, options),
    openEvents: waiting(
      coveredBy(service.openEvents, (opened) => iterate(opened)),
      (...[ref]) => ref,
    ),
    cancel: promised(service.cancel),
  };

  return { runs, starting, coverSession };
};
