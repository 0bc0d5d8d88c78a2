import { Deferred, Effect, Stream } from "effect";
import {
  ApprovalHandler,
  type CompletedRun,
  type OpenClawEvent,
  type Run,
  RunBlocked,
  type RunParams,
} from "../../src/index.js";
import type { ModelStep } from "../rig/scriptedModel.js";
import type { Client } from "./namespaces.js";
import { expectWellFormed } from "./wellFormed.js";

export const approveAll = ApprovalHandler.layer((request) => Effect.succeed(request.approveOnce()));

export const exec = (command: string, rest: ModelStep = {}): ModelStep => ({
  tool: "exec",
  args: { command },
  ...rest,
});

/** A run's whole stream, checked, with its result. */
export const wholeRun = (run: Pick<Run<unknown>, "events">) =>
  Effect.map(Stream.runCollect(run.events()), (chunk) => {
    const events = [...chunk];
    return { events, result: expectWellFormed(events) };
  });

export const dataOf = (events: ReadonlyArray<OpenClawEvent>, type: OpenClawEvent["type"]): any[] =>
  events.filter((event) => event.type === type).map(({ data }) => data);

/** Runs to any ending, with the given handlers. */
export const play = (oc: Client, params: string | RunParams<unknown>, handlers = approveAll) =>
  oc.runs.create(params).pipe(
    Effect.flatMap((run) => Effect.map(wholeRun(run), (whole) => ({ ...whole, run }))),
    Effect.provide(handlers),
  );

/** A handler that never answers, and says when it was asked and when it was interrupted. */
export const stuckHandler = <Request>() =>
  Effect.map(Effect.all([Deferred.make<Request>(), Deferred.make<void>()]), ([asked, interrupted]) => ({
    handle: (request: Request) =>
      Effect.onInterrupt(Effect.andThen(Deferred.succeed(asked, request), Effect.never), () =>
        Deferred.succeed(interrupted, undefined),
      ),
    asked: Deferred.await(asked),
    interrupted: Deferred.await(interrupted),
  }));

export const askWhere = (rest: object = {}): ModelStep => {
  const options = [{ label: "Oslo" }, { label: "Lima" }];
  const questions = [{ id: "where", header: "Place", question: "Where?", options, ...rest }];
  return { tool: "tool_call", args: { id: "ask_user", args: { questions } } };
};

/** Gives a run's result also if the run ended at a denial. */
export const orBlocked = <A, E, R>(run: Effect.Effect<CompletedRun<A>, E, R>) =>
  Effect.catchAll(run, (error) =>
    error instanceof RunBlocked ? Effect.succeed(error.result as CompletedRun<A>) : Effect.fail(error),
  );
