// A session, read as the chat that a page shows.
import * as Effect from "effect/Effect";
import type { Core } from "../Core.js";
import type { Exchange } from "../domain/Conversation.js";
import type { GatewayError, InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { coreOf, OpenClaw, type OpenClawService } from "../OpenClaw.js";
import { canonicalKey, checkSpelling } from "../resources/sessionKey.js";
import { findSession } from "../resources/sessions.js";
import { readConversation, runIdsIn } from "../services/conversation.js";
import { ChatNotes } from "./notes.js";
import type { MessagesOptions } from "./params.js";
import { promptly, whileReachable } from "./reachable.js";

/** One session on one client. */
export interface ChatSession {
  readonly oc: OpenClawService;
  readonly core: Core;
  readonly sessionKey: string;
}

/** An exchange, with the id that its page gave the user's message. */
export interface Entry extends Exchange {
  readonly messageId: string;
  /** It is the oldest that was read, and there are older ones. */
  readonly hasEarlier: boolean;
}

/** A part of a chat as it stood at one moment. */
export interface Reading {
  readonly exists: boolean;
  /** Oldest first. */
  readonly entries: ReadonlyArray<Entry>;
  readonly notes: ChatNotes;
}

export const hasEnded = ({ status }: Exchange): boolean =>
  status !== "pending" && status !== "queued" && status !== "running";

/** Whether a page's message is part of an exchange. The ids of an answer's messages begin with that of its run. */
export const belongsTo = (notes: ChatNotes, runId: string, id: string): boolean =>
  id.startsWith(runId) || id === notes.messageId(runId);

export const openSession = Effect.fnUntraced(function* (
  key: string,
  agentId?: string,
): Effect.fn.Return<ChatSession, InvalidInput, OpenClaw> {
  if (typeof key !== "string" || key.trim() === "") return yield* invalid("sessionKey", "it is required");
  yield* checkSpelling(key);
  const oc = yield* OpenClaw;
  const core = coreOf(oc);
  return { oc, core, sessionKey: yield* canonicalKey(core.connection, key, agentId) };
});

/** The latest `limit` stored exchanges, and after them those that wait for their turn. */
export const readChat = Effect.fnUntraced(function* (
  { core, sessionKey }: ChatSession,
  { limit = 50, before: oldestId }: MessagesOptions,
): Effect.fn.Return<Reading, GatewayError> {
  const exists = yield* promptly(findSession(core.connection, sessionKey, "session.read")).pipe(
    Effect.as(true),
    Effect.catchTag("NotFound", () => Effect.succeed(false)),
  );
  if (!exists) return { exists, entries: [], notes: new ChatNotes({}) };
  const readNotes = ChatNotes.read(core.engine.site, sessionKey);
  let before: string | undefined;
  if (oldestId !== undefined) {
    const [known, runIds] = yield* Effect.zip(readNotes, runIdsIn(core, sessionKey, false));
    // A message that came by another way than a run is known by the id of its row.
    before = runIds.find((runId) => belongsTo(known, runId, oldestId)) ?? oldestId.replace(/:user$/, "");
  }
  const { exchanges, next } = yield* readConversation(core, sessionKey, { limit, before });
  // A message's note is written before its run starts, so these notes cover every run that was just read.
  const notes = yield* readNotes;
  const entries = exchanges.toReversed().map((exchange, at) => ({
    ...exchange,
    prompt: {
      ...exchange.prompt,
      text: notes.message(exchange.runId)?.wordless ? "" : withoutContext(exchange.prompt.text),
    },
    messageId: notes.messageId(exchange.runId),
    hasEarlier: at === 0 && next !== undefined,
  }));
  return { exists, entries, notes };
});

export const storedChat = (
  sessionKey: string,
  options: MessagesOptions,
): Effect.Effect<Reading, GatewayError, OpenClaw> =>
  whileReachable(Effect.flatMap(openSession(sessionKey), (session) => readChat(session, options)));

const contextLead = "\n\nWhat my page shows, as JSON: ";

/** A page's context is a last line of the user's message, so it has no more authority than their other words. */
export const withContext = (text: string, context: ReadonlyArray<object>): string =>
  context.length > 0 ? text + contextLead + JSON.stringify(context) : text;

const withoutContext = (text: string): string => {
  const at = text.lastIndexOf(`${contextLead}[{`);
  return at < 0 || text.includes("\n", at + 2) ? text : text.slice(0, at);
};
