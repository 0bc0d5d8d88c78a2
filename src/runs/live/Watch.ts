import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ConnectionFailed, GatewayError } from "../../domain/errors.js";
import type { Origin } from "../../events/entries.js";
import type { SessionFrame, SessionListener } from "../../gateway/Router.js";
import { maskValue } from "../../gateway/secrets.js";
import type {
  AgentEvent,
  AgentEventData,
  AgentWaitResult,
  ChatEvent,
  HistoryRow,
} from "../../protocol/generated/types.js";
import type { Result } from "../../protocol/methods.js";
import { runStartedBy } from "../../resources/rows.js";
import type { ActiveRun } from "../ActiveRun.js";
import { isFinal } from "../record/verdict.js";
import { HeldFrames } from "./HeldFrames.js";

const agentsOwnStreams: ReadonlySet<string> = new Set(["assistant", "thinking", "tool", "item"]);

/** What the Gateway has shown of the turn that is being followed. */
interface TurnSigns {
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

const noSigns = (): TurnSigns => ({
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
  /** Opens when something happened that calls for a look at the transcript. */
  readonly alarm = Effect.unsafeMakeLatch();
  /** Opens at the last lifecycle frame, just before the transcript is complete. */
  readonly ending = Effect.unsafeMakeLatch();
  #signs = noSigns();
  #gaps = 0;
  #mended = 0;
  #lastSent: string | undefined;
  #adopts: ((event: AgentEvent) => boolean) | undefined;
  #failure: ConnectionFailed | undefined;
  readonly #held = new HeldFrames();

  constructor(readonly run: ActiveRun) {}

  get signs(): Readonly<TurnSigns> {
    return this.#signs;
  }

  /** Counts the gaps. Until the last one is mended, frames are held. */
  get gaps(): number {
    return this.#gaps;
  }

  /** The id of the latest message that anybody was heard to send to the session. */
  get lastSent(): string | undefined {
    return this.#lastSent;
  }

  get behind(): boolean {
    return this.#gaps > this.#mended;
  }

  get failure(): ConnectionFailed | undefined {
    return this.#failure;
  }

  get subscribe(): Effect.Effect<Result<"sessions.messages.subscribe">, GatewayError> {
    const { site, subject, scope } = this.run;
    const includeApprovals = site.connection.hasScope("approval.respond") || undefined;
    const params = { key: subject.sessionKey, includeApprovals };
    return site.connection.call("sessions.messages.subscribe", params, { scope });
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
    this.run.markSent();
    this.gap();
  }

  beginTurn(id: string): void {
    this.run.turns.begin(id);
    this.#signs = noSigns();
    this.run.narrator.nextStep();
    this.ending.unsafeClose();
  }

  /** The turn's frames carry another id than was thought, so all of them so far were passed over. */
  followUnder(wireId: string): void {
    this.run.turns.followUnder(wireId);
    Object.assign(this.#signs, { displaced: false, lifecycle: undefined, wait: undefined });
    this.gap();
  }

  /** From now on, a Gateway run that `isOwn` is followed from its start as a further turn. */
  adopt(isOwn: ((event: AgentEvent) => boolean) | undefined): void {
    this.#adopts = isOwn;
  }

  noteReport(wait: AgentWaitResult): void {
    this.#signs.wait = wait;
  }

  noteDisplaced(): void {
    this.#signs.displaced = true;
  }

  gap(): void {
    this.#gaps++;
    this.#held.take();
    this.run.narrator.loseThread();
    this.alarm.unsafeOpen();
  }

  fail(error: ConnectionFailed): void {
    this.#failure = error;
    this.alarm.unsafeOpen();
  }

  /** The transcript has been retold as of gap number `gaps`, so the frames that waited for it can follow. */
  mend(gaps: number): void {
    this.#mended = gaps;
    if (this.behind) return;
    for (const frame of this.#held.take()) this.tell(frame, true);
  }

  frame(frame: SessionFrame): void {
    if (frame.name === "chat") this.hearChat(frame.payload);
    else if (frame.name === "session.message") this.hearRow(frame.payload.message);
    else if (frame.name === "agent" && frame.payload.stream === "lifecycle")
      this.hearLifecycle(frame.payload);
    else if (!this.behind) this.tell(frame, false);
    else if (!this.#held.add(frame)) this.gap();
  }

  private origin(payload: unknown): Origin | undefined {
    const { site, secrets } = this.run;
    if (site.connection.raw === undefined) return undefined;
    const raw = site.connection.raw(payload);
    return { raw: secrets.isEmpty ? raw : maskValue(raw, (text) => secrets.redact(text)) };
  }

  private tell(frame: SessionFrame, wasHeld: boolean): void {
    if (frame.name !== "agent" && frame.name !== "session.tool") {
      if (wasHeld && this.run.requests.isOvertaken(frame)) return;
      this.run.requests.hear(frame, this.run.turns.wireId, this.origin(frame.payload));
    } else if (frame.payload.runId === this.run.turns.wireId) {
      const { narrator, story } = this.run;
      const { ts, stream } = frame.payload;
      // Another client sent the same key first, and this one began to listen in the middle.
      const missedStart = !story.started && agentsOwnStreams.has(stream);
      const stale = wasHeld ? ts <= narrator.storedUntil : ts < narrator.storedUntil;
      this.#signs.spoke ||= agentsOwnStreams.has(stream);
      this.#signs.namedFiles ||= frame.payload.data.mediaUrls !== undefined;
      if (missedStart) this.gap();
      else narrator.hear(frame.payload, stale, this.origin(frame.payload));
    }
  }

  private hearLifecycle(event: AgentEvent): void {
    const { run } = this;
    if (this.#adopts) {
      this.alarm.unsafeOpen();
      if (event.data.phase === "start" && event.runId !== run.turns.wireId && this.#adopts(event)) {
        this.beginTurn(event.runId);
        run.markSent();
      }
    }
    const signs = this.#signs;
    const { runId, data } = event;
    if (runId !== run.turns.wireId) {
      if (data.phase === "start") signs.lastOther = runId;
      if (data.phase === "start" && signs.displaced) this.alarm.unsafeOpen();
    } else if (data.phase === "start") {
      // Each attempt at the model starts anew, and only an attempt's error can precede one.
      if (signs.began) run.narrator.loseThread();
      if (signs.lifecycle && !isFinal(signs.lifecycle)) signs.lifecycle = undefined;
      signs.began = true;
      run.story.identify(event.sessionId);
      const startedAt = typeof data.startedAt === "number" ? data.startedAt : undefined;
      run.story.tell("run.started", { startedAt }, this.origin(event));
    } else if (data.phase === "end" || data.phase === "error") {
      if (signs.lifecycle === undefined || !isFinal(signs.lifecycle)) signs.lifecycle = data;
      if (!isFinal(data)) return;
      signs.namedFiles ||= /^MEDIA:/m.test(data.terminalReply?.text ?? "");
      if (data.phase === "end" && !data.aborted && !this.behind) run.narrator.closeMessage();
      this.ending.unsafeOpen();
    }
  }

  private hearChat(event: ChatEvent): void {
    const { run } = this;
    const signs = this.#signs;
    if (event.runId === run.turns.wireId && (signs.began || signs.lifecycle)) return;
    if (event.runId === run.turns.id && event.state === "final") {
      if (event.message) signs.notice = event.message;
      else signs.displaced = true;
    }
    // Another run's end may free the session.
    this.alarm.unsafeOpen();
  }

  private hearRow(row: HistoryRow): void {
    const { run } = this;
    const signs = this.#signs;
    this.#lastSent = runStartedBy(row) ?? this.#lastSent;
    if (row.__openclaw?.runId === run.turns.wireId) run.meter.add(row);
    else if (signs.displaced || (row.role === "user" && runStartedBy(row) !== run.turns.id))
      this.alarm.unsafeOpen();
  }
}
