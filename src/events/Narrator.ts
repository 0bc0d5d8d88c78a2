import * as Predicate from "effect/Predicate";
import { maskValue } from "../gateway/secrets.js";
import type { AgentEvent, AgentEventData, HistoryRow } from "../protocol/generated/types.js";
import { isNoSuchTool } from "./effects.js";
import type { Origin } from "./entries.js";
import { blocksOf, storedAt, textOf } from "./rows.js";
import type { Story, ToldMessage } from "./Story.js";

/** A slice keeps the whole of its parent string alive; this does not. */
const detached = (text: string): string => structuredClone(text);

const exitCodeOf = (result: unknown): number | undefined => {
  const details = Predicate.hasProperty(result, "details") ? result.details : undefined;
  return Predicate.hasProperty(details, "exitCode") && typeof details.exitCode === "number"
    ? details.exitCode
    : undefined;
};

/**
 * Turns a run's frames and stored rows into its text and tool events.
 *
 * Frames and rows share no id for a message. So a message is named by its place, which both reveal: how
 * many tool calls and turns came before it (its `step`), and how many messages since the last of those.
 */
export class Narrator {
  private step = 0;
  private messagesInStep = 0;
  private streaming: { readonly itemId: unknown; readonly message: ToldMessage; length: number } | undefined;
  /** Some models use one tool call id again and again. */
  private uses = new Map<string, number>();
  /** When the newest row that was retold was stored. Older frames have nothing to add. */
  storedUntil = 0;

  constructor(
    private readonly runId: string,
    private readonly story: Story,
    /** Takes credentials and marks out of free text. */
    private readonly clean: (text: string) => string,
  ) {}

  /** The id that events give to the latest call with this id on the wire. */
  callId(wireId: string): string {
    const uses = this.uses.get(wireId) ?? 1;
    return uses === 1 ? wireId : `${wireId}#${uses}`;
  }

  /** Frames were missed, or the model starts over: the next text says where the open message stands. */
  loseThread(): void {
    if (this.streaming) this.messagesInStep--;
    this.streaming = undefined;
  }

  nextStep(): void {
    this.closeMessage();
    this.step++;
    this.messagesInStep = 0;
  }

  /** `stale` frames are older than the rows that were retold. */
  hear({ stream, data }: AgentEvent, stale: boolean, origin: Origin | undefined): void {
    if (stream === "tool") this.hearTool(data, stale, origin);
    else if (stale) return;
    else if (stream === "assistant") this.hearText(data, origin);
    else if (stream === "thinking") this.hearThought(data, origin);
    else if (stream === "item" && data.kind === "preamble" && data.phase === "end") {
      // It has lost its line breaks, so it stands in only for a message that was not streamed.
      if (this.streaming) this.closeMessage();
      else this.tellWhole(this.nextMessageId(), data.progressText ?? "", origin);
    }
  }

  /** Tells whatever the stored rows of each turn so far add. Gives the ids of the stored messages. */
  retell(turns: ReadonlyArray<ReadonlyArray<HistoryRow>>, origin: Origin | undefined): Set<string> {
    const stored = new Set<string>();
    const called = new Set<string>();
    const live = { step: this.step, count: this.messagesInStep, streaming: this.streaming, uses: this.uses };
    this.streaming = undefined;
    this.uses = new Map();
    this.step = -1;
    for (const rows of turns) {
      this.nextStep();
      const said: Array<string> = [];
      for (const row of rows) {
        this.storedUntil = Math.max(this.storedUntil, storedAt(row));
        const text = row.role === "assistant" && row.stopReason !== "error" ? ownText(row, said) : "";
        if (text !== "") {
          const id = this.nextMessageId();
          said.push(text);
          stored.add(id);
          this.tellWhole(id, text, origin);
        }
        this.retellTools(row, called, origin);
      }
    }
    // Frames can be ahead of the rows.
    if (live.step > this.step || (live.step === this.step && live.count > this.messagesInStep)) {
      [this.step, this.messagesInStep, this.streaming] = [live.step, live.count, live.streaming];
      for (const [id, uses] of live.uses) this.uses.set(id, Math.max(uses, this.uses.get(id) ?? 0));
    }
    return stored;
  }

  /** Withdraws text that was streamed but not kept. With `keepLast`, a bad ending keeps its cut-off message. */
  settle(stored: ReadonlySet<string>, keepLast: boolean): void {
    const last = [...this.story.messages.keys()].at(-1);
    for (const { id, text } of this.story.messages.values()) {
      const kept = stored.has(id) || (keepLast && id === last);
      this.story.tell("assistant.message", { messageId: id, text: kept ? text : "" });
    }
    // Should frames and rows ever number the messages differently, the result still has the rows' order.
    for (const id of new Set(last === undefined ? stored : [...stored, last])) this.story.moveLast(id);
    this.streaming = undefined;
  }

  private nextMessageId(): string {
    return `${this.runId}:${this.step}.${this.messagesInStep++}`;
  }

  private tellWhole(messageId: string, text: string, origin?: Origin): void {
    this.story.tell("assistant.message", { messageId, text: this.clean(text) }, origin);
  }

