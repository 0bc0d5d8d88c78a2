import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Predicate from "effect/Predicate";
import * as Scope from "effect/Scope";
import type { OpenClawEvent } from "../domain/Event.js";
import type { RunRef } from "../domain/RunResult.js";
import { readerBehind } from "../events/Reader.js";
import { OpenClaw, type OpenClawService } from "../OpenClaw.js";
import type { Run } from "../services/Run.js";
import type { EventsOptions, RunEvents } from "../services/runEvents.js";
import { type Extras, makeCover, splitExtras } from "./cover.js";
import { Desk } from "./Desk.js";
import { close, iterate, nextEvents, settle } from "./settle.js";
import type { Abortable, Client, Handlers, RunInput } from "./types.js";

const isRun = (value: unknown): value is Run<unknown> => Predicate.hasProperty(value, "toolSpace");

const makeClient = (oc: OpenClawService, defaults: Handlers, clientScope: Scope.CloseableScope): Client => {
  /** Those of the runs that are going. */
  const desks = new Map<string, Desk>();
  const openDesk = (ref: string | RunRef): void =>
    desks.get(typeof ref === "string" ? ref : ref?.runId)?.open();
  const runScopes = Effect.runSync(Scope.fork(clientScope, ExecutionStrategy.parallel));
  const newScope = (): Scope.CloseableScope =>
    Effect.runSync(Scope.fork(runScopes, ExecutionStrategy.sequential));

  /** Gives a call the handlers and the scope that starting a run takes. The scope lasts as long as that run. */
  const start = <A>(
    call: Effect.Effect<A, unknown, unknown>,
    extras: Extras,
    waits: boolean,
    scope = newScope(),
  ): Promise<A> => {
    const { onApproval = defaults.onApproval, onQuestion = defaults.onQuestion, signal } = extras;
    const desk = new Desk({ onApproval, onQuestion });
    if (waits) desk.open();
    const provided = Effect.provide(call, Context.add(desk.handlers, Scope.Scope, scope)) as Effect.Effect<
      A,
      unknown
    >;
    const keepWhileGoing = (exit: Exit.Exit<A, unknown>): Effect.Effect<void> => {
      if (Exit.isFailure(exit) || !isRun(exit.value)) return Scope.close(scope, Exit.void);
      const run = exit.value;
      if (!desks.has(run.id)) desks.set(run.id, desk);
      const ended = Effect.ensuring(
        run.wait(),
        Effect.sync(() => desks.delete(run.id)),
      );
      const end = (): Promise<void> => close(scope);
      return Effect.sync(() => void settle(ended, signal).then(end, end));
    };
    return settle(Effect.onExit(provided, keepWhileGoing), signal);
  };

  /** Reads a run's stream, then what comes `afterwards`. One generator, because each more costs a promise an event. */
  async function* read(
    open: () => Promise<RunEvents>,
    signal: AbortSignal | undefined,
    afterwards?: () => Promise<unknown>,
    atLast?: () => Promise<unknown>,
  ): AsyncGenerator<OpenClawEvent> {
    try {
      const stream = await open();
      const reader = readerBehind(stream);
      if (reader === undefined) yield* iterate(stream, signal);
      else {
        for (let events = await nextEvents(reader, signal); events; events = await nextEvents(reader, signal))
          for (const event of events) yield event;
      }
      await afterwards?.();
    } finally {
      await atLast?.();
    }
  }

  const events = (ref: string | RunRef, given?: EventsOptions & Abortable): AsyncIterable<OpenClawEvent> => ({
    [Symbol.asyncIterator]: () => {
      const [options, { signal }] = splitExtras(given);
      openDesk(ref);
      return read(() => settle(oc.runs.openEvents(ref, options), signal), signal);
    },
  });

  const stream = (input: RunInput<unknown>): AsyncIterable<OpenClawEvent> => ({
    [Symbol.asyncIterator]: () => {
      const [params, extras] = splitExtras(input);
      let run: Run<unknown>;
      let scope: Scope.CloseableScope;
      const open = async (): Promise<RunEvents> => {
        scope = newScope();
        run = await start(oc.runs.create(params), extras, true, scope);
        return settle(oc.runs.openEvents(run.ref), extras.signal);
      };
      return read(
        open,
        extras.signal,
        () => settle(run.result(), extras.signal),
        () => close(scope),
      );
    },
  });

  /** Waiting on a run shows that no handler is still to come. */
  const waiting =
    (ref: (...args: Array<never>) => string | RunRef, call: unknown) =>
    (...args: Array<never>): unknown => {
      openDesk(ref(...args));
      return (call as (...args: Array<never>) => unknown)(...args);
    };

  const runHandle = (run: Run<unknown>): object => {
    const covered = cover(run);
    const handOver =
      (tray: "approvals" | "questions", take: (desk: Desk) => Effect.Effect<void, unknown>) =>
      (handler: never): void => {
        const known = desks.get(run.id);
        const desk = known ?? new Desk({});
        desk[tray].open(handler);
        if (!known)
          Effect.runFork(
            Effect.catchAll(take(desk), (error) => Effect.logWarning(`The handler was not set. ${error}`)),
          );
      };
    return {
      ...covered,
      events: (options?: EventsOptions & Abortable) => events(run.ref, options),
      text: waiting(() => run.id, covered.text),
      wait: waiting(() => run.id, covered.wait),
      result: waiting(() => run.id, covered.result),
      onApproval: handOver("approvals", (desk) => run.onApproval(desk.approvals.handle)),
      onQuestion: handOver("questions", (desk) => run.onQuestion(desk.questions.handle)),
    };
  };

  const cover = makeCover({ start, handle: (value) => (isRun(value) ? runHandle(value) : undefined) });
  const covered = cover(oc);
  const runs = covered.runs as Record<string, unknown>;
  const byRef = (ref: string | RunRef): string | RunRef => ref;
  const closeClient = (): Promise<void> => close(clientScope);
  return {
    ...covered,
    runs: {
      ...runs,
      stream,
      events,
      wait: waiting(byRef, runs.wait),
      openEvents: waiting(byRef, runs.openEvents),
    },
    close: closeClient,
    [Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose")]: closeClient,
  } as unknown as Client;
};

/** Builds a client's layer, and covers its services. */
export const connectWith = async <Options extends Handlers & Abortable>(
  layerOf: (options: Options) => Layer.Layer<OpenClaw, unknown>,
  given: Options,
): Promise<Client> => {
  const [options, { signal, ...handlers }] = splitExtras(given);
  const scope = Effect.runSync(Scope.make());
  const build = Effect.onError(Layer.buildWithScope(layerOf(options), scope), () =>
    Scope.close(scope, Exit.void),
  );
  return makeClient(Context.get(await settle(build, signal), OpenClaw), handlers, scope);
};
