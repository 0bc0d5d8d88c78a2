import type { Message } from "@ag-ui/core";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { answer, awaitedResults } from "../chat/answer.js";
import { type Chat, openChat } from "../chat/Chat.js";
import { hasEnded, type Reading, readChat, storedChat } from "../chat/conversation.js";
import { onClient } from "../chat/forClient.js";
import { eventStream, refuse } from "../chat/http.js";
import type { ChatMetadata, ChatParams, MessagesOptions, StopOptions } from "../chat/params.js";
import { whileReachable } from "../chat/reachable.js";
import { findOwnRun, isUnchanged, send } from "../chat/send.js";
import { viewOf } from "../chat/shown.js";
import { stopChat, whileStarting } from "../chat/stop.js";
import { endsResponse, type Telling, type Update, updatesOf, upToLast } from "../chat/updates.js";
import type { GatewayError } from "../domain/errors.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import type { OpenClaw } from "../OpenClaw.js";
import type { Client, Handlers } from "../promise/types.js";
import { type Event, eventsOf, type Thread } from "./events.js";
import { messagesOf } from "./messages.js";
import { type Body, idsOnPage, readRequest, repliesIn, resultsIn, sendingIn } from "./request.js";

export type { ChatMetadata, ChatParams, MessagesOptions, StopOptions };

const threadOf = ({ threadId, runId }: Body): Thread => ({ threadId, runId });

/** As many exchanges as the page has, so that a snapshot does not take away those that it has paged back to. */
const readAsMuch = (chat: Chat, { messages }: Body): Effect.Effect<Reading, GatewayError> =>
  readChat(chat, {
    limit: Math.min(200, Math.max(50, messages.filter(({ role }) => role === "user").length)),
  });

/** The chat down to the message of the run that is about to be told, or all of it. */
const snapshot = (chat: Chat, { entries, notes }: Reading, runId?: string): ReadonlyArray<Event> => {
  const at = entries.findIndex((entry) => entry.runId === runId);
  const messages = entries
    .slice(0, at < 0 ? undefined : at + 1)
    .flatMap((entry) =>
      messagesOf(entry.runId === runId ? { ...entry, status: "running" } : entry, notes, chat.params.details),
    );
  // A client leaves the messages that it has where they are, and puts the others at the end. So it is emptied first.
  return [
    { type: "MESSAGES_SNAPSHOT", messages: [] },
    { type: "MESSAGES_SNAPSHOT", messages },
  ];
};

/** Tells runs one after the other, up to the first that waits for the page. A page that is behind is put right. */
const tell = (
  chat: Chat,
  body: Body,
  tellings: ReadonlyArray<Telling>,
  onPage: ReadonlySet<string>,
): Stream.Stream<Event> =>
  Stream.fromIterable(tellings).pipe(
    Stream.flatMap((telling) => {
      const { run, notes } = telling;
      const isBehind = telling.outOfDate || telling.hasLostId === true;
      const write = eventsOf(threadOf(body), run.id, isBehind ? new Set() : onPage);
      const corrected = (upTo?: string): Effect.Effect<ReadonlyArray<Event>> =>
        readAsMuch(chat, body).pipe(
          Effect.map((reading) => snapshot(chat, reading, upTo)),
          Effect.orElseSucceed(() => []),
        );
      const eventsFor = (update: Update): Effect.Effect<ReadonlyArray<Event>> => {
        // Once a run has started, all the answers above it have ended.
        if (update._tag === "started" && isBehind) return corrected(run.id);
        if (update._tag !== "end") return Effect.succeed(write(update));
        if (telling !== tellings.at(-1)) return Effect.succeed([]);
        // A run that never started has stored nothing, and a later message may have followed one that the page had left.
        return update.hasStarted && !(telling.decided && telling.outOfDate)
          ? Effect.succeed(write(update))
          : Effect.map(corrected(), (events) => [...events, ...write(update)]);
      };
      return Stream.mapEffect(
        updatesOf(chat, telling, viewOf(notes, run.id, chat.params.details)),
        (update) => Effect.map(eventsFor(update), (messages) => ({ messages, isLast: endsResponse(update) })),
      );
    }),
    upToLast,
  );

