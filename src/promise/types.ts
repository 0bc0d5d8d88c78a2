import type * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import type { ApprovalAnswer, ApprovalRequest } from "../domain/Approval.js";
import type { OpenClawEvent } from "../domain/Event.js";
import type { QuestionReply, QuestionRequest } from "../domain/Question.js";
import type { CompletedRun, RunRef, RunResult } from "../domain/RunResult.js";
import { type BuiltInProviders, builtInProviders } from "../environments/builtIn.js";
import type { CursorOptions } from "../events/Feeds.js";
import type { GenerateParams, Generation } from "../generation/params.js";
import type { OpenClawService } from "../OpenClaw.js";
import type { Method, Params as MethodParams, Result } from "../protocol/methods.js";
import type { Agent as EffectAgent } from "../services/Agents.js";
import type { Approval as EffectApproval } from "../services/Approvals.js";
import type { Artifact as EffectArtifact, RunArtifacts } from "../services/Artifact.js";
import type { Environment as EffectEnvironment } from "../services/Environments.js";
import type { GatewayCallOptions } from "../services/Gateway.js";
import type {
  AttachOptions,
  Run as EffectRun,
  Session as EffectSession,
  WaitOptions,
} from "../services/handles.js";
import type { Question as EffectQuestion } from "../services/Questions.js";
import type { RunParams as EffectRunParams } from "../services/RunParams.js";
import type { EventsOptions } from "../services/runEvents.js";
import type { Task as EffectTask, TaskCancellation } from "../services/Tasks.js";

/** Options that take an `AbortSignal`. An aborted call throws the signal's reason. */
export interface Abortable {
  readonly signal?: AbortSignal | undefined;
}

/** `signal` aborts when the request expires, is cancelled or is answered elsewhere. */
export type Handler<Request, Answer> = (
  request: Request,
  context: { readonly signal: AbortSignal },
) => Answer | PromiseLike<Answer>;

/** A request waits for a handler until the run is first waited on or read. With none by then, it is refused. */
export interface Handlers {
  /** If it throws, the request is denied. */
  readonly onApproval?: Handler<ApprovalRequest, ApprovalAnswer> | undefined;
  /** If it throws, the question is cancelled. */
  readonly onQuestion?: Handler<QuestionRequest, QuestionReply> | undefined;
}

/** What to run. `signal` stops the run, except in `runs.start`. */
export interface RunParams<A = undefined> extends EffectRunParams<A>, Handlers, Abortable {}

/** A string stands for `{ input }`. */
export type RunInput<A = undefined> = string | RunParams<A>;

/** A handle of the Effect API as the Promise API gives it. Plain data stays as it is. */
export type Covered<A> =
  A extends EffectRun<infer Output>
    ? Run<Output>
    : A extends EffectAgent
      ? Agent
      : A extends EffectSession
        ? Session
        : A extends EffectTask
          ? Task
          : A extends EffectArtifact
            ? Artifact
            : A extends EffectApproval
              ? Approval
              : A extends EffectQuestion
                ? Question
                : A extends EffectEnvironment
                  ? Environment
                  : A extends TaskCancellation
                    ? Omit<A, "task"> & { readonly task: Task }
                    : A extends Stream.Stream<infer Item, unknown>
                      ? AsyncIterable<Item>
                      : A extends ReadonlyArray<infer Item>
                        ? ReadonlyArray<Covered<Item>>
                        : A;

/** An Effect as a Promise, and a Stream as an async iterable. */
export type Settled<A> =
  A extends Effect.Effect<infer Value, unknown, unknown>
    ? Promise<Covered<Value>>
    : A extends Stream.Stream<infer Item, unknown, unknown>
      ? AsyncIterable<Item>
      : A;

/** A service or handle, with each call settled. `Own` holds the calls whose types are generic or take a signal. */
export type Promised<Service, Own = unknown> = Own & {
  readonly [Name in keyof Service as Exclude<Name, keyof Own>]: Service[Name] extends (
    ...args: infer Args
  ) => infer Out
    ? (...args: Args) => Settled<Out>
    : Service[Name];
};

