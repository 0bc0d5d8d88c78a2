// Runs, a run and a session each hand out the others, so their types stand together.

import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import type { HistoryOptions, HistoryPage } from "../domain/Conversation.js";
import type { OpenClawEvent } from "../domain/Event.js";
import type {
  EventsError,
  GatewayError,
  JournalUnavailable,
  NotFound,
  OutcomeUnknown,
  RunEnded,
  RunError,
  SessionBusy,
  StartError,
  Unsupported,
} from "../domain/errors.js";
import type { CompletedRun, Message, RunRef, RunResult } from "../domain/RunResult.js";
import type { Compaction, SessionSummary } from "../domain/Session.js";
import type { OutputSchema } from "../domain/shape.js";
import type { ToolSpace } from "../domain/Tool.js";
import type { AnyAppTool, AppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler, OnApproval, OnQuestion } from "../handlers/handlers.js";
import type { PartialOutput } from "../runs/output/partialOutput.js";
import type { ForkOptions } from "../sessions/fork.js";
import type { RunArtifacts } from "./Artifact.js";
import type { RunInput } from "./RunParams.js";
import type { EventsOptions } from "./runEvents.js";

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
  /** The JSON of its typed output, as the model writes it. A run that does not complete fails this as it fails `result`. */
  partialOutput(): Stream.Stream<PartialOutput<A>, EventsError | RunError>;
  /** Its result, of any status. Interrupting this stops nothing. */
  wait(options?: WaitOptions): Effect.Effect<RunResult, GatewayError | NotFound>;
  /** Its completed result. Any other ending is a typed error. */
  result(): Effect.Effect<CompletedRun<A>, GatewayError | NotFound | RunError>;
  /** Stops it and its background commands, and gives its result. Needs `agent.run` and the starter's device. */
  cancel(): Effect.Effect<RunResult, GatewayError | NotFound | OutcomeUnknown>;
  /** What it has made so far. Needs `artifacts.read`. */
  readonly artifacts: RunArtifacts;
  /** Adds a message to the run, at most once. Before its start or during a question, it is held and sent later. */
  steer(input: string): Effect.Effect<void, GatewayError | NotFound | OutcomeUnknown | RunEnded>;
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

/** How to compact a session. */
export interface CompactOptions {
  /** Keeps this many of the transcript's last lines, instead of having the model sum it up. */
  readonly maxLines?: number | undefined;
}

export type StopError = GatewayError | NotFound | OutcomeUnknown;

/** What can be done to a session. Each call fails with `NotFound` once the session is gone. */
export interface SessionCalls {
  /** Starts a run in it, as `runs.create` does. Needs `agent.run`. */
  send<A = undefined, T extends AnyAppTool = never>(
    input: RunInput<A, T>,
  ): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler | ServicesOf<T>>;
  /** Runs in it to a completed result, as `runs.run` does. Needs `agent.run`. */
  run<A = undefined, T extends AnyAppTool = never>(
    input: RunInput<A, T>,
  ): Effect.Effect<CompletedRun<A>, StartError | RunError, ApprovalHandler | ServicesOf<T>>;
  /** All of them, oldest first. Needs `session.read`. */
  messages(): Effect.Effect<ReadonlyArray<Message>, GatewayError | NotFound>;
  /** A page of what the user and the agent said and did. Needs `session.read`. */
  history(options?: HistoryOptions): Effect.Effect<HistoryPage, GatewayError | NotFound>;
  /** Copies it into a new session. Needs `session.write`. */
  fork(options?: ForkOptions): Effect.Effect<Session, StopError | SessionBusy | Unsupported>;
  /** Drops a user's message and all after it. `before` is the id of that message, or of its run. Needs `session.write`. */
  rewind(options: { readonly before: string }): Effect.Effect<void, StopError | SessionBusy | Unsupported>;
  /** Shortens what the model is given. Needs `session.write` and `admin`. */
  compact(options?: CompactOptions): Effect.Effect<Compaction, StopError | SessionBusy>;
  /** Stops its active and queued runs, and tells whether one was going on. Needs `session.write`. */
  abort(): Effect.Effect<{ readonly aborted: boolean }, StopError>;
  /** Stops its runs and puts it away. Its messages stay readable. Needs `session.write`. */
  archive(): Effect.Effect<void, StopError>;
  /** Brings it back from the archive, with its worktree if it had one. Needs `session.write`. */
  restore(): Effect.Effect<void, GatewayError | NotFound>;
  /**
   * Stops its runs and removes it, with its runs in the durable journal. `erased` says that the companion has also removed
   * the archives and uploads that the Gateway would keep. Needs `session.write`.
   */
  delete(): Effect.Effect<{ readonly erased: boolean }, StopError | JournalUnavailable>;
}

/** A conversation with an agent. Its fields are as they stood when it was read. */
export interface Session extends SessionSummary, SessionCalls {}

/** How to read a run that was started earlier. */
export interface AttachOptions<A = undefined, T extends AnyAppTool = AppTool> {
  /** The tools that the run was started with. This client then runs them. */
  readonly tools?: ReadonlyArray<T> | undefined;
  /** The schema that the run was started with. */
  readonly output?: OutputSchema<A> | undefined;
  readonly outputRetries?: number | undefined;
}

/** Which runs to list. */
export interface RunFilter {
  /** True for those that are queued or going, false for those that have ended. */
  readonly active?: boolean | undefined;
  /** Gives all of this session's runs, newest first, and not only each session's latest. */
  readonly sessionKey?: string | undefined;
}

/** Starts and watches runs. Starting, attaching and cancelling need `agent.run`; looking needs that or `session.read`. */
export interface RunsService {
  /**
   * Runs to a completed result; any other ending is a typed error. Interruption stops the run.
   *
   * @example
   * import { isRetryable, Runs } from "@openclaw/sdk";
   * import { Effect } from "effect";
   * const answer = Effect.flatMap(Runs, (runs) => runs.run("Sum up CHANGELOG.md")).pipe(
   *   Effect.timeout("2 minutes"),
   *   Effect.retry({ times: 2, while: isRetryable }),
   * );
   */
  run<A = undefined, T extends AnyAppTool = never>(
    params: RunInput<A, T>,
  ): Effect.Effect<CompletedRun<A>, StartError | RunError, ApprovalHandler | ServicesOf<T>>;
  /** A run's events, the terminal one included; then a bad ending fails as in `run`. Leaving early stops the run. */
  stream<A = undefined, T extends AnyAppTool = never>(
    params: RunInput<A, T>,
  ): Stream.Stream<OpenClawEvent, StartError | EventsError | RunError, ApprovalHandler | ServicesOf<T>>;
  /** Starts a run that stops when the `Scope` closes. */
  create<A = undefined, T extends AnyAppTool = never>(
    params: RunInput<A, T>,
  ): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler | ServicesOf<T>>;
  /** Starts a run that outlives its caller and the process. Its handler lives as long as the client. */
  start<A = undefined, T extends AnyAppTool = never>(
    params: RunInput<A, T>,
  ): Effect.Effect<Run<A>, StartError, ApprovalHandler | ServicesOf<T>>;
  /** Takes up a run that was started earlier, perhaps by another process. Its pending approvals go to the handler. */
  attach<A = undefined, T extends AnyAppTool = never>(
    ref: string | RunRef,
    options?: AttachOptions<A, T>,
  ): Effect.Effect<Run<A>, GatewayError | NotFound, ApprovalHandler | ServicesOf<T>>;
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
