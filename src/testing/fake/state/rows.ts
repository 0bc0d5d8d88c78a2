import { masked, withoutTimestamp } from "./masking.js";

export interface Block {
  readonly type: string;
  readonly text?: string;
  readonly [field: string]: unknown;
}

export interface Message {
  readonly role: "user" | "assistant" | "toolResult" | "custom";
  readonly content: string | ReadonlyArray<Block>;
  readonly stopReason?: string;
  readonly idempotencyKey?: string;
  /** Text before a tool call: stored with the call, shown as a row of its own. */
  readonly preamble?: { readonly text: string; readonly itemId: string } | undefined;
  /** What the model got, where that is not `content`. Never shown. */
  readonly prompt?: string;
  readonly [field: string]: unknown;
}

export interface Row extends Message {
  readonly __openclaw: { readonly id: string; readonly seq: number; readonly [field: string]: unknown };
}

export const DISPLAY_CHARS = 8_000;
const MAX_ROW_BYTES = 128 * 1024;

export const textBlocks = (text: string): Array<Block> => [{ type: "text", text }];

export const textOf = ({ content }: Pick<Message, "content">): string =>
  typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");

/** Priced like the live rig's model: $1 and $2 for a million tokens in and out. */
export const usageOf = (
  input: number,
  output: number,
  cacheRead = 0,
  costUsd = input / 1e6 + output / 5e5,
): object => ({
  input,
  output,
  cacheRead,
  cacheWrite: 0,
  totalTokens: input + output + cacheRead,
  cost: { input: input / 1e6, output: output / 5e5, cacheRead: 0, cacheWrite: 0, total: costUsd },
});

/** An assistant message that the Gateway wrote itself. */
export const injected = (text: string, idempotencyKey: string): Message => ({
  role: "assistant",
  content: textBlocks(text),
  stopReason: "stop",
  usage: usageOf(0, 0),
  api: "openai-responses",
  provider: "openclaw",
  model: "gateway-injected",
  idempotencyKey,
});

function capped(row: Row, maxChars: number): Row {
  let truncated = false;
  const cut = (text: string): string => {
    if (text.length <= maxChars) return text;
    truncated = true;
    return `${text.slice(0, maxChars)}\n...(truncated)...`;
  };
  const content =
    typeof row.content === "string"
      ? cut(row.content)
      : row.content.map((block) => (block.text === undefined ? block : { ...block, text: cut(block.text) }));
  return truncated
    ? { ...row, content, __openclaw: { ...row.__openclaw, truncated, reason: "display-cap" } }
    : row;
}

function shown({ role, content }: Message): Message["content"] {
  if (role === "toolResult") return content;
  const show = (text: string): string => masked(withoutTimestamp(text));
  return typeof content === "string"
    ? show(content)
    : content.map((block) => (block.text ? { ...block, text: show(block.text) } : block));
}

/** The one or two rows that clients see for a stored one. */
export function displayed(stored: Row, maxChars: number = DISPLAY_CHARS): Array<Row> {
  const { preamble, prompt: _, ...fields } = stored;
  const row: Row = { ...fields, content: shown(stored) };
  if (!preamble) return [capped(row, maxChars)];
  const lead: Row = {
    role: "assistant",
    content: textBlocks(masked(preamble.text)),
    timestamp: row.timestamp,
    openclawStreamFallback: {
      replacementText: masked(preamble.text),
      source: "segment",
      itemId: preamble.itemId,
    },
    __openclaw: row.__openclaw,
  };
  return [capped(lead, maxChars), capped(row, maxChars)];
}

/** An oversized row loses its run id and usage along with its text. */
export function withinRowLimit(row: Row): Row {
  if (new TextEncoder().encode(JSON.stringify(row)).length <= MAX_ROW_BYTES) return row;
  const { id, seq } = row.__openclaw;
  return {
    role: row.role,
    timestamp: row.timestamp,
    content: textBlocks("[chat.history omitted: message too large]"),
    __openclaw: { id, seq, truncated: true, reason: "oversized" },
  };
}
