import * as Arr from "effect/Array";
import type { Connection } from "./Connection.js";
import { withoutTags } from "./masking.js";
import type { Run } from "./Run.js";
import type { Attachment } from "./records.js";
import type { Block, Message, Row } from "./rows.js";
import { textBlocks, usageOf } from "./rows.js";
import { splitModel } from "./Session.js";

const INPUT_TOKENS = 100;
/** About how much text the frames of one burst may carry together. */
const BURST_CHARS = 16_000_000;

/** What one model call used. */
export interface CallUsage {
  /** Without the cached ones. Default: 100. */
  readonly inputTokens?: number | undefined;
  /** Default: one for each piece of text. */
  readonly outputTokens?: number | undefined;
  readonly cacheReadTokens?: number | undefined;
  /** Default: $1 and $2 for a million tokens in and out. 0 is a model without prices. */
  readonly costUsd?: number | undefined;
}

/** The assistant's side of a run: the message being written, on both text channels and in the transcript. */
export class Reply {
  /** The current message, as far as it was streamed. */
  text = "";
  /** The messages streamed so far, as the `chat` channel joins them. */
  chatText = "";
  /** Files to deliver with the last message. */
  readonly attachments: Array<Attachment> = [];
  /** Of the current model call. */
  usage: CallUsage = {};
  stopReason: "stop" | "length" = "stop";
  private held: Array<string> = [];
  /** The clients that were sent the last piece. */
  private listeners: ReadonlySet<Connection> = new Set();
  private shown = "";
  private thinking = "";
  private tokens = 0;
  private totalTokens = 0;
  private turn = 1;
  private streamId: string | undefined;

  constructor(private readonly run: Run) {}

  think(delta: string): void {
    this.flush();
    this.thinking += delta;
    this.run.emit("thinking", { text: this.thinking, delta });
  }

  count(tokens: number): void {
    this.tokens += tokens;
  }

  /** Text that comes at once is never streamed if a tool call follows: it is only that call's preamble. */
  hold(pieces: ReadonlyArray<string>): void {
    this.held = this.held.concat(pieces);
  }

  flush(): void {
    const pieces = this.held.splice(0);
    // Each frame repeats all text before it. Like the Gateway, the fake joins what comes at once.
    const perFrame = Math.ceil((pieces.length * pieces.join("").length) / BURST_CHARS);
    for (const joined of Arr.chunksOf(pieces, perFrame)) this.stream(joined.join(""));
  }

  stream(piece: string): void {
    const { run } = this;
    this.text += piece;
    // The Gateway holds white space back until more text follows.
    const text = withoutTags(this.text).trim();
    const delta = text.slice(this.shown.length);
    if (!delta || text === "NO_REPLY") return;
    const first = this.shown === "";
    const deltaText = first && this.chatText ? `\n\n${delta}` : delta;
    this.shown = text;
    this.chatText += deltaText;
    this.streamId ??= run.world.newId();
    const { world, session } = run;
    const repeats = !world.isNewer && world.options.cumulativeText !== "first-frame";
    run.emitText(
      { delta, deltaText, itemId: `${this.streamId}:${this.turn}` },
      { text, message: this.chatMessage() },
      (client) => repeats || first || !this.listeners.has(client),
    );
    if (!repeats)
      this.listeners = new Set([...world.connections].filter((client) => client.follows(session.key)));
  }

  chatMessage(): object | undefined {
    if (!this.chatText) return undefined;
    return { role: "assistant", content: textBlocks(this.chatText), timestamp: this.run.world.now() };
  }

  /** Ends the current message with a tool call. Of a call to a tool that does not exist, only the text is stored. */
  endWithCall(id: string, name: string, args: unknown, exists: boolean): void {
    const text = (this.text + this.held.splice(0).join("")).trim();
    const preamble = text ? { text, itemId: `commentary-0-${this.run.world.next()}` } : undefined;
    for (const phase of preamble ? ["update", "end"] : []) {
      const item = {
        kind: "preamble",
        title: "Preamble",
        phase,
        progressText: text,
        itemId: preamble?.itemId,
      };
      this.run.emit("item", item);
    }
    if (exists)
      this.store([{ type: "toolCall", id, name, arguments: args }], { stopReason: "toolUse", preamble });
    else {
      this.next();
      if (text) this.run.session.append({ role: "assistant", content: textBlocks(text) }, this.run.id);
    }
  }

  /** Ends the current message as an answer. `NO_REPLY` leaves no row. */
  end(): Row | undefined {
    this.flush();
    if (this.text.trim() === "NO_REPLY") {
      this.text = "";
      return undefined;
    }
    const text = withoutTags(this.text).replace(/\sNO_REPLY$/, "");
    const hadDirective = this.text.includes("[[reply_to_current]]") && !text.includes("[[reply_to_current]]");
    const delivery = hadDirective && { openclawDelivery: { replyToCurrent: true } };
    return this.store(text ? textBlocks(text) : [], { stopReason: this.stopReason, ...delivery });
  }

  private next(): void {
    this.totalTokens += this.tokens;
    this.text = this.shown = this.thinking = "";
    this.tokens = 0;
    this.usage = {};
    this.turn++;
    this.run.emit("usage", { outputTokens: this.totalTokens });
  }

  private store(blocks: Array<Block>, fields: Partial<Message>): Row {
    const { run, thinking } = this;
    const { inputTokens = INPUT_TOKENS, outputTokens = this.tokens, cacheReadTokens, costUsd } = this.usage;
    const [provider, model] = splitModel(run.session.model);
    this.next();
    const content = thinking ? [{ type: "thinking", thinking }, ...blocks] : blocks;
    const usage = usageOf(inputTokens, outputTokens, cacheReadTokens, costUsd);
    return run.session.append(
      { role: "assistant", content, api: "openai-completions", provider, model, usage, ...fields },
      run.id,
    );
  }
}
