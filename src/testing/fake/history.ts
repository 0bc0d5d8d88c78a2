import type { MethodHandlers } from "./MethodHandlers.js";
import type { ModelMessage } from "./state/options.js";
import { displayed, type Row, textOf, withinRowLimit } from "./state/rows.js";
import { agentOf, canonicalKey, findSession, type Session } from "./state/Session.js";
import type { World } from "./state/World.js";

export const modelMessages = (session: Session): Array<ModelMessage> =>
  session.rows
    .filter(
      (row) =>
        row.role !== "custom" &&
        row.stopReason !== "error" &&
        row.stopReason !== "aborted" &&
        // The Gateway stores what a stopped run had said, and does not show it to the model.
        !row.openclawAbort &&
        row.content.length > 0,
    )
    .flatMap((row, at, rows): Array<ModelMessage> => {
      const content = row.prompt ?? row.preamble?.text ?? textOf(row);
      if (row.role !== "toolResult") return [{ role: row.role === "user" ? "user" : "assistant", content }];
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

export const historyHandlers = (world: World): MethodHandlers => ({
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
