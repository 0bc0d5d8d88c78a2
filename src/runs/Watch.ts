import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ConnectionFailed, GatewayError } from "../domain/errors.js";
import type { Origin } from "../events/entries.js";
import type { SessionFrame, SessionListener } from "../events/Router.js";
import { runStartedBy } from "../events/rows.js";
import type {
  AgentEvent,
  AgentEventData,
  AgentWaitResult,
  ChatEvent,
  HistoryRow,
} from "../protocol/generated/types.js";
import type { Result } from "../protocol/methods.js";
import type { ActiveRun } from "./ActiveRun.js";
import { Requests } from "./Requests.js";
import { despiteLostReplies } from "./stops.js";
import { isFinal } from "./verdict.js";

const agentsOwnStreams: ReadonlySet<string> = new Set(["assistant", "thinking", "tool", "item"]);

/** What the Gateway has shown of the turn that is being followed. */
interface TurnSigns {
  readonly id: string;
  /** The id that its frames carry. */
  wireId: string;
  began: boolean;
  /** It lost a race for the session, and will run later under an id of the Gateway's choosing. */
  displaced: boolean;
  /** The latest other run to begin in the session, which for a displaced turn may be itself. */
  lastOther: string | undefined;
  lifecycle: AgentEventData | undefined;
  /** The latest reply to `agent.wait`. */
  wait: AgentWaitResult | undefined;
  /** What the Gateway answered by itself, without a run. */
  notice: HistoryRow | undefined;
  /** The agent was heard at work. */
  spoke: boolean;
  /** Its reply names files to deliver. */
  namedFiles: boolean;
}

const signsOf = (id: string): TurnSigns => ({
  id,
  wireId: id,
  began: false,
  displaced: false,
  lastOther: undefined,
  lifecycle: undefined,
  wait: undefined,
  notice: undefined,
  spoke: false,
  namedFiles: false,
});

/** Hears a run's session. Frames become events at once, unless some were missed: then they wait for the transcript. */
export class Watch implements SessionListener {
  turn: TurnSigns;
  readonly requests: Requests;
  /** Opens when something happened that calls for a look at the transcript. */
  readonly alarm = Effect.unsafeMakeLatch();
  /** Opens when the end is near: at a stop, or at the last lifecycle frame, just before the transcript is complete. */
  readonly ending = Effect.unsafeMakeLatch();
  /** Counts the gaps. While it is ahead of `mended`, frames are held. */
  gaps = 0;
  private mended = 0;
  private held: Array<SessionFrame> = [];
  failure: ConnectionFailed | undefined;

  constructor(readonly run: ActiveRun) {
    this.turn = signsOf(run.subject.runId);
    this.requests = new Requests(run);
  }

  get behind(): boolean {
    return this.gaps > this.mended;
  }

  get subscribe(): Effect.Effect<Result<"sessions.messages.subscribe">, GatewayError> {
    const { site, subject, scope } = this.run;
    const includeApprovals = site.connection.hasScope("approval.respond") || undefined;
    const params = { key: subject.sessionKey, includeApprovals };
    return despiteLostReplies(site.connection.call("sessions.messages.subscribe", params, { scope }));
  }

  /** Listens until the scope closes. */
  get listen(): Effect.Effect<void, never, Scope.Scope> {
    const { site, subject, scope } = this.run;
    const unsubscribe = site.connection.call(
      "sessions.messages.unsubscribe",
      { key: subject.sessionKey },
      { scope },
    );
    return Effect.asVoid(
      Effect.acquireRelease(
        Effect.sync(() => site.router.listen(subject.sessionKey, this)),
        (leave) => Effect.sync(() => leave() && site.inBackground(unsubscribe)),
      ),
    );
  }

  /** Takes up a run that somebody else sent, from its start. */
  join(): void {
    this.run.join();
    this.run.markSent(this.turn.id);
    this.gap();
  }

  beginTurn(id: string): void {
    this.turn = signsOf(id);
    this.run.narrator.nextStep();
    Effect.runSync(this.ending.close);
  }

