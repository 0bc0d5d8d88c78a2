import type { UIMessage, UIMessageChunk } from "ai";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { answer } from "../chat/answer.js";
import { type Chat, openChat } from "../chat/Chat.js";
import { hasEnded, readChat, storedChat } from "../chat/conversation.js";
import { onClient } from "../chat/forClient.js";
import { eventStream, noContent, refuse } from "../chat/http.js";
import type { ChatMetadata, ChatParams, MessagesOptions, StopOptions } from "../chat/params.js";
import { whileReachable } from "../chat/reachable.js";
import { send } from "../chat/send.js";
import { viewOf } from "../chat/shown.js";
import { stopChat, whileStarting } from "../chat/stop.js";
import { endsResponse, type Telling, updatesOf, upToLast, type Written } from "../chat/updates.js";
import type { GatewayError } from "../domain/errors.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import type { OpenClaw } from "../OpenClaw.js";
import type { Client, Handlers } from "../promise/types.js";
import { makeWriter, nothingOnPage, type OnPage } from "./chunks.js";
import { messagesOf } from "./messages.js";
import { readPost } from "./request.js";

export type { ChatMetadata, ChatParams, MessagesOptions, StopOptions };

/** Tells runs one after the other, up to the first that waits for the page. */
const chunksOf = (
  chat: Chat,
  tellings: ReadonlyArray<Telling>,
  page: OnPage = nothingOnPage,
  isNews = true,
): Stream.Stream<UIMessageChunk> =>
  Stream.fromIterable(tellings).pipe(
    Stream.flatMap((telling) => {
      const { run, notes, outOfDate } = telling;
      const write = makeWriter(page, isNews && telling === tellings.at(-1));
      const start: UIMessageChunk = {
        type: "start",
        messageId: run.id,
        ...(outOfDate && { messageMetadata: { outOfDate } }),
      };
      return Stream.concat(
        Stream.succeed<Written<UIMessageChunk>>({ messages: [start] }),
        Stream.map(updatesOf(chat, telling, viewOf(notes, run.id, chat.params.details)), (update) => ({
          messages: write(update),
          isLast: endsResponse(update),
        })),
      );
    }),
    upToLast,
  );

/**
 * Tells the answers that are going, one after the other. Otherwise it tells the last one again, since that may have ended
 * just after the page loaded its messages or lost its connection. `useChat` replaces a message that it has.
 */
const resume = Effect.fnUntraced(function* (chat: Chat) {
  const { entries, notes } = yield* readChat(chat, { limit: 1 });
  const going = entries.filter((entry) => !hasEnded(entry));
  const told = going.length > 0 ? going : entries.filter(({ result }) => result !== undefined);
  const runs = yield* Effect.forEach(told, ({ runId }) => chat.attach(runId, notes));
  if (runs.length === 0) return undefined;
  const tellings = runs.map((run) => ({ run, notes, outOfDate: false }));
  return chunksOf(chat, tellings, nothingOnPage, going.length > 0);
});

const reply = Effect.fnUntraced(function* (chat: Chat, request: Request) {
  const posted = yield* readPost(request);
  return yield* whileReachable(
    Effect.gen(function* () {
      const reading = yield* readChat(chat, { limit: 1 });
      return "sending" in posted
        ? chunksOf(chat, [yield* send(chat, reading, posted.sending)])
        : chunksOf(chat, [yield* answer(chat, reading, posted.runId, posted.replies)], posted.page);
    }),
  );
});

const respond = <T extends AnyAppTool = never>(
  request: Request,
  params: ChatParams<T>,
): Effect.Effect<Response, never, OpenClaw | ApprovalHandler | ServicesOf<T>> =>
  Effect.gen(function* () {
    const chat = yield* openChat(params);
    const chunks =
      request.method === "GET"
        ? yield* whileReachable(resume(chat))
        : yield* whileStarting(chat, reply(chat, request));
    if (chunks === undefined) return noContent();
    return yield* eventStream(request, Stream.concat(chunks, Stream.make("[DONE]")), {
      "x-vercel-ai-ui-message-stream": "v1",
    });
  }).pipe(Effect.catchAll(refuse));

const messages = (
  sessionKey: string,
  options: MessagesOptions = {},
): Effect.Effect<Array<UIMessage<ChatMetadata>>, GatewayError, OpenClaw> =>
  Effect.map(storedChat(sessionKey, options), (reading) => messagesOf(reading, options.details));

/** The server's side of the Vercel AI SDK's `useChat`. */
export const AiSdk = {
  /** Answers its POST, and the GET with which it resumes. Check who is asking first, and choose `sessionKey` by that. */
  respond,
  /** A page of the stored chat, oldest first. */
  messages,
  /** Stops the answer that is going or starting. The response that tells it then ends by itself. */
  stop: stopChat,
  /** The same for a client of the Promise API. */
  forClient: (client: Client) => ({
    respond: (
      request: Request,
      { onApproval, onQuestion, ...params }: ChatParams & Handlers,
    ): Promise<Response> => onClient(client, respond(request, params), { onApproval, onQuestion }),
    messages: (sessionKey: string, options?: MessagesOptions): Promise<Array<UIMessage<ChatMetadata>>> =>
      onClient(client, messages(sessionKey, options)),
    stop: (sessionKey: string, options?: StopOptions): Promise<void> =>
      onClient(client, stopChat(sessionKey, options)),
  }),
};
