// Takes a user's message to its run. The message can be new, edited, sent again for another answer, or a mere repeat.

import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Effect from "effect/Effect";
import { runIdFor } from "../domain/ids.js";
import { present } from "../domain/values.js";
import { filesIn } from "../resources/rows.js";
import { readTurn } from "../runs/reading.js";
import { planRun } from "../runs/start/params.js";
import { runIdsIn } from "../services/conversation.js";
import { rewindSession } from "../services/rewind.js";
import type { Pictures } from "../sessions/cut.js";
import { changedElsewhere } from "./answer.js";
import type { Chat } from "./Chat.js";
import { belongsTo, type Entry, hasEnded, type Reading, readChat, withContext } from "./conversation.js";
import { type KeptFile, keptPictures, keptTexts, type Upload } from "./files.js";
import { HttpRefusal } from "./http.js";
import { ChatNotes, type MessageNote, noteMessage } from "./notes.js";
import type { PageTool } from "./pageTools.js";
import { declineRequests, letCallsEnd, stopEntries, stopEntry } from "./stop.js";
import type { Telling } from "./updates.js";

export interface UserMessage {
  readonly id: string;
  readonly text: string;
  readonly files: ReadonlyArray<Upload>;
  /** The files that a page names but does not have, because it loaded the message from the server. */
  readonly kept: ReadonlyArray<KeptFile>;
}

/** A user's message, and what its request says besides. */
export interface Sending {
  readonly message: UserMessage;
  /** The ids of the messages above it on the page. */
  readonly earlier: ReadonlyArray<string>;
  /** Whether the page shows this exchange, whole, just above the message. */
  readonly showsLast: (entry: Entry, notes: ChatNotes) => boolean;
  /** The page says that it is editing the message, or wants another answer. */
  readonly again?: boolean | undefined;
  /** For a protocol that cannot say so: the request's own id, which is new unless the request is a repeat. */
  readonly request?: string | undefined;
  readonly context?: ReadonlyArray<object> | undefined;
  readonly pageTools?: ReadonlyArray<PageTool> | undefined;
}

const digest = (data: string | Uint8Array): string => bytesToHex(sha256(data));

const digestsOf = ({ text, files }: UserMessage): Pick<MessageNote, "text" | "files"> => ({
  text: digest(text),
  files:
    files.length > 0
      ? digest(JSON.stringify(files.map((file) => [file.fileName, file.mimeType, digest(file.content)])))
      : undefined,
});

/** Every server derives the same key from the same request, so a message that arrives twice runs once. */
const keyOf = (
  sessionKey: string,
  { message, context = [] }: Sending,
  replaces: string | undefined,
): string => {
  const { files } = digestsOf(message);
  const text = digest(withContext(message.text, context));
  return JSON.stringify(["chat", sessionKey, message.id, text, replaces ?? null, ...(files ? [files] : [])]);
};

/** The run in the session that answers this message, if there is one. */
export const findOwnRun = Effect.fnUntraced(function* (
  chat: Chat,
  { exists, notes }: Reading,
  sending: Sending,
) {
  const { message, earlier, again } = sending;
  const first = runIdFor(keyOf(chat.sessionKey, sending, undefined));
  const noted = notes.runsOf(message.id);
  const { companion } = yield* chat.core.engine.site.capabilities("agent.run");
  if (!exists || (companion && noted.length === 0 && !again)) return undefined;
  const runIds = yield* runIdsIn(chat.core, chat.sessionKey, false);
  const known = runIds.find((runId) => runId === first || noted.includes(runId));
  if (known !== undefined || !again || noted.length > 0) return known;

  // A run that has no note is found by its place: it follows the exchange above the message.
  const above = runIds.findIndex((runId) => earlier.some((id) => belongsTo(notes, runId, id)));
  const candidate = above >= 0 ? runIds[above - 1] : runIds[0];
  if (candidate === undefined || notes.message(candidate)) return undefined;
  return above >= 0 || (earlier.length === 0 && runIds.length === 1) ? candidate : yield* changedElsewhere;
});

/** Whether the message is the one that a run got. A page that has reloaded no longer has its files. */
export const isUnchanged = (
  chat: Chat,
  { entries, notes }: Reading,
  sending: Sending,
  runId: string,
): boolean => {
  const [note, { text, files }] = [notes.message(runId), digestsOf(sending.message)];
  if (note?.text === text)
    return files === note.files || (files === undefined && sending.message.kept.length > 0);
  const isStoredText = entries.some(
    (entry) => entry.runId === runId && entry.prompt.text === sending.message.text,
  );
  return (
    (isStoredText && files === undefined) || runId === runIdFor(keyOf(chat.sessionKey, sending, undefined))
  );
};

/** Whether the request only asks again for an answer that exists, as a retry after a lost connection does. */
const isRepeat = ({ entries, notes }: Reading, { again, request }: Sending, runId: string): boolean => {
  const going = entries.find((entry) => entry.runId === runId && !hasEnded(entry));
  if (going) return !again || going.approvals.length + going.questions.length === 0;
  return request === undefined ? !again : notes.message(runId)?.request === request;
};

/**
 * A new message turns down what an earlier answer is asking. It also ends that answer if it comes from a page that was
 * showing it. An answer that only another page knows goes on, and the message waits its turn.
 */
