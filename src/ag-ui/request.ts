// Reads what an AG-UI client posts. It sends the whole chat, of which only the newest parts are taken at their word.
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { mostReplies, type Reply } from "../chat/answer.js";
import type { Chat } from "../chat/Chat.js";
import { fromBase64, KeptFile } from "../chat/files.js";
import { type HttpRefusal, malformed, readBody } from "../chat/http.js";
import { ClientId, isAnswers } from "../chat/input.js";
import type { PageResult, PageTool } from "../chat/pageTools.js";
import type { Sending } from "../chat/send.js";
import { coreToolTraits } from "../domain/coreTools.js";
import { messagesOf } from "./messages.js";

const [mostPageTools, mostToolChars, mostContextChars] = [32, 16_000, 100_000];

const text = Schema.optional(Schema.String);
const anything = Schema.optional(Schema.Unknown);
const Resume = Schema.Struct({
  interruptId: ClientId,
  status: Schema.Literal("resolved", "cancelled"),
  payload: anything,
});
const PageMessage = Schema.Struct({
  id: Schema.String,
  role: Schema.String,
  content: anything,
  metadata: anything,
  toolCallId: text,
  error: anything,
  toolCalls: Schema.optional(Schema.NullOr(Schema.Array(Schema.Struct({ id: Schema.String })))),
});
type PageMessage = typeof PageMessage.Type;
const Body = Schema.Struct({
  threadId: Schema.String,
  runId: ClientId,
  messages: Schema.Array(PageMessage),
  resume: Schema.optional(Schema.Array(Resume).pipe(Schema.maxItems(mostReplies))),
  tools: Schema.optional(
    Schema.Array(Schema.Struct({ name: Schema.String, description: text, parameters: anything })),
  ),
  context: Schema.optional(
    Schema.Array(Schema.Struct({ description: Schema.String, value: Schema.Unknown })),
  ),
  state: anything,
});
export type Body = typeof Body.Type;

const Part = Schema.Union(
  Schema.Struct({ type: Schema.Literal("text"), text: Schema.String }),
  Schema.Struct({
    source: Schema.Struct({ type: Schema.Literal("data"), value: Schema.String, mimeType: Schema.String }),
    metadata: Schema.optional(Schema.Struct({ filename: text })),
  }),
);
const isContent = Schema.is(Schema.Union(Schema.String, Schema.Array(Part)));
const isDecision = Schema.is(Schema.Struct({ approved: Schema.Boolean, reason: text }));
const hasFiles = Schema.is(Schema.Struct({ attachments: Schema.Array(KeptFile) }));

export const readRequest = Effect.fnUntraced(function* (
  request: Request,
): Effect.fn.Return<Body, HttpRefusal> {
  if (request.method === "GET") {
    const query = new URL(request.url).searchParams;
    return { threadId: query.get("threadId") ?? "chat", runId: query.get("runId") ?? "resume", messages: [] };
  }
  const body = yield* readBody(request, Body);
  // Clients send an empty state when they have none.
  const { state } = body;
  if (Predicate.isObject(state) ? Object.keys(state).length > 0 : !Predicate.isNullable(state))
    return yield* malformed("This agent shares no state. Send what it should know as context.");
  return body;
});

/** An interrupt's id does not say which kind it is. */
export const repliesIn = (
  { oc }: Chat,
  { resume = [] }: Body,
): Effect.Effect<ReadonlyArray<Reply>, HttpRefusal> =>
  Effect.forEach(resume, ({ interruptId: id, status, payload }) =>
    Effect.flatMap(
      Effect.isSuccess(oc.questions.get(id)),
      (isQuestion): Effect.Effect<Reply, HttpRefusal> => {
        if (status === "cancelled")
          return Effect.succeed(isQuestion ? { id, answers: undefined } : { id, approved: false });
        if (!isQuestion && isDecision(payload))
          return Effect.succeed({ id, approved: payload.approved, reason: payload.reason });
        if (isAnswers(payload)) return Effect.succeed({ id, answers: payload });
        return Effect.fail(
          malformed(
            "The answer to an approval is { approved: boolean }, and to a question an answer by each questionId.",
          ),
        );
      },
    ),
  );