/** The stored chat, and then the answers that are going. Both come from one reading, so no answer falls between them. */
const reload = Effect.fnUntraced(function* (chat: Chat, body: Body) {
  const reading = yield* readAsMuch(chat, body);
  const { entries, notes } = reading;
  const runs = yield* Effect.forEach(
    entries.filter((entry) => !hasEnded(entry)),
    ({ runId }) => chat.attach(runId, notes),
  );
  const tellings = runs.map((run, at) => ({ run, notes, outOfDate: at > 0 }));
  return Stream.concat(
    Stream.fromIterable(snapshot(chat, reading, runs[0]?.id)),
    runs.length > 0
      ? tell(chat, body, tellings, new Set())
      : Stream.succeed<Event>({ type: "RUN_FINISHED", ...threadOf(body) }),
  );
});

const reply = Effect.fnUntraced(function* (chat: Chat, body: Body) {
  const sending = yield* sendingIn(chat, body);
  const posted = resultsIn(body);
  const replies = yield* repliesIn(chat, body);
  if (sending === undefined && replies.length === 0 && body.messages.at(-1)?.role !== "tool")
    return yield* reload(chat, body);
  const reading = yield* readChat(chat, { limit: 1 });
  const results = awaitedResults(reading, posted);
  const hasAnswered = replies.length + results.length > 0;
  const own = hasAnswered && sending ? yield* findOwnRun(chat, reading, sending) : undefined;
  // A question adds no message, so the request that answers it still ends in the user's. An edit cancels it instead.
  const isOnlyAnswer =
    sending === undefined ||
    (own !== undefined &&
      (body.resume?.some(({ status }) => status === "resolved") || isUnchanged(chat, reading, sending, own)));
  if (isOnlyAnswer) {
    if (!hasAnswered) return yield* reload(chat, body);
    const named =
      own ??
      /^run-[0-9a-f]{32}/.exec(body.messages.findLast(({ id }) => id.startsWith("run-"))?.id ?? "")?.[0];
    return tell(chat, body, [yield* answer(chat, reading, named, replies, results)], idsOnPage(body));
  }
  // A client must close its interrupts before it may send anything, even if they have long ended.
  if (hasAnswered && reading.entries.some((entry) => !hasEnded(entry)))
    yield* Effect.catchTag(
      answer(chat, reading, undefined, replies, results),
      "HttpRefusal",
      () => Effect.void,
    );
  return tell(chat, body, [yield* send(chat, reading, sending)], new Set());
});

const respond = <T extends AnyAppTool = never>(
  request: Request,
  params: ChatParams<T>,
): Effect.Effect<Response, never, OpenClaw | ApprovalHandler | ServicesOf<T>> =>
  Effect.gen(function* () {
    const chat = yield* openChat(params);
    const events = yield* whileStarting(
      chat,
      Effect.flatMap(readRequest(request), (body) =>
        Effect.map(whileReachable(reply(chat, body)), (rest) =>
          Stream.concat(Stream.succeed<Event>({ type: "RUN_STARTED", ...threadOf(body) }), rest),
        ),
      ),
    );
    return yield* eventStream(request, events);
  }).pipe(Effect.catchAll(refuse));

const messages = (
  sessionKey: string,
  options: MessagesOptions = {},
): Effect.Effect<Array<Message>, GatewayError, OpenClaw> =>
  Effect.map(storedChat(sessionKey, options), ({ entries, notes }) =>
    entries.flatMap((entry) => messagesOf(entry, notes, options.details)),
  );

/** The server's side of an AG-UI client, such as `HttpAgent` or CopilotKit. */
export const AgUi = {
  /**
   * Answers its POST. A GET, or a POST that brings nothing new, gives the stored chat and the run that is going.
   * Check who is asking first, and choose `sessionKey` by that.
   */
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
    messages: (sessionKey: string, options?: MessagesOptions): Promise<Array<Message>> =>
      onClient(client, messages(sessionKey, options)),
    stop: (sessionKey: string, options?: StopOptions): Promise<void> =>
      onClient(client, stopChat(sessionKey, options)),
  }),
};
