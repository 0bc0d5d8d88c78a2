// The assistant's API. The header `x-user` stands for your sign-in.
import { HttpRouter, HttpServerRequest, HttpServerResponse } from "@effect/platform";
import { Sessions, sessionKeyFor } from "@openclaw/sdk";
import { AiSdk } from "@openclaw/sdk/ai-sdk";
import { Effect, Option, Schema } from "effect";
import { Customer, instructions, shopTools } from "../support/shop.js";
import { Chats } from "./chats.js";

const exchangesPerPage = Number(process.env.EXCHANGES_PER_PAGE ?? 20);
const Text = Schema.NonEmptyTrimmedString.pipe(Schema.maxLength(256));

const signedIn = Effect.map(
  HttpServerRequest.schemaHeaders(Schema.Struct({ "x-user": Text })),
  (headers) => headers["x-user"],
);

/** The page chooses a chat's id. The session's key also depends on the user, so no id reaches another user's chat. */
const thisChat = Effect.gen(function* () {
  const user = yield* signedIn;
  const { id } = yield* HttpRouter.schemaPathParams(Schema.Struct({ id: Schema.UUID }));
  return { user, id, sessionKey: sessionKeyFor("shop", user, id) };
});

const refusal = (status: number, message: string) => HttpServerResponse.text(message, { status });

const list = Effect.gen(function* () {
  return yield* HttpServerResponse.json(yield* (yield* Chats).list(yield* signedIn));
});

const save = Effect.gen(function* () {
  const { user, id } = yield* thisChat;
  const { title } = yield* HttpServerRequest.schemaBodyJson(Schema.Struct({ title: Text })).pipe(
    HttpServerRequest.withMaxBodySize(Option.some(4096)),
  );
  yield* (yield* Chats).save(user, id, title);
  return HttpServerResponse.empty();
});

/** The session goes first. If that fails, the chat is still listed, and its user can try again. */
const remove = Effect.gen(function* () {
  const { user, id, sessionKey } = yield* thisChat;
  yield* (yield* Sessions).delete(sessionKey).pipe(
    Effect.catchTag("NotFound", () => Effect.void),
    Effect.timeout("30 seconds"),
  );
  yield* (yield* Chats).remove(user, id);
  return HttpServerResponse.empty();
});

const messages = Effect.gen(function* () {
  const { sessionKey } = yield* thisChat;
  const { before } = yield* HttpServerRequest.schemaSearchParams(
    Schema.Struct({ before: Schema.optional(Text) }),
  );
  return yield* HttpServerResponse.json(
    yield* AiSdk.messages(sessionKey, { before, limit: exchangesPerPage }),
  );
});

const respond = Effect.gen(function* () {
  const { user, id, sessionKey } = yield* thisChat;
  const request = yield* HttpServerRequest.toWeb(yield* HttpServerRequest.HttpServerRequest);
  if (request.method === "POST" && !(yield* (yield* Chats).has(user, id)))
    return refusal(404, "This chat has been deleted.");
  const response = AiSdk.respond(request, { sessionKey, instructions, tools: shopTools });
  return HttpServerResponse.fromWeb(yield* Effect.provideService(response, Customer, user));
});

const stop = Effect.gen(function* () {
  const { sessionKey } = yield* thisChat;
  const options = yield* HttpServerRequest.schemaSearchParams(
    Schema.Struct({ messageId: Schema.optional(Text) }),
  );
  yield* AiSdk.stop(sessionKey, options);
  return HttpServerResponse.empty();
});

export const routes = HttpRouter.empty.pipe(
  HttpRouter.get("/api/chats", list),
  HttpRouter.put("/api/chats/:id", save),
  HttpRouter.del("/api/chats/:id", remove),
  HttpRouter.get("/api/chats/:id/messages", messages),
  HttpRouter.post("/api/chats/:id/stream", respond),
  HttpRouter.get("/api/chats/:id/stream", respond),
  HttpRouter.post("/api/chats/:id/stop", stop),
  // The cause of a fault on this side can name hosts and settings, so it is only logged.
  Effect.catchAll((error) =>
    ["ParseError", "RequestError", "InvalidInput", "RouteNotFound"].includes(error._tag)
      ? refusal(400, "The request is not as expected. Reload the page.")
      : Effect.as(Effect.logError(error), refusal(503, "The assistant cannot be reached.")),
  ),
  // Every user asks the same addresses, so a browser that kept a response could show it to the next user.
  Effect.map(HttpServerResponse.setHeader("cache-control", "no-store, no-transform")),
);
