import * as Predicate from "effect/Predicate";
import type { PlacedTool } from "../../companion/protocol.js";
import { withoutSpace } from "../../domain/masks.js";
import type { Origin } from "../../events/entries.js";
import { isNoSuchTool, unwrapError } from "../../gateway/phrases.js";
import { maskValue } from "../../gateway/secrets.js";
import type { AgentEvent, AgentEventData, HistoryRow } from "../../protocol/generated/types.js";
import { normalizeRows } from "../../resources/normalizeRows.js";
import { blocksOf, isPartialAnswer, storedAt, textOf } from "../../resources/rows.js";
import { builtInArgs, builtInName, codexShell, fromClaudeResult } from "../../resources/runtimeTools.js";
import { mayHaveLostTags } from "../output/lostTags.js";
import { leftGoing } from "./leftGoing.js";
import type { Story, ToldMessage } from "./Story.js";
import { chooseWording, type Heard, type Wording } from "./wording.js";

/** Copies a string. A plain slice would keep the whole of its parent string in memory. */
const detached = (text: string): string => structuredClone(text);

/** A stored result has no `details`, and says the code only in its last line, and only if that is not 0. */
const exitCodeOf = (toolName: string, result: unknown): number | undefined => {
  const details = Predicate.hasProperty(result, "details") ? result.details : undefined;
  if (Predicate.hasProperty(details, "exitCode") && typeof details.exitCode === "number")
    return details.exitCode;
  const output = textOf(result);
  if (toolName !== "exec" || /^Command still running/m.test(output)) return undefined;
  return Number(/\(Command exited with code (\d+)\)\s*$/.exec(output.slice(-80))?.[1] ?? 0);
};

/** The word with which a model declines to answer. The Gateway streams it letter by letter, and then takes it back. */
const silence = "NO_REPLY";

/** The Gateway takes this for a chat channel's envelope, and removes it when a message ends. */
const leadingTag = /^\[[^\]\n]+\]\s*/;

interface OpenMessage {
  readonly itemId: unknown;
  readonly message: ToldMessage;
  readonly heard: Heard;
  /** The length of the text as the Gateway has it, before anything is masked or held back. */
  length: number;
  /** What was heard and cannot be told yet. */
  withheld: string;
  /** The Gateway's text, while it has gone back to write the message's blocks again with line breaks between. */
  rewound?: string | undefined;
}

/** One turn of a run, as the Gateway has it. */
export interface TurnRows {
  readonly rows: ReadonlyArray<HistoryRow>;
  /** Its last message, from the Gateway's report of its end. */
  readonly reported?: Heard | undefined;
}

/**
 * Turns a run's frames and stored rows into its text and tool events.
 *
 * Frames and rows share no id for a message. So a message is named by its place, which both reveal: how
 * many tool calls and turns came before it (its `step`), and how many messages since the last of those.
 */
export class Narrator {
  private step = 0;
  /** The id of the latest message, tool call or steer that was retold. */
  private lastItem: string | undefined;
  private messagesInStep = 0;
  private streaming: OpenMessage | undefined;
  private thought: { readonly messageId: string; readonly withheld: string } | undefined;
  private readonly heard = new Map<string, Heard>();
  private readonly wordings = new Map<string, Wording>();
  private readonly appTools = new Map<string, PlacedTool>();
  /** Some models use one tool call id again and again. */
  private uses = new Map<string, number>();
  /**
   * Code Mode's cells of JavaScript, each with its source and the last tool that it called. Events show those tools in
   * a cell's place, and the cell itself only if it fails before it calls any.
   */
  private readonly cells = new Map<string, { readonly args: unknown; open: boolean; lastCall?: string }>();
  /** Claude CLI streams all of a turn's messages as one text. These are that text, and the part before the open message. */
  private turnText = { whole: "", before: "" };
  /** Called when the model starts a cell. */
  onCell: (() => void) | undefined;
  /** When the newest row that was retold was stored. Older frames have nothing to add. */
  storedUntil = 0;

