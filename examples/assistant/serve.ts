// `npm run assistant`: a shop's assistant for many users, with its own tools over SQLite, approvals and history.
// The header `x-user` stands for your sign-in. A real Gateway needs the companion: `npx openclaw-sdk setup`.
import { fileURLToPath } from "node:url";
import { HttpRouter, HttpServerRequest, HttpServerResponse } from "@effect/platform";
import { NodeHttpServer } from "@effect/platform-node";
import { ApprovalHandler, sessionKeyFor } from "@openclaw/sdk";
import { AiSdk } from "@openclaw/sdk/ai-sdk";
import { Console, Effect, Schema } from "effect";
import { createServer } from "vite";
import { gatewayOrFake } from "../support/gateway.js";
import { main } from "../support/main.js";
import { Customer, fakeAssistant, instructions, shopDatabase, shopTools } from "../support/shop.js";

const signedIn = Effect.map(
  HttpServerRequest.schemaHeaders(Schema.Struct({ "x-user": Schema.NonEmptyTrimmedString })),
  (headers) => headers["x-user"],
);
const sessionOf = (user: string) => sessionKeyFor("shop", user);

const chat = Effect.gen(function* () {
  const user = yield* signedIn;
  const request = yield* HttpServerRequest.toWeb(yield* HttpServerRequest.HttpServerRequest);
  const response = AiSdk.respond(request, { sessionKey: sessionOf(user), instructions, tools: shopTools });
  return HttpServerResponse.fromWeb(yield* Effect.provideService(response, Customer, user));
});

const routes = HttpRouter.empty.pipe(
  HttpRouter.post("/api/chat", chat),
  HttpRouter.get("/api/chat/:id/stream", chat),
  HttpRouter.get(
    "/api/messages",
    signedIn.pipe(
      Effect.flatMap((user) => AiSdk.messages(sessionOf(user))),
      Effect.flatMap(HttpServerResponse.json),
    ),
  ),
);

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

Effect.gen(function* () {
  const api = yield* NodeHttpServer.makeHandler(routes);
  const server = yield* Effect.acquireRelease(
    Effect.promise(async () =>
      (
        await createServer({
          root: path("."),
          configFile: false,
          cacheDir: path("../../node_modules/.vite-assistant"),
          server: { host: "127.0.0.1", port: Number(process.env.PORT ?? 5174), cors: false },
          esbuild: { jsx: "automatic" },
          plugins: [
            {
              name: "api",
              configureServer: ({ middlewares }) =>
                void middlewares.use((request, response, next) =>
                  request.url?.startsWith("/api/") ? api(request, response) : next(),
                ),
            },
          ],
        })
      ).listen(),
    ),
    (server) => Effect.promise(() => server.close()),
  );
  yield* Console.log(`The assistant is at ${server.resolvedUrls?.local[0]}`);
  yield* Effect.never;
}).pipe(
  Effect.scoped,
  Effect.provide([ApprovalHandler.askUser, shopDatabase, gatewayOrFake(fakeAssistant)]),
  main,
);