const makeWay = Effect.fnUntraced(
  function* (chat: Chat, { notes }: Reading, sending: Sending, entry: Entry) {
    const { earlier } = sending;
    const run = yield* chat.attach(entry.runId, notes);
    chat.core.engine.site.inBackground(declineRequests(chat, run));
    const isAbandoned = earlier.length === 0 || earlier.some((id) => belongsTo(notes, entry.runId, id));
    if (!isAbandoned || entry.status === "queued" || chat.params.ifBusy === "queue") return;
    const isAsked = (id: string): boolean =>
      notes.requestOf(entry.runId, id) !== undefined ||
      entry.approvals.some(({ toolCallId }) => toolCallId === id);
    const asked = entry.toolCalls.filter(({ id, toolName }) => toolName === "ask_user" || isAsked(id));
    yield* letCallsEnd(chat, run, asked);
    yield* stopEntry(chat, entry);
  },
  Effect.catchTag("NotFound", () => Effect.void),
);

/** Takes the conversation back to just before a run's message. Another server may be doing that for the same request. */
const goBack = (chat: Chat, { entries }: Reading, runId: string, replacement: string) =>
  stopEntries(
    chat,
    entries.filter((entry) => !hasEnded(entry) && entry.runId !== replacement),
  ).pipe(
    Effect.andThen(
      rewindSession(chat.core.engine.site, chat.sessionKey, { before: runId }).pipe(
        Effect.catchTag("SessionBusy", (busy) =>
          Effect.flatMap(runIdsIn(chat.core, chat.sessionKey, false), (runIds) =>
            runIds.includes(runId) ? busy : Effect.succeed<Pictures>([]),
          ),
        ),
        Effect.retry({ times: 2, while: ({ _tag }) => _tag === "SessionBusy" }),
      ),
    ),
    Effect.catchTags({
      NotFound: () => Effect.succeed<Pictures>([]),
      Unsupported: ({ message }) =>
        Effect.andThen(
          Effect.logError(message),
          new HttpRefusal({
            status: 501,
            message: "This chat cannot go back to an earlier message. Reload it.",
          }),
        ),
    }),
  );

export const send = Effect.fnUntraced(function* (chat: Chat, reading: Reading, sending: Sending) {
  const { core, sessionKey } = chat;
  const { site } = core.engine;
  const { entries, notes, exists } = reading;
  const { message, earlier, request, context = [], pageTools = [] } = sending;
  const own = yield* findOwnRun(chat, reading, sending);
  if (own !== undefined && isUnchanged(chat, reading, sending, own) && isRepeat(reading, sending, own)) {
    const outOfDate = entries.at(-1)?.runId !== own;
    return { run: yield* chat.attach(own, notes), notes, outOfDate } satisfies Telling;
  }

  const [last] = notes.runsOf(message.id);
  const lastNote = last === undefined ? undefined : notes.message(last);
  if (own === undefined && last !== undefined && (notes.wasRewound(last) || (!lastNote && exists)))
    return yield* changedElsewhere;
  const wantsAnother = sending.again || request !== lastNote?.request;
  // An attempt can end without leaving a row. One that has not been sent yet keeps its key.
  const replaces =
    own ?? (last !== undefined && wantsAnother && notes.hasEnding(last) ? last : lastNote?.replaces);
  const idempotencyKey = keyOf(sessionKey, sending, replaces);
  const ref = { runId: runIdFor(idempotencyKey), sessionKey };

  const stored =
    own !== undefined && message.kept.length > 0
      ? (yield* readTurn(core.connection, sessionKey, own, "agent.run")).prompt
      : undefined;
  const files = [...(yield* keptTexts(message.kept, stored ? filesIn(stored) : [])), ...message.files];
  if (own === undefined) yield* keptPictures(message.kept, []);
  const names = [...message.kept, ...message.files].map(({ fileName }) => fileName);
  const wordless = message.text.trim() === "" && names.length > 0;
  const text = wordless ? names.join(", ") : message.text;
  // An empty message must be refused as such, with or without a context.
  const input = text.trim() === "" ? text : withContext(text, context);
  // Nothing is stopped or dropped for a message that would then be refused.
  const brought = { input, attachments: files, idempotencyKey };
  yield* planRun(chat.settingsFor(brought, pageTools), core.connection.hello().policy);

  const keepNote = noteMessage(
    site,
    ref,
    present({
      v: 1,
      id: message.id,
      ...digestsOf(message),
      wordless: wordless || undefined,
      replaces,
      request,
      pageTools: pageTools.length > 0 ? pageTools.map(({ name }) => name) : undefined,
    }),
  );
  const wasNoted = exists && (yield* keepNote);
  const going = entries.filter((entry) => !hasEnded(entry) && entry.runId !== ref.runId);
  const pictures = own === undefined ? [] : yield* goBack(chat, reading, own, ref.runId);
  if (own === undefined && chat.params.ifBusy !== "fail")
    yield* Effect.forEach(going, (entry) => makeWay(chat, reading, sending, entry));
  const attachments = [...(yield* keptPictures(message.kept, pictures)), ...files];

  const now = own === undefined && going.length === 0 ? reading : yield* readChat(chat, { limit: 2 });
  const above = now.entries.findLast(({ runId }) => runId !== ref.runId);
  const run = yield* chat.start({ ...brought, attachments }, pageTools);
  // The companion takes no note for a session that does not exist yet.
  const isNoted = wasNoted || (yield* Effect.orElseSucceed(keepNote, () => false));
  return {
    run,
    notes: isNoted && pageTools.length > 0 ? yield* ChatNotes.read(site, sessionKey) : now.notes,
    outOfDate: above ? !hasEnded(above) || !sending.showsLast(above, now.notes) : earlier.length > 0,
    hasLostId: !isNoted,
  } satisfies Telling;
});
