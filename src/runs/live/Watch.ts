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
import { tellSteer } from "../record/replay.js";
import { isSameId } from "../record/turns.js";
import { isFinal } from "../record/verdict.js";
import { HeldFrames } from "./HeldFrames.js";

const agentsOwnStreams: ReadonlySet<string> = new Set(["assistant", "thinking", "tool", "item"]);

/** What the Gateway has shown of the turn of the run's prompt, or of its latest repair. */
interface TurnSigns {
  began: boolean;
  /** It lost a race for the session, and will run later under an id of the Gateway's choosing. */
  displaced: boolean;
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

const mostUnattributed = 8;

const noSigns = (): TurnSigns => ({
  began: false,
  displaced: false,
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
  #otherStarts = 0;
  #lacksTextSoFar = false;
  #failure: ConnectionFailed | undefined;
  readonly #held = new HeldFrames();
  /** The frames of the latest other turns to begin, by their ids. Only the transcript says if one is this run's. */
  readonly #unattributed = new Map<string, HeldFrames>();

  constructor(readonly run: ActiveRun) {}

  get signs(): Readonly<TurnSigns> {
    return this.#signs;
  }

  /** Counts the gaps. Until the last one is mended, frames are held. */
  get gaps(): number {
    return this.#gaps;
  }

  /** The id of the latest other turn to begin in the session. */
  get lastOther(): string | undefined {
    return [...this.#unattributed.keys()].at(-1);
  }

  /** How often another turn was heard to begin in the session. */
  get otherStarts(): number {
    return this.#otherStarts;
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

  /** Listens until the scope closes. Doing so twice is harmless. */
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
    if (this.#unattributed.has(id)) this.catchUpOn(id);
  }

  /** The turn runs under another id than its message has, because it had to wait for the session. */
  followUnder(wireId: string): void {
    const id = this.fullId(wireId);
    this.run.turns.begin(this.run.turns.id, id);
    Object.assign(this.#signs, { displaced: false, lifecycle: undefined, wait: undefined });
    this.catchUpOn(id);
  }

  /** Follows a further turn that the Gateway began for the run. */
  continueUnder(wireId: string): void {
    const id = this.fullId(wireId);
    this.run.turns.continueUnder(id);
    this.run.narrator.nextStep();
    this.catchUpOn(id);
  }

  hasHeardStartOf(wireId: string): boolean {
    return this.#unattributed.has(this.fullId(wireId));
  }

  private fullId(stored: string): string {
    return [...this.#unattributed.keys()].findLast((id) => isSameId(stored, id)) ?? stored;
  }

  private catchUpOn(id: string): void {
    const frames = this.#unattributed.get(id)?.take();
    this.#unattributed.delete(id);
    if (frames) for (const frame of frames) this.frame(frame);
    else if (!this.behind) this.gap();
  }

  noteReport(wait: AgentWaitResult): void {
    this.#signs.wait = wait;
    if (wait.terminalReply && !this.run.reports.has(this.run.turns.wireId))
      this.run.reports.set(this.run.turns.wireId, wait);
  }

  noteDisplaced(): void {
    this.#signs.displaced = true;
  }

  gap(): void {
    this.#gaps++;
    this.#held.take();
    this.#unattributed.clear();
    this.#lacksTextSoFar = true;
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
    else if (frame.name === "sessions.changed") this.alarm.unsafeOpen();
    else if (this.setAside(frame)) return;
    else if (frame.name === "agent" && frame.payload.stream === "lifecycle")
      this.hearLifecycle(frame.payload);
    else if (!this.behind) this.tell(frame, false);
    else if (!this.#held.add(frame)) this.gap();
  }

  /** Keeps a frame of another turn, if that turn was heard from its start. Says whether it did. */
  private setAside(frame: SessionFrame): boolean {
    const { turns } = this.run;
    const { payload } = frame;
    const id = "runId" in payload ? payload.runId : "request" in payload ? payload.request.runId : undefined;
    if (!id || id === turns.speaking || id === turns.wireId) return false;
    if (frame.name === "agent" && frame.payload.stream === "lifecycle") {
      this.alarm.unsafeOpen();
      if (frame.payload.data.phase === "start" && !this.#unattributed.has(id)) {
        this.#unattributed.set(id, new HeldFrames());
        this.#otherStarts++;
      }
      for (const old of [...this.#unattributed.keys()].slice(0, -mostUnattributed))
        this.#unattributed.delete(old);
    }
    const frames = this.#unattributed.get(id);
    if (frames && !frames.add(frame)) this.#unattributed.delete(id);
    return frames !== undefined;
  }

  /**
   * A newer Gateway sends a message's text so far only once on a socket, and then only pieces. It sends that text
   * again when a second subscription of that socket ends.
   */
  private askForTextSoFar(): void {
    const { site, subject, scope } = this.run;
    const call = (action: string) =>
      site.connection.request({
        method: `sessions.messages.${action}`,
        spec: { scope: "operator.read" },
        params: { key: subject.sessionKey, subscriptionId: subject.runId },
        repeatable: true,
        options: { scope },
      });
    site.inBackground(Effect.andThen(call("subscribe"), call("unsubscribe")));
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
      this.run.requests.hear(frame, this.run.turns.speaking, this.origin(frame.payload));
    } else if (frame.payload.runId === this.run.turns.speaking) {
      const { narrator, story } = this.run;
      const { ts, stream } = frame.payload;
      // Another client sent the same key first, and this one began to listen in the middle.
      const missedStart = !story.started && agentsOwnStreams.has(stream);
      const stale = wasHeld ? ts <= narrator.storedUntil : ts < narrator.storedUntil;
      this.#signs.spoke ||= agentsOwnStreams.has(stream);
      this.#signs.namedFiles ||= frame.payload.data.mediaUrls !== undefined;
      if (this.#lacksTextSoFar && stream === "assistant") {
        this.#lacksTextSoFar = false;
        if (frame.payload.data.text === undefined) this.askForTextSoFar();
      }
      if (stream === "usage" && !stale) this.run.meter.addReported(frame.payload.data);
      if (missedStart) this.gap();
      else narrator.hear(frame.payload, stale, this.origin(frame.payload));
    }
  }

  private hearLifecycle(event: AgentEvent): void {
    const { run } = this;
    const { runId, data } = event;
    if (runId !== run.turns.wireId && runId !== run.turns.speaking) return;
    const signs = runId === run.turns.wireId ? this.#signs : undefined;
    const isSpeaking = runId === run.turns.speaking;
    if (data.phase === "start") {
      // Each attempt at the model starts anew, and only an attempt's error can precede one.
      if (isSpeaking) run.narrator.loseThread();
      if (signs?.lifecycle && !isFinal(signs.lifecycle)) signs.lifecycle = undefined;
      if (signs) signs.began = true;
      run.story.identify(event.sessionId);
      const startedAt = typeof data.startedAt === "number" ? data.startedAt : undefined;
      run.story.tell("run.started", { startedAt }, this.origin(event));
    } else if (data.phase === "end" || data.phase === "error") {
      if (signs && (signs.lifecycle === undefined || !isFinal(signs.lifecycle))) signs.lifecycle = data;
      if (!isFinal(data)) return;
      if (data.terminalReply) run.reports.set(runId, data);
      if (signs) signs.namedFiles ||= /^MEDIA:/m.test(data.terminalReply?.text ?? "");
      if (isSpeaking && data.phase === "end" && !data.aborted && !this.behind) run.narrator.closeMessage();
      (signs ? this.ending : this.alarm).unsafeOpen();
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
    if (row.role === "user" && !this.behind && run.story.started) tellSteer(run, row);
    const isOwn = isSameId(row.__openclaw?.runId, run.turns.speaking);
    if (isOwn && !this.behind) run.narrator.hearResult(row);
    if (isOwn) run.meter.add(row);
    else if (signs.displaced || (row.role === "user" && runStartedBy(row) !== run.turns.id))
      this.alarm.unsafeOpen();
  }
}
