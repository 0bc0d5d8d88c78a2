import type { Handlers } from "./Handlers.js";
import { masked, withoutTimestamp } from "./masking.js";
import type { ModelMessage } from "./options.js";
import { agentOf, canonicalKey, findSession, type Session } from "./Session.js";
import type { World } from "./World.js";

export interface Block {
  readonly type: string;
  readonly text?: string;
  readonly [field: string]: unknown;
}

export interface Message {
  readonly role: "user" | "assistant" | "toolResult";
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

const DISPLAY_CHARS = 8_000;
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
function withinRowLimit(row: Row): Row {
  if (new TextEncoder().encode(JSON.stringify(row)).length <= MAX_ROW_BYTES) return row;
  const { id, seq } = row.__openclaw;
  return {
    role: row.role,
    timestamp: row.timestamp,
    content: textBlocks("[chat.history omitted: message too large]"),
    __openclaw: { id, seq, truncated: true, reason: "oversized" },
  };
}

export const modelMessages = (session: Session): Array<ModelMessage> =>
  session.rows
    .filter((row) => row.stopReason !== "error" && row.stopReason !== "aborted" && row.content.length > 0)
    .flatMap((row, at, rows): Array<ModelMessage> => {
      const content = row.prompt ?? row.preamble?.text ?? textOf(row);
      if (row.role !== "toolResult") return [{ role: row.role, content }];
      // The model remembers a call that was not stored.
      const call = rows[at - 1]?.role === "assistant" ? [] : [{ role: "assistant", content: "" } as const];
      return [...call, { role: "tool", content } as const];
    });

function liveState(session: Session | undefined, key: string) {
  const items = (session?.pending ?? []).map(({ entryId, acceptedAt, state, message, id }) => ({
    id: entryId,
    acceptedAt,
    state,
    message: {
      role: "user",
      content: message,
      timestamp: acceptedAt,
      __openclaw: { id: `pending:${entryId}` },
    },
    runId: id,
  }));
  const missing = { key, agentId: agentOf(key), kind: "direct", hasActiveRun: false, activeRunIds: [] };
  const run = session?.active;
  return {
    pendingInputs: { items, total: items.length },
    sessionInfo: { ...(session?.summary() ?? missing), activeLeafEntryId: session?.leafId ?? null },
    inFlightRun: run && { runId: run.id, text: run.reply.chatText, startedAt: run.startedAt, events: [] },
  };
}

export const historyHandlers = (world: World): Handlers => ({
  "chat.history": ({ sessionKey, agentId, limit = 200, offset, maxChars, cursor }) => {
    const key = canonicalKey(sessionKey, agentId);
    const session = world.sessions.get(key);
    const rows = session?.rows ?? [];
    const show = (page: Array<Row>) => page.flatMap((row) => displayed(row, maxChars)).map(withinRowLimit);
    const deltaCursor = session && `${session.id}/${rows.at(-1)?.__openclaw.seq ?? 0}`;
    if (cursor !== undefined) {
      const [sessionId, seq] = cursor.split("/");
      if (sessionId !== session?.id) return { kind: "reset" };
      const messages = show(rows.filter((row) => row.__openclaw.seq > Number(seq))).map((message) => ({
        sessionKey: key,
        message,
        messageId: message.__openclaw.id,
        messageSeq: message.__openclaw.seq,
      }));
      return { kind: "delta", messages, deltaCursor, ...liveState(session, key) };
    }
    const end = Math.max(0, rows.length - (offset ?? 0));
    const start = Math.max(0, end - limit);
    return {
      sessionKey: key,
      sessionId: session?.id,
      messages: show(rows.slice(start, end)),
      deltaCursor: offset ? undefined : deltaCursor,
      offset,
      nextOffset: start > 0 ? rows.length - start : undefined,
      hasMore: start > 0,
      totalMessages: rows.length,
      ...liveState(session, key),
    };
  },

  "chat.message.get": ({ sessionKey, agentId, messageId, maxChars = 1_000_000 }) => {
    const row = findSession(world, sessionKey, agentId)?.rows.find((row) => row.__openclaw.id === messageId);
    return row
      ? { ok: true, message: displayed(row, maxChars)[0] }
      : { ok: false, unavailableReason: "not_found" };
  },
});
