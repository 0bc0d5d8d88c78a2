import type { UIMessage, UIMessageChunk } from "ai";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { type ChatParams, exchangesOf, hasEnded, openChat, type Reply, type Telling } from "../chat/Chat.js";
import { onClient } from "../chat/forClient.js";
import { eventStream, malformed, noContent, readBody, refuse } from "../chat/http.js";
import { render, shownItems } from "../chat/updates.js";
import type { Exchange } from "../domain/Conversation.js";
import type { GatewayError } from "../domain/errors.js";
import { present } from "../domain/values.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import { OpenClaw } from "../OpenClaw.js";
import type { Client, Handlers } from "../promise/types.js";
import { makeWriter, questionPrefix } from "./chunks.js";

export type { ChatParams };

/** Which of a chat's messages to give. */
export interface MessagesOptions {
  /** How many of the latest exchanges. The default is 50, and the most is 200. */
  readonly limit?: number | undefined;
  readonly details?: boolean | undefined;
}

const text = Schema.optional(Schema.String);
const Part = Schema.Struct({
  type: Schema.String,
  text,
  url: text,
  mediaType: text,
  filename: text,
  state: text,
  toolCallId: text,
  output: Schema.optional(Schema.Unknown),
  approval: Schema.optional(
    Schema.Struct({ id: Schema.String, approved: Schema.optional(Schema.Boolean), reason: text }),
  ),
});
const Body = Schema.Struct({ messages: Schema.NonEmptyArray(Schema.Unknown), trigger: text });
const decodeMessage = Schema.decodeUnknown(
  Schema.Struct({
    id: Schema.NonEmptyString,
    role: Schema.Literal("user", "assistant"),
    parts: Schema.Array(Part),
  }),
);
const isAnswers = Schema.is(
  Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Array(Schema.String)) }),
);

/** Those of the last step, as earlier ones have been sent before. */
const repliesIn = (parts: ReadonlyArray<typeof Part.Type>): ReadonlyArray<Reply> =>
  parts
    .slice(parts.findLastIndex(({ type }) => type === "step-start") + 1)
    .flatMap(({ state, approval, toolCallId, output }): Array<Reply> => {
      if (state === "approval-responded" && approval)
        return [{ id: approval.id, approved: approval.approved === true, reason: approval.reason }];
      const isAnswered = toolCallId?.startsWith(questionPrefix) && state?.startsWith("output-");
      return toolCallId && isAnswered
        ? [{ id: toolCallId.slice(questionPrefix.length), answers: isAnswers(output) ? output : undefined }]
        : [];
    });

const streamOf = (telling: Telling): Effect.Effect<Response> => {
  const start: UIMessageChunk = { type: "start", messageId: telling.runId };
  return eventStream(
    Stream.make(start).pipe(
      Stream.concat(render(telling, makeWriter())),
      Stream.concat(Stream.make("[DONE]")),
    ),
    { "x-vercel-ai-ui-message-stream": "v1" },
  );
};

const respond = <T extends AnyAppTool = never>(
  request: Request,
  params: ChatParams<T>,
): Effect.Effect<Response, never, OpenClaw | ApprovalHandler | ServicesOf<T>> =>
  Effect.gen(function* () {
    const chat = yield* openChat(params);
    if (request.method === "GET") {
      const telling = yield* chat.resume;
      return telling ? yield* streamOf(telling) : noContent();
    }
    const { messages, trigger } = yield* readBody(request, Body);
    const { id, role, parts } = yield* Effect.mapError(decodeMessage(messages.at(-1)), () =>
      malformed("The last message is neither a user's nor an answer to a request."),
    );
    if (role === "assistant") {
      const replies = repliesIn(parts);
      return replies.length > 0
        ? yield* streamOf(yield* chat.answer(replies))
        : yield* malformed("The last message answers no request.");
    }
    const files = parts.filter(({ type }) => type === "file");
    if (files.some(({ url }) => !url?.startsWith("data:")))
      return yield* malformed("A file must be sent as a data: URL.");
    const message = {
      id,
      text: parts.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n\n"),
      attachments: files.map(({ url = "", mediaType, filename }) => ({
        content: url,
        mimeType: mediaType || "application/octet-stream",
        fileName: filename || "file",
      })),
    };
    return yield* streamOf(yield* chat.send(message, trigger === "regenerate-message"));
  }).pipe(Effect.catchAll(refuse));

const messagesOf = (exchange: Exchange, details: boolean | undefined): ReadonlyArray<UIMessage> => {
  const { runId, prompt, status, result, artifacts } = exchange;
  const attached = prompt.attachments.map((data) => ({ type: "data-attachment", data }) as const);
  const all: Array<UIMessage> = [
    { id: `${runId}:user`, role: "user", parts: [{ type: "text", text: prompt.text }, ...attached] },
  ];
  // The resuming GET tells a run that is going, from its start.
  if (!hasEnded(exchange)) return all;
  const parts = shownItems(exchange, details).map((item): UIMessage["parts"][number] => {
    if (item.kind === "user") return { type: "data-steer", data: { text: item.text } };
    if (item.kind !== "tool")
      return { type: item.kind === "message" ? "text" : "reasoning", text: item.text, state: "done" };
    const call = {
      type: "dynamic-tool",
      toolCallId: item.id,
      toolName: item.toolName,
      input: item.args,
    } as const;
    return item.status === "failed"
      ? { ...call, state: "output-error", errorText: item.output }
      : { ...call, state: "output-available", output: item.output };
  });
  const made = artifacts.map((data) => ({ type: "data-artifact", id: data.id, data }) as const);
  return [
    ...all,
    {
      id: runId,
      role: "assistant",
      metadata: present({ status, usage: result?.usage }),
      parts: [...parts, ...made, { type: "step-start" }],
    },
  ];
};

const messages = (
  sessionKey: string,
  { limit, details }: MessagesOptions = {},
): Effect.Effect<Array<UIMessage>, GatewayError, OpenClaw> =>
  Effect.map(
    Effect.flatMap(OpenClaw, (oc) => exchangesOf(oc, sessionKey, limit)),
    (exchanges) => exchanges.flatMap((exchange) => messagesOf(exchange, details)),
  );

/** The server's side of the Vercel AI SDK's `useChat`. */
export const AiSdk = {
  /** Answers its POST, and the GET with which it resumes. Check who is asking first, and choose `sessionKey` by that. */
  respond,
  /** The stored chat, oldest first. */
  messages,
  /** The same for a client of the Promise API. */
  forClient: (client: Client) => ({
    respond: (
      request: Request,
      { onApproval, onQuestion, ...params }: ChatParams & Handlers,
    ): Promise<Response> => onClient(client, respond(request, params), { onApproval, onQuestion }),
    messages: (sessionKey: string, options?: MessagesOptions): Promise<Array<UIMessage>> =>
      onClient(client, messages(sessionKey, options)),
  }),
};
