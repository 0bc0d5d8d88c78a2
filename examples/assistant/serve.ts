// `npm run assistant`: a shop's assistant for many users, with its own tools over SQLite, approvals and history.
// A real Gateway needs the companion: `npx openclaw-sdk setup`. The database is in memory, so each start is a fresh one.
import { fileURLToPath } from "node:url";
import { NodeHttpServer } from "@effect/platform-node";
import { ApprovalHandler } from "@openclaw/sdk";
import { Console, Effect, Layer } from "effect";
import { createServer } from "vite";
import { gatewayOrFake } from "../support/gateway.js";
import { main } from "../support/main.js";
import { fakeAssistant, shopDatabase } from "../support/shop.js";
import { Chats } from "./chats.js";
import { routes } from "./routes.js";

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
  Effect.provide([
    ApprovalHandler.askUser,
    Layer.provideMerge(Chats.Default, shopDatabase),
    gatewayOrFake(fakeAssistant),
  ]),
  main,
);