  constructor(
    private readonly runId: string,
    private readonly story: Story,
    /** Takes credentials and marks out of free text. */
    private readonly clean: (text: string) => string,
    /** How many characters at the end of a piece may begin a secret, which the next piece would complete. */
    private readonly unfinished: (text: string) => number,
  ) {
    for (const { id, text, whole, masked } of story.messages.values())
      if (!masked) this.heard.set(id, { text: text.trim(), cut: !whole, respaced: whole });
  }

  /** A stored message as the model wrote it, without the SDK's own redaction. */
  wordingOf(messageId: string): Wording | undefined {
    return this.wordings.get(messageId);
  }

  /** In frames and rows, an app's tool has the name of the companion's slot for it. This gives the app's own names. */
  nameTools(tools: ReadonlyArray<PlacedTool>): void {
    for (const tool of tools) this.appTools.set(tool.shownAs, tool);
  }

  /** The id that events give to the latest call with this id on the wire. */
  callId(wireId: string): string {
    const uses = this.uses.get(wireId) ?? 1;
    return uses === 1 ? wireId : `${wireId}#${uses}`;
  }

  /**
   * Call this when frames were missed or the model starts over. The open message is then taken from the next frame that
   * has its whole text.
   */
  loseThread(): void {
    if (this.streaming) this.messagesInStep--;
    this.streaming = undefined;
  }

  nextStep(): void {
    this.closeMessage();
    this.turnText.before = this.turnText.whole;
    this.step++;
    this.messagesInStep = 0;
  }

  /** `stale` frames are older than the rows that were retold. */
  hear({ stream, data }: AgentEvent, stale: boolean, origin: Origin | undefined): void {
    if (stream === "tool") this.hearTool(data, stale, origin);
    else if (stale) return;
    else if (stream === "assistant")
      this.hearText(data.itemId === undefined ? this.ownPart(data) : data, origin);
    else if (stream === "thinking") this.hearThought(data, origin);
    else if (stream === "item" && data.kind === "preamble" && data.phase === "end") {
      // This frame's text has lost its line breaks, so it is used only for a message that was not streamed.
      if (this.streaming) this.closeMessage();
      else {
        const [id, text] = [this.nextMessageId(), data.progressText ?? ""];
        this.heard.set(id, { text, cut: false, respaced: true });
        this.tellWhole(id, { text }, origin);
      }
    }
  }

  /** The output of Codex's own shell comes only in the row that is stored for it. */
  hearResult(stored: HistoryRow): void {
    if (stored.role !== "toolResult" || stored.toolName !== codexShell) return;
    for (const row of normalizeRows([stored])) this.endTool(row.toolCallId ?? "", row, row.isError);
  }

