import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { loadWs } from "../../node/loadWs.js";
import { redeem } from "./artifacts.js";
import { type Accept, isAccepting } from "./dispatch.js";
import { maxPayload } from "./handshake.js";
import type { World } from "./state/World.js";

/** A close frame holds 123 bytes; this leaves room for a character that the cut splits. */
const MAX_REASON_BYTES = 120;

/** The loopback front: WebSocket, and HTTP for artifact downloads. Gives its URL. */
export const listen = (
  world: World,
  accept: Accept,
  port: number,
): Effect.Effect<string, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { WebSocketServer } = yield* loadWs;
    const sockets = new WebSocketServer({ noServer: true, maxPayload: maxPayload(world) });
    const server = createServer((request, response) => {
      const artifact = redeem(world, request.url ?? "");
      response.setHeader("access-control-allow-origin", "*");
      if (artifact) response.writeHead(200, { "content-type": artifact.mimeType }).end(artifact.bytes);
      else response.writeHead(request.url?.startsWith("/api/") ? 401 : 404).end();
    });

    server.on("upgrade", (request, stream, head) => {
      if (!isAccepting(world)) return void stream.destroy();
      sockets.handleUpgrade(request, stream, head, (socket) => {
        const peer = accept({
          send: (text) => socket.send(text),
          // Ending the stream, unlike destroying it, first delivers what was sent.
          close: (code, reason) =>
            code === 1006
              ? stream.end()
              : socket.close(code, Buffer.from(reason).subarray(0, MAX_REASON_BYTES).toString()),
          origin: request.headers.origin,
          checksSignatures: world.options.checkSignatures ?? true,
          servesHttp: true,
        });
        socket.on("message", (data) => peer?.receive(String(data)));
        socket.on("close", () => peer?.connection.ended());
        socket.on("error", () => {}); // A close follows.
      });
    });

    yield* Effect.acquireRelease(
      Effect.async<void>((resume) => {
        server.once("error", (error) => resume(Effect.die(error)));
        server.listen(port, "127.0.0.1", () => resume(Effect.void));
      }),
      () =>
        Effect.async<void>((resume) => {
          server.close(() => resume(Effect.void));
          server.closeAllConnections();
          for (const socket of sockets.clients) socket.terminate();
        }),
    );
    return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