/** One run of an agent. */
export interface Run<A = undefined>
  extends Promised<
    Omit<EffectRun<A>, "events" | "wait" | "result" | "artifacts" | "onApproval" | "onQuestion">
  > {
  /** Its events, up to the terminal one. Leaving the loop stops nothing. */
  events(options?: EventsOptions & Abortable): AsyncIterable<OpenClawEvent>;
  /** Its result, of any status. `signal` stops only the waiting. */
  wait(options?: WaitOptions & Abortable): Promise<RunResult>;
  /** Its completed result. Any other ending is thrown. */
  result(): Promise<CompletedRun<A>>;
  readonly artifacts: Promised<RunArtifacts>;
  /** Replaces the handler for the approvals that no handler has been given yet. */
  onApproval(handler: Handler<ApprovalRequest, ApprovalAnswer>): void;
  /** Likewise for questions. */
  onQuestion(handler: Handler<QuestionRequest, QuestionReply>): void;
}

/** Starts a run, which stops when its `signal` aborts or the client closes. */
export type StartRun = <A = undefined>(input: RunInput<A>) => Promise<Run<A>>;

/** Runs to a completed result, and throws any other ending. */
export type RunToEnd = <A = undefined>(input: RunInput<A>) => Promise<CompletedRun<A>>;

/** An agent, as it stood when it was read. */
export interface Agent extends Promised<EffectAgent, { readonly run: StartRun }> {}
/** A conversation with an agent. */
export interface Session
  extends Promised<EffectSession, { readonly send: StartRun; readonly run: RunToEnd }> {}
/** Background work on the Gateway. */
export interface Task extends Promised<EffectTask> {}
/** Something that a run made. */
export interface Artifact extends Promised<EffectArtifact> {}
/** A request for permission. */
export interface Approval extends Promised<EffectApproval> {}
/** A request for information. */
export interface Question extends Promised<EffectQuestion> {}
/** A machine that can run sessions. */
export interface Environment extends Promised<EffectEnvironment> {}
/** The built-in values for a run's `environment` parameter. */
export const Environment: BuiltInProviders = builtInProviders;

/** The calls whose types a mapping cannot carry. */
export interface GenericCalls {
  readonly runs: {
    readonly run: RunToEnd;
    readonly create: StartRun;
    /** Starts a run that outlives the client. */
    start<A = undefined>(input: RunInput<A>): Promise<Run<A>>;
    /** A run's events; then a bad ending is thrown. Leaving the loop stops the run. */
    stream<A = undefined>(input: RunInput<A>): AsyncIterable<OpenClawEvent>;
    attach<A = undefined>(ref: string | RunRef, options?: AttachOptions<A> & Handlers): Promise<Run<A>>;
    wait(ref: string | RunRef, options?: WaitOptions & Abortable): Promise<RunResult>;
    events(ref: string | RunRef, options?: EventsOptions & Abortable): AsyncIterable<OpenClawEvent>;
  };
  readonly sessions: { send<A = undefined>(key: string, input: RunInput<A>): Promise<Run<A>> };
  readonly models: {
    /** One answer of a model, with no tools and no session. `signal` stops the model. */
    generate<A = undefined>(params: string | (GenerateParams<A> & Abortable)): Promise<Generation<A>>;
  };
  readonly gateway: {
    call<M extends Method>(
      method: M,
      params: MethodParams<M>,
      options?: GatewayCallOptions & Abortable,
    ): Promise<Result<M>>;
    /** The Gateway's own events, from now on. */
    events(options?: Abortable): Settled<OpenClawService["gateway"]["events"]>;
    /** The connection's state now, and then each change. */
    status(options?: Abortable): Settled<OpenClawService["gateway"]["status"]>;
    hello(): Settled<OpenClawService["gateway"]["hello"]>;
  };
}

/** Every namespace of the Effect API. */
export type Namespaces = {
  readonly [Name in Exclude<keyof OpenClawService, "events">]: Promised<
    OpenClawService[Name],
    Name extends keyof GenericCalls ? GenericCalls[Name] : unknown
  >;
};

/** A connected client. Its calls throw the errors of the Effect API. */
export interface Client extends Namespaces, AsyncDisposable {
  /** Everything that this client sees, from now on or after a cursor. */
  events(options?: CursorOptions & Abortable): AsyncIterable<OpenClawEvent>;
  /** Stops the runs that it owns, and disconnects. */
  close(): Promise<void>;
}