  /**
   * Tells whatever the stored rows of each turn so far add, and hands each steer among them to `onSteer`. Gives the ids
   * of the stored messages.
   */
  retell(
    turns: ReadonlyArray<TurnRows>,
    origin: Origin | undefined,
    onSteer?: (row: HistoryRow, after: string | undefined) => string | undefined,
  ): Set<string> {
    const stored = new Set<string>();
    const called = new Set<string>();
    const live = { step: this.step, count: this.messagesInStep, streaming: this.streaming, uses: this.uses };
    this.streaming = undefined;
    this.uses = new Map();
    this.step = -1;
    this.lastItem = undefined;
    const keep = (id: string, wording: Wording): void => {
      stored.add(id);
      this.lastItem = id;
      this.wordings.set(id, wording);
      this.tellWhole(id, wording, origin);
    };
    for (const { rows, reported } of turns) {
      this.nextStep();
      const said: Array<string> = [];
      const last = rows.findLast(({ role }) => role !== "user");
      for (const row of rows) {
        if (row.role === "user") {
          this.lastItem = onSteer?.(row, this.lastItem) ?? this.lastItem;
          continue;
        }
        this.storedUntil = Math.max(this.storedUntil, storedAt(row));
        const text = isSpeech(row, row === last) ? ownText(row, said) : "";
        if (text !== "") {
          const id = this.nextMessageId();
          const heard = [
            this.heard.get(id),
            row === last && row.stopReason !== "toolUse" ? ownReport(reported, row, said) : undefined,
          ];
          const blocks = blocksOf(row).filter(({ type }) => type === "text").length;
          said.push(text);
          const wording = chooseWording(
            text,
            blocks,
            heard.filter((one): one is Heard => !!one?.text),
          );
          keep(id, { ...wording, stripped: row === last && mayHaveLostTags(row, turns) });
        }
        this.retellTools(row, called, origin);
      }
      // The Gateway stores no row for a short answer that holds HEARTBEAT_OK.
      if (reported?.text && last?.role !== "assistant") {
        const id = this.nextMessageId();
        keep(id, {
          text: this.heard.get(id)?.cut === false ? (this.heard.get(id) as Heard).text : reported.text,
          rewritten: true,
        });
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
    const open = this.streaming;
    // No more text can come, so what was held back is no secret's start. A stored message has it already.
    if (open && !stored.has(open.message.id) && open.heard.text !== silence)
      this.story.extend(open.message, open.withheld.replace(/[\ud800-\udbff]$/, ""), undefined);
    const last = [...this.story.messages.keys()].at(-1);
    for (const { id, text, masked } of this.story.messages.values()) {
      const kept = stored.has(id) || (keepLast && id === last);
      this.story.tell("assistant.message", {
        messageId: id,
        text: kept ? text : "",
        ...(kept && masked && { masked }),
      });
    }
    // This puts the messages in the order of the rows, in case frames and rows ever number them differently.
    for (const id of new Set(last === undefined ? stored : [...stored, last])) this.story.moveLast(id);
    this.streaming = undefined;
  }

  private nextMessageId(): string {
    return `${this.runId}:${this.step}.${this.messagesInStep++}`;
  }

  private tellWhole(messageId: string, { text, masked }: Wording, origin?: Origin): void {
    this.story.tell(
      "assistant.message",
      { messageId, text: this.clean(text), ...(masked && { masked }) },
      origin,
    );
  }

  /** The open message was heard to its end. */
  closeMessage(): void {
    const { message, heard, rewound, withheld = "" } = this.streaming ?? {};
    if (this.thought?.withheld)
      this.story.tell("thinking.delta", { messageId: this.thought.messageId, delta: this.thought.withheld });
    this.streaming = this.thought = undefined;
    if (message === undefined || heard === undefined) return;
    heard.cut = false;
    heard.text = rewound ?? heard.text;
    if (heard.text === silence) return;
    this.story.extend(message, withheld, undefined);
    this.tellWhole(message.id, { text: heard.text });
  }

  private ownPart(data: AgentEventData): AgentEventData {
    const { text, delta } = data;
    if (text === undefined) return data;
    const before = text !== delta && text.startsWith(this.turnText.before) ? this.turnText.before : "";
    this.turnText = { whole: text, before };
    if (before === "") return data;
    const own = text.slice(before.length).trimStart();
    return own === "" ? {} : { ...data, text: own, delta: delta && own.slice(-delta.length) };
  }

  private hearText(
    { itemId, text, delta = "", replace, replaceable }: AgentEventData,
    origin: Origin | undefined,
  ): void {
    let open = this.streaming;
    // Codex sends its finished answer once more, under another id.
    if (open === undefined || (open.itemId !== itemId && !(replace && replaceable))) {
      // Without the text so far, a piece from the middle has nowhere to go. The stored row will bring it.
      if (text === undefined) return;
      this.closeMessage();
      const message = this.story.message(this.nextMessageId());
      const heard = { text: "", cut: true, respaced: false };
      this.heard.set(message.id, heard);
      open = { itemId, message, heard, length: message.text === "" ? 0 : Number.NaN, withheld: "" };
      this.streaming = open;
    }
    const { heard, message } = open;
    if (
      !replace &&
      open.rewound === undefined &&
      (text === undefined || text.length === open.length + delta.length)
    ) {
      open.length += delta.length;
      heard.text += delta;
      this.extend(open, this.clean(open.withheld + delta), origin);
      return;
    }
    const sent = text ?? (replace ? "" : open.rewound) + delta;
    open.length = sent.length;
    const goesBack =
      sent !== "" &&
      sent.length < heard.text.length &&
      withoutSpace(heard.text).startsWith(withoutSpace(sent));
    open.rewound = goesBack && withoutSpace(sent) !== withoutSpace(heard.text) ? sent : undefined;
    const isTidying =
      sent !== "" &&
      (withoutSpace(sent) === withoutSpace(heard.text) || sent === heard.text.replace(leadingTag, ""));
    if (isTidying || goesBack) return;
    heard.text = detached(sent);
    open.withheld = "";
    const whole = this.clean(heard.text);
    if (!whole.startsWith(message.text)) {
      const [safe, withheld] = this.split(sent === silence ? "" : whole);
      open.withheld = withheld;
      this.tellWhole(message.id, { text: safe }, origin);
    } else {
      const missed = whole.slice(message.text.length);
      this.extend(open, missed, { ...origin, recovered: missed.length > delta.length });
    }
  }

  private split(text: string): readonly [safe: string, withheld: string] {
    const end = text.length - this.unfinished(text);
    return [text.slice(0, end), text.slice(end)];
  }

  /** Holds back half a character, and what may turn out to be a secret or the silence token. */
  private extend(open: OpenMessage, piece: string, origin: Origin | undefined): void {
    const halfCharacter = (piece.charCodeAt(piece.length - 1) & 0xfc00) === 0xd800;
    const end =
      open.message.text === "" && silence.startsWith(piece)
        ? 0
        : piece.length - Math.max(Number(halfCharacter), this.unfinished(piece));
    open.withheld = piece.slice(end);
    this.story.extend(open.message, piece.slice(0, end), origin);
  }

  private hearThought({ text, delta }: AgentEventData, origin: Origin | undefined): void {
    const messageId = `${this.runId}:${this.step}.thinking`;
    const before = this.thought?.messageId === messageId ? this.thought.withheld : "";
    const [piece, withheld] = this.split(
      delta === undefined
        ? detached(this.clean(text ?? "").slice(this.story.thoughts.get(messageId)?.length))
        : this.clean(before + delta),
    );
    this.thought = { messageId, withheld };
    this.story.tell("thinking.delta", { messageId, delta: piece }, origin);
  }

  private hearTool(data: AgentEventData, stale: boolean, origin: Origin | undefined): void {
    const { phase, toolCallId: wireId, name = "unknown" } = data;
    if (wireId === undefined) return;
    const cell = this.cells.get(this.callId(wireId));
    // The progress of a cell's tool comes under the cell's id.
    const toolCallId = (phase === "update" && cell?.lastCall) || this.callId(wireId);
    const known = this.story.tools.get(toolCallId);
    if (phase === "start") {
      const isNew = cell ? !stale && !cell.open : known === undefined || !(known.open || stale);
      if (isNew) this.startTool(wireId, name, data.args, data.parentToolCallId, origin);
    } else if (phase === "result" && name !== codexShell) {
      const isBare = typeof data.result === "string" || Array.isArray(data.result);
      const bare = isBare ? fromClaudeResult(name, data.result, data.isError) : undefined;
      this.endTool(wireId, bare ?? data.result, bare?.isError ?? data.isError, origin);
    } else if (phase === "update" && known?.open && !stale) {
      const [output] = this.split(this.clean(textOf(data.partialResult)));
      const change = output.startsWith(known.progress)
        ? { delta: detached(output.slice(known.progress.length)) }
        : { delta: output, replace: true as const };
      this.story.tell("tool.call.delta", { toolCallId, toolName: known.started.toolName, ...change }, origin);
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

  private startTool(wireId: string, name: string, input: unknown, parent?: string, origin?: Origin): void {
    if (parent === undefined) this.nextStep();
    this.uses.set(wireId, (this.uses.get(wireId) ?? 0) + 1);
    const toolCallId = this.callId(wireId);
    const args = maskValue(builtInArgs(name, input) ?? {}, this.clean);
    // `wait` resumes a cell that has outlasted its call.
    if (
      name === "exec"
        ? Predicate.hasProperty(input, "code") && !parent
        : name === "wait" && this.cells.size > 0
    ) {
      this.cells.set(toolCallId, { ...this.cells.get(toolCallId), args, open: true });
      this.onCell?.();
      return;
    }
    this.lastItem = toolCallId;
    const toolName = builtInName(name);
    const own = this.appTools.get(toolName);
    const cell = parent === undefined ? undefined : this.cells.get(this.callId(parent));
    if (cell) cell.lastCall = toolCallId;
    const nesting = parent !== undefined && !cell && { parentToolCallId: this.callId(parent) };
    const source = own && { toolName: own.name, source: "app" as const, readOnly: own.readOnly };
    this.story.tell("tool.call.started", { toolCallId, toolName, args, ...nesting, ...source }, origin);
  }

  private endTool(wireId: string, result: unknown, failed: boolean | undefined, origin?: Origin): void {
    const id = this.callId(wireId);
    const cell = this.cells.get(id);
    if (cell) cell.open = false;
    if (cell && failed && cell.lastCall === undefined && Predicate.hasProperty(cell.args, "code"))
      this.story.tell(
        "tool.call.started",
        { toolCallId: id, toolName: "code", args: cell.args, readOnly: true },
        origin,
      );
    const tool = this.story.tools.get(id);
    if (!tool?.open) return;
    const { toolCallId, toolName } = tool.started;
    const shown = this.clean(textOf(result));
    const output = failed && tool.started.source === "app" ? unwrapError(shown) : shown;
    if (failed) this.story.tell("tool.call.failed", { toolCallId, toolName, error: output }, origin);
    else {
      const data = {
        toolCallId,
        toolName,
        output,
        exitCode: exitCodeOf(toolName, result),
        ...(leftGoing(toolName, {}, output)?.kind === "exec" && { running: true as const }),
      };
      this.story.tell("tool.call.completed", data, origin);
    }
  }
}

/** A failed call's row holds the Gateway's words, unless the model had begun to answer. */
const isSpeech = (row: HistoryRow, isLast: boolean): boolean =>
  row.role === "assistant" && (row.stopReason !== "error" || (isLast && isPartialAnswer(row)));

const withoutEarlier = (joined: string, earlier: ReadonlyArray<string>): string => {
  let text = joined;
  for (const said of earlier.map((message) => message.trim())) {
    if (text === said || text.startsWith(`${said}\n\n`)) text = text.slice(said.length + 2);
  }
  return text;
};

/** A cancelled run's last row repeats the turn's earlier streamed messages before its own text. */
const ownText = (row: HistoryRow, earlier: ReadonlyArray<string>): string =>
  row.openclawAbort ? withoutEarlier(textOf(row), earlier) : textOf(row);

/**
 * On Claude CLI, the report of a turn also repeats its earlier messages. A report that was cut may end before the last
 * message begins.
 */
const ownReport = (
  reported: Heard | undefined,
  row: HistoryRow,
  earlier: ReadonlyArray<string>,
): Heard | undefined => {
  if (!reported || row.provider !== "claude-cli" || earlier.length === 0) return reported;
  return reported.cut ? undefined : { ...reported, text: withoutEarlier(reported.text, earlier) };
};