/** The page's latest tool messages, of which some may be results of its own tools. */
export const resultsIn = ({ messages }: Body): ReadonlyArray<PageResult> =>
  messages.slice(-200).flatMap(({ role, toolCallId = "", content = "", error }) => {
    const at = toolCallId.indexOf(":");
    if (role !== "tool" || at < 0) return [];
    const said = error || content;
    const output = typeof said === "string" ? said : JSON.stringify(said);
    return [{ runId: toolCallId.slice(0, at), callId: toolCallId.slice(at + 1), output, isError: !!error }];
  });

export const idsOnPage = ({ messages }: Body): ReadonlySet<string> =>
  new Set(
    messages.flatMap(({ id, toolCallId, toolCalls }) => [
      id,
      ...(toolCalls ?? []).map((call) => call.id),
      ...(toolCallId === undefined ? [] : [`${toolCallId}:result`]),
    ]),
  );

const pageToolsIn = (
  { params }: Chat,
  { tools = [] }: Body,
): Effect.Effect<ReadonlyArray<PageTool>, HttpRefusal> => {
  if (tools.length > mostPageTools)
    return Effect.fail(malformed(`A page may bring at most ${mostPageTools} tools.`));
  const builtIn = Array.isArray(params.builtInTools) ? params.builtInTools : [];
  const servers = [
    ...(params.tools ?? []).map(({ name }) => name),
    ...builtIn,
    ...(params.pageApproves ?? []),
  ];
  const taken = new Set(servers.map((name) => name.trim().toLowerCase()));
  return Effect.forEach(tools, (tool) => {
    const { name, description = "", parameters } = tool;
    if (!/^[\w.-]{1,64}$/.test(name))
      return malformed("A tool's name is up to 64 letters, digits, dots, dashes or underscores.");
    const lower = name.toLowerCase();
    if (taken.has(lower) || coreToolTraits(lower) || /^(tool_call|app_\d+)$/.test(lower))
      return malformed(`The name "${name}" is taken. Give the page's tool another.`);
    taken.add(lower);
    if (JSON.stringify(tool).length > mostToolChars)
      return malformed(`The tool "${name}" takes more than ${mostToolChars} characters to describe.`);
    return Predicate.isNullable(parameters) || Predicate.isRecord(parameters)
      ? Effect.succeed({ name, description, parameters: parameters ?? undefined })
      : malformed(`The parameters of "${name}" must be the JSON Schema of an object.`);
  });
};

/** A tool's result has an id of the page's own if the tool ran there. */
const gist = ({
  id,
  role,
  content,
  toolCallId,
}: Pick<PageMessage, "id" | "role" | "content" | "toolCallId">): string =>
  JSON.stringify(
    role === "user" ? [id] : role === "tool" ? [toolCallId] : [id, String(content ?? "").trim()],
  );

/** The user's message that a request ends in, if it does. */
export const sendingIn = Effect.fnUntraced(function* (
  chat: Chat,
  body: Body,
): Effect.fn.Return<Sending | undefined, HttpRefusal> {
  const { messages, runId, context = [] } = body;
  const last = messages.at(-1);
  if (last?.role !== "user") return undefined;
  const { id, content, metadata } = last;
  if (!Schema.is(ClientId)(id)) return yield* malformed("A message needs an id of up to 256 characters.");
  if (!isContent(content)) return yield* malformed("A message takes text, and files as data.");
  if (JSON.stringify(context).length > mostContextChars)
    return yield* malformed(`The context is longer than ${mostContextChars} characters.`);
  const parts = typeof content === "string" ? [{ type: "text", text: content } as const] : content;
  const files = yield* Effect.forEach(
    parts.flatMap((part) => ("source" in part ? part : [])),
    ({ source, metadata }) => fromBase64(metadata?.filename, source.mimeType, source.value),
  );
  const above = messages.slice(0, -1).filter(({ role }) => ["user", "assistant", "tool"].includes(role));
  return {
    message: {
      id,
      text: parts.flatMap((part) => ("source" in part ? [] : part.text)).join("\n\n"),
      files,
      kept: files.length === 0 && hasFiles(metadata) ? metadata.attachments : [],
    },
    earlier: above.slice(-200).map((message) => message.id),
    showsLast: (entry, notes) => {
      const stored = messagesOf(entry, notes, false);
      return above.slice(-stored.length).map(gist).join() === stored.map(gist).join();
    },
    request: runId,
    context,
    pageTools: yield* pageToolsIn(chat, body),
  };
});
