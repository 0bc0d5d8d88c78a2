import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, SessionBusy } from "../domain/errors.js";
import { stripMarks } from "../domain/marks.js";
import type { RunRef } from "../domain/RunResult.js";
import type { AgentEventData } from "../protocol/generated/types.js";
import type { Outgoing } from "./exact/Outgoing.js";
import { Meter } from "./limits/Meter.js";
import { Children, type FindChild } from "./live/Children.js";
import { Steering } from "./live/Steering.js";
import { Stop } from "./live/Stop.js";
import { Turns } from "./live/Turns.js";
import { RunSecrets } from "./RunSecrets.js";
import { RunHandlers } from "./requests/RunHandlers.js";
import type { Site } from "./Site.js";
import { Narrator } from "./story/Narrator.js";
import { Requests } from "./story/Requests.js";
import type { RunSubject, Story } from "./story/Story.js";

export interface CompanionBinding {
  /** The companion holds the run's calls, in place of the session's mode. */
  readonly gated: boolean;
  /** The Gateway process that holds it. A restart loses every binding. */
  readonly bootId: string | undefined;
  /** The companion keeps the session apart from the others, and out of the Gateway's clean-up of worktrees. */
  readonly confined: boolean;
  /** The Gateway's variables that the companion empties for the run's commands. */
  readonly emptied: ReadonlyArray<string>;
  /** Binds it again. Gives false if the run is stopped while it waits for its session. */
  readonly renew: Effect.Effect<boolean, GatewayError | SessionBusy>;
}

/** The parts of a run that this client holds until it ends. Each part is the only writer of its state. */
export class ActiveRun {
  readonly narrator: Narrator;
  readonly turns: Turns;
  readonly requests: Requests = new Requests(this);
  readonly handlers = new RunHandlers();
  readonly meter = new Meter();
  readonly steering: Steering;
  /** The Gateway's reports of the ends of turns, by the ids in their frames. */
  readonly reports = new Map<string, Pick<AgentEventData, "terminalReply">>();
  readonly children: Children;
  readonly stop = new Stop(() => {
    const { inFlight } = this.turns;
    return inFlight === undefined
      ? undefined
      : this.#site.stops.send(this.ref, inFlight, this.steering.unread);
  });
  /** Done once the run is known to be queued or going. It is never done for a run that had ended when it was found. */
  readonly underWay = Deferred.unsafeMake<void>(FiberId.none);
  /** Opens once the Gateway has stopped working on the run, which is before its environment is released. */
  readonly halted = Effect.unsafeMakeLatch();
  /** Opens once the Gateway has the run's prompt, from this client or from another that used the same key. */
  readonly withGateway = Effect.unsafeMakeLatch();
  readonly #warnings = new Set<string>();
  /** The warnings for the run's result. */
  readonly warnings: ReadonlySet<string> = this.#warnings;
  /** Set once this client has bound the run to the companion. */
  binding: CompanionBinding | undefined;
  /** Why every command of the run is denied, without asking its handler. */
  commandRefusal: string | undefined;
  /** Set once this client has prepared the run's first message. */
  outgoing: Outgoing | undefined;
  #site: Site;
  #joined = false;

  constructor(
    site: Site,
    readonly story: Story,
    findChild: FindChild,
    readonly secrets = new RunSecrets(),
  ) {
    this.#site = site;
    this.children = new Children(findChild, this.meter);
    this.steering = new Steering(this);
    this.turns = new Turns(story.subject.runId);
    this.narrator = new Narrator(story.subject.runId, story, this.clean, (text) =>
      Math.max(this.secrets.unfinished(text), this.#site.connection.unfinishedSecret(text)),
    );
  }

  get site(): Site {
    return this.#site;
  }

  get subject(): Readonly<RunSubject> {
    return this.story.subject;
  }

  get ref(): RunRef {
    return { runId: this.subject.runId, sessionKey: this.subject.sessionKey };
  }

  /** Somebody else sent the prompt. */
  get joined(): boolean {
    return this.#joined;
  }

  /** A client that may only read can still follow a run. */
  get scope(): AppScope {
    return this.#site.connection.hasScope("agent.run") ? "agent.run" : "session.read";
  }

  /** A client that has a run's handlers, or has asked it to stop, also stops its work and notes its ending. */
  get isInCharge(): boolean {
    return (
      this.scope === "agent.run" && (this.handlers.current !== undefined || this.stop.cause !== undefined)
    );
  }

  /** Masks credentials and the run's secrets in a log line or an error. */
  readonly redact = (text: string): string => this.secrets.redact(this.#site.connection.redact(text));

  /** The same for what agents and tools write. */
  readonly redactContent = (text: string): string =>
    this.secrets.redactContent(this.#site.connection.redactContent(text));

  /** Also takes the SDK's marks out. */
  readonly clean = (text: string): string => this.redactContent(stripMarks(text));

  /** Puts a run that has not begun on an environment's own Gateway. */
  moveTo(site: Site, sessionKey: string): void {
    this.#site = site;
    this.story.moveTo(sessionKey);
  }

  /** Somebody else started the run. So it goes on when this caller is interrupted, closes or runs out of budget. */
  join(): void {
    this.#joined = true;
    if (this.stop.cause === "abandoned" || this.stop.cause === "closed" || this.stop.cause === "budget")
      this.stop.withdraw();
  }

  markSent(): void {
    this.turns.markSent();
    // Closing the client stops only the runs that were not yet sent.
    if (this.stop.cause === "closed") this.stop.withdraw();
    this.stop.deliver();
  }

  warn(warning: string): void {
    this.#warnings.add(warning);
  }

  halt(): void {
    this.steering.close();
    this.turns.close();
    this.halted.unsafeOpen();
  }
}