  private closeMessage(): void {
    if (this.streaming) this.tellWhole(this.streaming.message.id, this.streaming.message.text);
    this.streaming = undefined;
  }

  private hearText({ itemId, text, delta = "", replace }: AgentEventData, origin: Origin | undefined): void {
    let open = this.streaming;
    if (open === undefined || open.itemId !== itemId) {
      // Without the text so far, a piece from the middle has nowhere to go. The stored row will bring it.
      if (text === undefined) return;
      this.closeMessage();
      const message = this.story.message(this.nextMessageId());
      open = { itemId, message, length: message.text === "" ? 0 : Number.NaN };
      this.streaming = open;
    }
    if (!replace && (text === undefined || text.length === open.length + delta.length)) {
      open.length += delta.length;
      this.story.extend(open.message, this.clean(delta), origin);
      return;
    }
    const whole = this.clean(text ?? delta);
    const known = open.message.text;
    open.length = (text ?? delta).length;
    if (!whole.startsWith(known)) this.tellWhole(open.message.id, whole, origin);
    else {
      const missed = detached(whole.slice(known.length));
      this.story.extend(open.message, missed, { ...origin, recovered: missed.length > delta.length });
    }
  }

  private hearThought({ text, delta }: AgentEventData, origin: Origin | undefined): void {
    const messageId = `${this.runId}:${this.step}.thinking`;
    const piece = delta ?? detached(text?.slice(this.story.thoughts.get(messageId)?.length) ?? "");
    this.story.tell("thinking.delta", { messageId, delta: this.clean(piece) }, origin);
  }

  private hearTool(data: AgentEventData, stale: boolean, origin: Origin | undefined): void {
    const { phase, toolCallId: wireId, name = "unknown" } = data;
    if (wireId === undefined) return;
    const toolCallId = this.callId(wireId);
    const known = this.story.tools.get(toolCallId);
    if (phase === "start") {
      if (known === undefined || !(known.open || stale)) {
        this.startTool(wireId, name, data.args, data.parentToolCallId, origin);
      }
    } else if (phase === "result") this.endTool(wireId, data.result, data.isError, origin);
    else if (phase === "update" && known && !stale) {
      const output = this.clean(textOf(data.partialResult));
      const change = output.startsWith(known.progress)
        ? { delta: detached(output.slice(known.progress.length)) }
        : { delta: output, replace: true as const };
      this.story.tell("tool.call.delta", { toolCallId, toolName: name, ...change }, origin);
    }
  }

  /** `called` has the ids of the calls that the rows so far have left open. */
  private retellTools(row: HistoryRow, called: Set<string>, origin: Origin | undefined): void {
    const { role, toolCallId, toolName = "unknown" } = row;
    if (role === "toolResult" && toolCallId) {
      // The Gateway stores the result of calling a tool that it lacks, but not the call.
      if (!called.delete(toolCallId) && isNoSuchTool(toolName, textOf(row)))
        this.startTool(toolCallId, toolName, {}, undefined, origin);
      this.endTool(toolCallId, row, row.isError, origin);
    }
    // A call through another tool is one row with both its start and its result.
    for (const block of blocksOf(row)) {
      if (block.type === "toolCall" && block.id) {
        called.add(block.id);
        this.startTool(block.id, block.name ?? "unknown", block.arguments, block.parentToolCallId, origin);
      } else if (block.parentToolCallId && block.toolCallId) {
        this.endTool(block.toolCallId, block, block.isError, origin);
      }
    }
  }

  private startTool(
    wireId: string,
    toolName: string,
    input: unknown,
    parent?: string,
    origin?: Origin,
  ): void {
    if (parent === undefined) this.nextStep();
    this.uses.set(wireId, (this.uses.get(wireId) ?? 0) + 1);
    const args = maskValue(input ?? {}, this.clean);
    const nesting = parent !== undefined && { parentToolCallId: this.callId(parent) };
    this.story.tell(
      "tool.call.started",
      { toolCallId: this.callId(wireId), toolName, args, ...nesting },
      origin,
    );
  }

  private endTool(wireId: string, result: unknown, failed: boolean | undefined, origin?: Origin): void {
    const tool = this.story.tools.get(this.callId(wireId));
    if (!tool?.open) return;
    const { toolCallId, toolName } = tool.started;
    const output = this.clean(textOf(result));
    if (failed) this.story.tell("tool.call.failed", { toolCallId, toolName, error: output }, origin);
    else {
      const data = { toolCallId, toolName, output, exitCode: exitCodeOf(result) };
      this.story.tell("tool.call.completed", data, origin);
    }
  }
}

/** A cancelled run's last row repeats the turn's earlier streamed messages before its own text. */
const ownText = (row: HistoryRow, earlier: ReadonlyArray<string>): string => {
  let text = textOf(row);
  if (row.openclawAbort) {
    for (const said of earlier.map((message) => message.trim())) {
      if (text === said || text.startsWith(`${said}\n\n`)) text = text.slice(said.length + 2);
    }
  }
  return text;
};
