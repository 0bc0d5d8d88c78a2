import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import {
  type ChatParams,
  exchangesOf,
  openChat,
  type Reply,
  type Telling,
  type UserMessage,
} from "../chat/Chat.js";
import { onClient } from "../chat/forClient.js";
import { eventStream, type HttpRefusal, malformed, readBody, refuse } from "../chat/http.js";
import { render } from "../chat/updates.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import type { OpenClaw, OpenClawService } from "../OpenClaw.js";
import type { Client, Handlers } from "../promise/types.js";
import { type Event, eventsOf, messagesOf, type Thread } from "./events.js";

export type { ChatParams };

const text = Schema.optional(Schema.String);
const Resume = Schema.Struct({
  interruptId: Schema.NonEmptyTrimmedString,
  status: Schema.Literal("resolved", "cancelled"),
  payload: Schema.optional(Schema.Unknown),
});
const Body = Schema.Struct({
  threadId: Schema.String,
  runId: Schema.String,
  messages: Schema.Array(
    Schema.Struct({ id: Schema.String, role: Schema.String, content: Schema.optional(Schema.Unknown) }),
  ),
  resume: Schema.optional(Schema.Array(Resume)),
});
const Part = Schema.Union(
  Schema.Struct({ type: Schema.Literal("text"), text: Schema.String }),
  Schema.Struct({
    source: Schema.Struct({ type: Schema.Literal("data"), value: Schema.String, mimeType: Schema.String }),
    metadata: Schema.optional(Schema.Struct({ filename: text })),
  }),
);
const isContent = Schema.is(Schema.Union(Schema.String, Schema.Array(Part)));
const isDecision = Schema.is(Schema.Struct({ approved: Schema.Boolean, reason: text }));
const isAnswers = Schema.is(
  Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Array(Schema.String)) }),
);

const userMessage = (id: string, content: unknown): Effect.Effect<UserMessage, HttpRefusal> => {
  if (!isContent(content)) return Effect.fail(malformed("A message takes text, and files as data."));
  const parts = typeof content === "string" ? [{ type: "text", text: content } as const] : content;
  return Effect.succeed({
    id,
    text: parts.flatMap((part) => ("source" in part ? [] : part.text)).join("\n\n"),
    attachments: parts.flatMap((part) =>
      "source" in part
        ? [
            {
              fileName: part.metadata?.filename || "file",
              mimeType: part.source.mimeType,
              content: `data:${part.source.mimeType};base64,${part.source.value}`,
            },
          ]
        : [],
    ),
  });
};

/** An interrupt's id does not say which kind it is. */
const replyOf = (oc: OpenClawService, { interruptId: id, status, payload }: typeof Resume.Type) =>
  Effect.flatMap(Effect.isSuccess(oc.questions.get(id)), (isQuestion): Effect.Effect<Reply, HttpRefusal> => {
    if (status === "cancelled")
      return Effect.succeed(isQuestion ? { id, answers: undefined } : { id, approved: false });
    if (isQuestion && isAnswers(payload)) return Effect.succeed({ id, answers: payload });
    if (isDecision(payload))
      return Effect.succeed({ id, approved: payload.approved, reason: payload.reason });
    return Effect.fail(
      malformed(
        "The answer to an approval is { approved: boolean }, and to a question an answer by each questionId.",
      ),
    );
  });

const streamOf = (
  thread: Thread,
  telling: Telling | undefined,
  ...first: ReadonlyArray<Event>
): Effect.Effect<Response> =>
  eventStream(
    Stream.concat(
      Stream.fromIterable<Event>([{ type: "RUN_STARTED", ...thread }, ...first]),
      telling
        ? render(telling, eventsOf(thread, telling.runId))
        : Stream.succeed<Event>({ type: "RUN_FINISHED", ...thread }),
    ),
  );

const respond = <T extends AnyAppTool = never>(
  request: Request,
  params: ChatParams<T>,
): Effect.Effect<Response, never, OpenClaw | ApprovalHandler | ServicesOf<T>> =>
  Effect.gen(function* () {
    const chat = yield* openChat(params);
    const query = new URL(request.url).searchParams;
    const {
      messages,
      resume = [],
      ...thread
    }: typeof Body.Type = request.method === "GET"
      ? { threadId: query.get("threadId") ?? "chat", runId: query.get("runId") ?? "resume", messages: [] }
      : yield* readBody(request, Body);
    if (resume.length > 0)
      return yield* streamOf(
        thread,
        yield* chat.answer(yield* Effect.forEach(resume, (entry) => replyOf(chat.oc, entry))),
      );
    const last = messages.at(-1);
    if (last?.role === "user")
      return yield* streamOf(thread, yield* chat.send(yield* userMessage(last.id, last.content), false));
    const telling = yield* chat.resume;
    const stored = (yield* exchangesOf(chat.oc, chat.sessionKey)).flatMap((exchange) =>
      messagesOf(
        exchange.runId === telling?.runId ? { ...exchange, status: "running" } : exchange,
        params.details,
      ),
    );
    return yield* streamOf(thread, telling, { type: "MESSAGES_SNAPSHOT", messages: stored });
  }).pipe(Effect.catchAll(refuse));

/** The server's side of an AG-UI client, such as `HttpAgent` or CopilotKit. */
export const AgUi = {
  /**
   * Answers its POST. A GET, or a POST that ends in no user's message, gives the stored chat and the run that is going.
   * Check who is asking first, and choose `sessionKey` by that.
   */
  respond,
  /** The same for a client of the Promise API. */
  forClient: (client: Client) => ({
    respond: (
      request: Request,
      { onApproval, onQuestion, ...params }: ChatParams & Handlers,
    ): Promise<Response> => onClient(client, respond(request, params), { onApproval, onQuestion }),
  }),
};
