import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import type { AppScope } from "../domain/AppScope.js";
import type { EventData, OpenClawEvent } from "../domain/Event.js";
import type { GatewayError } from "../domain/errors.js";
import { stripMarks } from "../domain/marks.js";
import type { RunRef } from "../domain/RunResult.js";
import type { MemoryJournal } from "../events/Journal.js";
import type { Log } from "../events/Log.js";
import { Narrator } from "../events/Narrator.js";
import { Story } from "../events/Story.js";
import { makeSecrets, type Secrets } from "../gateway/secrets.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import type { OnApproval, OnQuestion } from "./handlers.js";
import type { OutputSchema } from "./output.js";
import type { RunLimits } from "./params.js";
import type { Site } from "./Site.js";
import { agentOf } from "./session.js";

/** `abandoned`: whoever owned the run was interrupted. A limit's name: the run passed it. */
export type StopCause = "cancelled" | "abandoned" | "timeout" | keyof RunLimits;

/** What a caller who answers for a run brings to it. */
export interface Custody {
  readonly onApproval: OnApproval;
  readonly onQuestion: OnQuestion | undefined;
  readonly output: OutputSchema<unknown> | undefined;
  readonly outputRetries: number | undefined;
}

/** Hears a run's events, but for the pieces of text, and the rows of its model calls. */
export interface RunObserver {
  readonly event?: (event: OpenClawEvent) => void;
  readonly row?: (row: HistoryRow) => void;
  readonly custody?: () => void;
  readonly stop?: () => void;
}

/** What this client holds of a run until it ends. */
export class ActiveRun {
  readonly story: Story;
  readonly narrator: Narrator;
  readonly subject: {
    runId: string;
    sessionKey: string;
    agentId: string | undefined;
    sessionId: string | undefined;
  };
  readonly observers = new Set<RunObserver>();
  /** The reasons that the handler gave, by approval id. */
  readonly reasons = new Map<string, string>();
  /** Opens once the Gateway has stopped working on the run, which is before its environment is released. */
  readonly halted = Effect.unsafeMakeLatch();
  /** Absent for a run that this client only looks at. */
  custody: Custody | undefined;
  /** Gets every event, for a durable journal. */
  sink: ((event: OpenClawEvent) => void) | undefined;
  /** Somebody else started it. */
  joined = false;
  /** Its ending was read from the transcript after a gap. */
  endedUnheard = false;
  /** The id of the turn that the Gateway has, or may have. */
  sentTurn: string | undefined;
  stopCause: StopCause | undefined;
  /** Fails if the Gateway refuses the stop that is being asked for. */
  stopRefusal = Deferred.unsafeMake<never, GatewayError>(FiberId.none);
  private secretAnswers: Secrets | undefined;
  private readonly stopAsked = Effect.unsafeMakeLatch();

  constructor(
    { runId, sessionKey }: RunRef,
    public site: Site,
    journal: MemoryJournal,
    log: Log,
    told?: ReadonlyArray<OpenClawEvent>,
  ) {
    this.subject = { runId, sessionKey, agentId: agentOf(sessionKey), sessionId: undefined };
    this.story = new Story((type, data, origin) => {
      if (type === "assistant.delta" && origin === undefined) {
        const piece = journal.appendPiece(log, this.subject, data as EventData<"assistant.delta">);
        this.sink?.(piece.event);
        return;
      }
      const event = journal.append(log, this.subject, type, data, origin);
      this.sink?.(event);
      if (type !== "assistant.delta") for (const observer of this.observers) observer.event?.(event);
    }, told);
    this.narrator = new Narrator(runId, this.story, this.clean);
  }

  /** Takes the SDK's marks, credentials and secret answers out of free text. */
  readonly clean = (text: string): string => {
    const cleaned = this.site.connection.redactContent(stripMarks(text));
    return this.secretAnswers?.redact(cleaned) ?? cleaned;
  };

  /** The question's tool repeats the answer in its result, and so may the agent. */
  readonly keepSecret = (answer: string): void => {
    this.secretAnswers ??= makeSecrets([]);
    this.secretAnswers.add(answer);
    this.site.connection.addSecret(answer);
  };

  get ref(): RunRef {
    return { runId: this.subject.runId, sessionKey: this.subject.sessionKey };
  }

  /** A client that may only read can still follow a run. */
  get scope(): AppScope {
    return this.site.connection.hasScope("agent.run") ? "agent.run" : "session.read";
  }

  takeCustody(custody: Custody): void {
    this.custody = custody;
    for (const observer of this.observers) observer.custody?.();
  }

  /** The run turned out to be somebody else's, so its would-be owner's interruption does not stop it. */
  join(): void {
    this.joined = true;
    if (this.stopCause === "abandoned") this.withdrawStop();
  }

  markSent(turnId: string): void {
    this.sentTurn = turnId;
    if (this.stopCause) this.sendStop();
  }

  stop(cause: StopCause): void {
    if (cause === "abandoned" && this.joined) return;
    this.stopCause ??= cause;
    this.stopAsked.unsafeOpen();
    this.sendStop();
    for (const observer of this.observers) observer.stop?.();
  }

  /** Runs a step that is safe to break off. It gives `None` if the run is stopped first. */
  unlessStopped<A, E, R>(step: Effect.Effect<A, E, R>): Effect.Effect<Option.Option<A>, E, R> {
    return Effect.suspend(() =>
      this.stopCause
        ? Effect.succeedNone
        : Effect.raceFirst(Effect.asSome(step), Effect.as(this.stopAsked.await, Option.none())),
    );
  }

  private sendStop(): void {
    if (this.sentTurn === undefined) return;
    this.site.stops.send(this.ref, this.sentTurn).addObserver((exit) => {
      const error = exit._tag === "Failure" && exit.cause._tag === "Fail" ? exit.cause.error : undefined;
      if (error === undefined || error._tag === "ConnectionFailed") return;
      Deferred.unsafeDone(this.stopRefusal, Effect.fail(error));
      this.withdrawStop();
    });
  }

  private withdrawStop(): void {
    this.stopCause = undefined;
    this.stopRefusal = Deferred.unsafeMake(FiberId.none);
    Effect.runSync(this.stopAsked.close);
  }
}