  /** The turn's frames carry another id than was thought, so all of them so far were passed over. */
  followUnder(wireId: string): void {
    Object.assign(this.turn, { wireId, displaced: false, lifecycle: undefined, wait: undefined });
    this.gap();
  }

  gap(): void {
    this.gaps++;
    this.held = [];
    this.run.narrator.loseThread();
    this.alarm.unsafeOpen();
  }

  fail(error: ConnectionFailed): void {
    this.failure = error;
    this.alarm.unsafeOpen();
  }

  /** The transcript has been retold as of gap number `gaps`, so the frames that waited for it can follow. */
  mend(gaps: number): void {
    this.mended = gaps;
    if (this.behind) return;
    for (const frame of this.held.splice(0)) this.tell(frame, true);
  }

  frame(frame: SessionFrame): void {
    if (frame.name === "chat") this.hearChat(frame.payload);
    else if (frame.name === "session.message") this.hearRow(frame.payload.message);
    else if (frame.name === "agent" && frame.payload.stream === "lifecycle")
      this.hearLifecycle(frame.payload);
    else if (this.behind) this.held.push(frame);
    else this.tell(frame, false);
  }

  private origin(payload: unknown): Origin | undefined {
    const { raw } = this.run.site.connection;
    return raw && { raw: raw(payload) };
  }

  private tell(frame: SessionFrame, wasHeld: boolean): void {
    if (frame.name !== "agent" && frame.name !== "session.tool") {
      if (wasHeld && this.requests.isOvertaken(frame)) return;
      this.requests.hear(frame, this.turn.wireId, this.origin(frame.payload));
    } else if (frame.payload.runId === this.turn.wireId) {
      const { narrator, story } = this.run;
      const { ts, stream } = frame.payload;
      // Another client sent the same key first, and this one began to listen in the middle.
      const missedStart = !story.started && agentsOwnStreams.has(stream);
      const stale = wasHeld ? ts <= narrator.storedUntil : ts < narrator.storedUntil;
      this.turn.spoke ||= agentsOwnStreams.has(stream);
      this.turn.namedFiles ||= frame.payload.data.mediaUrls !== undefined;
      if (missedStart) this.gap();
      else narrator.hear(frame.payload, stale, this.origin(frame.payload));
    }
  }

  private hearLifecycle(event: AgentEvent): void {
    const { turn, run } = this;
    const { runId, data } = event;
    if (runId !== turn.wireId) {
      if (data.phase === "start") turn.lastOther = runId;
      if (data.phase === "start" && turn.displaced) this.alarm.unsafeOpen();
    } else if (data.phase === "start") {
      // Each attempt at the model starts anew, and only an attempt's error can precede one.
      if (turn.began) run.narrator.loseThread();
      if (turn.lifecycle && !isFinal(turn.lifecycle)) turn.lifecycle = undefined;
      turn.began = true;
      run.subject.sessionId ??= event.sessionId;
      const startedAt = typeof data.startedAt === "number" ? data.startedAt : undefined;
      run.story.tell("run.started", { startedAt }, this.origin(event));
    } else if (data.phase === "end" || data.phase === "error") {
      if (turn.lifecycle === undefined || !isFinal(turn.lifecycle)) turn.lifecycle = data;
      if (!isFinal(data)) return;
      turn.namedFiles ||= /^MEDIA:/m.test(data.terminalReply?.text ?? "");
      if (data.phase === "end" && !data.aborted && !this.behind) run.narrator.closeMessage();
      this.ending.unsafeOpen();
    }
  }

  private hearChat(event: ChatEvent): void {
    const { turn } = this;
    if (event.runId === turn.wireId && (turn.began || turn.lifecycle)) return;
    if (event.runId === turn.id && event.state === "final") {
      if (event.message) turn.notice = event.message;
      else turn.displaced = true;
    }
    // Another run's end may free the session.
    this.alarm.unsafeOpen();
  }

  private hearRow(row: HistoryRow): void {
    const { turn, run } = this;
    if (row.__openclaw?.runId === turn.wireId) for (const observer of run.observers) observer.row?.(row);
    else if (turn.displaced || (row.role === "user" && runStartedBy(row) !== turn.id))
      this.alarm.unsafeOpen();
  }
}
