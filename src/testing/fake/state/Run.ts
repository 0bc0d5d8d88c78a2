import type * as Fiber from "effect/Fiber";
import type { Connection } from "./Connection.js";
import type { Step } from "./options.js";
import { Reply } from "./Reply.js";
import type { Input } from "./records.js";
import type { Session } from "./Session.js";
import type { ToolCall } from "./ToolCall.js";
import type { Cancel, World } from "./World.js";

/** One active run: what it has done so far, and the events that it sends. */
export class Run {
  readonly reply: Reply = new Reply(this);
  readonly session: Session;
  /** Innermost last. */
  readonly openCalls: Array<ToolCall> = [];
  readonly successfulTools = new Set<string>();
  /** Each runs when the run ends, after its terminal event. */
  readonly onEnd = new Set<(status: string) => void>();
  /** The steps not yet begun, last first. Unknown when `respond` gave a generator. */
  stepsLeft: Array<Step> | undefined;
  fiber: Fiber.RuntimeFiber<unknown> | undefined;
  startedAt: number | undefined;
  calledTools = false;
  ended = false;
  seq = 0;
  private limit: { leftMs: number; since: number; cancel: Cancel; readonly expire: () => void } | undefined;

  constructor(
    readonly world: World,
    readonly id: string,
    readonly input: Input,
  ) {
    this.session = input.session;
  }

  /** Sends a piece of text on both channels. Only the clients that `needsWhole` picks also get the text so far. */
  emitText(
    piece: { readonly delta: string; readonly deltaText: string; readonly itemId: string },
    whole: { readonly text: string; readonly message: object | undefined },
    needsWhole: (client: Connection) => boolean,
  ): void {
    const { delta, deltaText, itemId } = piece;
    const seq = ++this.seq;
    for (const isWhole of [true, false]) {
      const { text, message }: Partial<typeof whole> = isWhole ? whole : {};
      const hears = (client: Connection) =>
        client.follows(this.session.key) && needsWhole(client) === isWhole;
      this.world.publish("agent", hears, () => this.frame(seq, "assistant", { text, delta, itemId }));
      const fields = { seq, state: "delta", deltaText, message };
      this.world.publish("chat", hears, () => chatFrame(this.session, this.id, fields));
    }
  }

  private frame(seq: number, stream: string, data: object): object {
    const { world, session } = this;
    return {
      runId: this.id,
      stream,
      data,
      sessionKey: session.key,
      sessionId: stream === "lifecycle" || stream === "tool" ? session.id : undefined,
      agentId: session.agentId,
      seq,
      ts: world.now(),
      isHeartbeat: this.input.hidden === "heartbeat",
    };
  }

  /** Sends an `agent` event. Stream `tool` goes to the starting connection alone; others may get `session.tool`. */
  emit(stream: string, data: object): void {
    const { world, session } = this;
    const seq = ++this.seq;
    const payload = () => this.frame(seq, stream, data);
    const follows = (client: Connection) => client.follows(session.key);
    if (stream !== "tool") {
      world.publish("agent", follows, payload);
      return;
    }
    const direct = (client: Connection) => client === this.input.sender && client.caps.has("tool-events");
    world.publish("agent", (client) => follows(client) && direct(client), payload);
    world.publish(
      "session.tool",
      (client) => follows(client) && !direct(client) && client.watchesAllSessions,
      payload,
    );
  }

  chat(fields: object): void {
    publishChat(this.world, this.session, this.id, { seq: this.seq, ...fields });
  }

  startTimeLimit(leftMs: number, expire: () => void): void {
    this.limit = { leftMs, expire, since: this.world.now(), cancel: this.world.after(leftMs, expire) };
  }

  /** Stops the run's time limit, and gives a function that lets it run on. */
  pauseTimeLimit(): () => void {
    const { limit } = this;
    this.limit = undefined;
    if (!limit) return () => {};
    limit.cancel();
    const leftMs = limit.leftMs - (this.world.now() - limit.since);
    return () => {
      if (!this.ended) this.startTimeLimit(leftMs, limit.expire);
    };
  }
}

const chatFrame = (session: Session, runId: string, fields: object): object => ({
  runId,
  sessionKey: session.key,
  agentId: session.agentId,
  seq: 1,
  ...fields,
});

export const publishChat = (world: World, session: Session, runId: string, fields: object): void =>
  world.publish(
    "chat",
    (client) => client.follows(session.key),
    () => chatFrame(session, runId, fields),
  );
