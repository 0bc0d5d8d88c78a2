// Reads what `useChat` posts. It sends the whole chat, of which only one message is taken at its word.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Reply } from "../chat/answer.js";
import { fromDataUrl, KeptFile } from "../chat/files.js";
import { type HttpRefusal, malformed, readBody } from "../chat/http.js";
import { ClientId, isAnswers } from "../chat/input.js";
import type { Sending } from "../chat/send.js";
import { type OnPage, questionPrefix } from "./chunks.js";

const text = Schema.optional(Schema.String);
const anything = Schema.optional(Schema.Unknown);
const Part = Schema.Struct({
  type: Schema.String,
  text,
  url: text,
  mediaType: text,
  filename: text,
  state: text,
  toolCallId: Schema.optional(ClientId),
  output: anything,
  data: anything,
  providerMetadata: anything,
  approval: Schema.optional(
    Schema.Struct({ id: ClientId, approved: Schema.optional(Schema.Boolean), reason: text }),
  ),
});
type Part = typeof Part.Type;
const Body = Schema.Struct({
  messages: Schema.NonEmptyArray(Schema.Unknown),
  trigger: text,
  messageId: Schema.optional(Schema.NullOr(Schema.String)),
});
const decodeMessage = Schema.decodeUnknown(
  Schema.Struct({ id: ClientId, role: Schema.Literal("user", "assistant"), parts: Schema.Array(Part) }),
);
const isSaid = Schema.is(Schema.Struct({ id: Schema.String, role: Schema.Literal("user", "assistant") }));
const isEnded = Schema.is(
  Schema.Struct({ id: Schema.String, metadata: Schema.Struct({ status: Schema.String }) }),
);
const isMarked = Schema.is(Schema.Struct({ openclaw: Schema.Struct({ id: Schema.String }) }));
const isKeptFile = Schema.is(KeptFile);

/** Those of the last step, as earlier ones have been sent before. */
const repliesIn = (parts: ReadonlyArray<Part>): ReadonlyArray<Reply> =>
  parts
    .slice(parts.findLastIndex(({ type }) => type === "step-start") + 1)
    .flatMap(({ state, approval, toolCallId, output }): Array<Reply> => {
      if (state === "approval-responded" && approval)
        return [{ id: approval.id, approved: approval.approved === true, reason: approval.reason }];
      const id = toolCallId?.startsWith(questionPrefix) ? toolCallId.slice(questionPrefix.length).trim() : "";
      return id && state?.startsWith("output-")
        ? [{ id, answers: isAnswers(output) ? output : undefined }]
        : [];
    });

const onPage = (parts: ReadonlyArray<Part>): OnPage => ({
  texts: new Set(parts.flatMap(({ providerMetadata: mark }) => (isMarked(mark) ? mark.openclaw.id : []))),
  calls: new Map(
    parts.flatMap(({ toolCallId, state, approval }) =>
      toolCallId === undefined
        ? []
        : [
            [
              toolCallId,
              {
                isOpen: !state?.startsWith("output-"),
                approvalId: approval?.id,
                approved: approval?.approved,
              },
            ],
          ],
    ),
  ),
});

export type Posted =
  | { readonly sending: Sending }
  | { readonly runId: string; readonly replies: ReadonlyArray<Reply>; readonly page: OnPage };

export const readPost = Effect.fnUntraced(function* (
  request: Request,
): Effect.fn.Return<Posted, HttpRefusal> {
  const { messages, trigger, messageId } = yield* readBody(request, Body);
  const { id, role, parts } = yield* Effect.mapError(decodeMessage(messages.at(-1)), () =>
    malformed("The last message is neither a user's nor an answer to a request."),
  );
  if (role === "assistant") {
    const replies = repliesIn(parts);
    if (replies.length === 0) return yield* malformed("The last message answers no request.");
    return { runId: id, replies, page: onPage(parts) };
  }
  const files = yield* Effect.forEach(
    parts.filter(({ type }) => type === "file"),
    ({ filename, mediaType, url = "" }) => fromDataUrl(filename, mediaType, url),
  );
  const above = messages.at(-2);
  return {
    sending: {
      message: {
        id,
        text: parts.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n\n"),
        files,
        kept: parts.flatMap(({ type, data }) => (type === "data-attachment" && isKeptFile(data) ? data : [])),
      },
      earlier: messages.slice(-50, -1).flatMap((message) => (isSaid(message) ? message.id : [])),
      showsLast: ({ runId }) => isEnded(above) && above.id === runId,
      again: trigger === "regenerate-message" || messageId === id,
    },
  };
});
