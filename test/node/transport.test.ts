import { execFile } from "node:child_process";
import { once } from "node:events";
import * as http from "node:http";
import * as net from "node:net";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it, vi } from "@effect/vitest";
import { Effect } from "effect";
import { WebSocket, WebSocketServer } from "ws";
import { connect } from "../../src/gateway/connect.js";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import type { ConnectionOptions } from "../../src/gateway/options.js";
import { layerWebSocket } from "../../src/gateway/webSocketTransport.js";
import { layerNodeTransport } from "../../src/node/transport.js";
import { FakeGateway } from "../../src/testing/index.js";
import { startProxy } from "../rig/proxy.js";
import { afterFile } from "../support/afterFile.js";
import { tempDir } from "../support/tempDir.js";

const open = (options: ConnectionOptions, transport = layerNodeTransport) =>
  Effect.provide(connect(options), [transport, DeviceStore.layerMemory]);

const addressOf = (server: net.Server) =>
  Effect.promise(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterFile(() => server.close());
    return `127.0.0.1:${(server.address() as net.AddressInfo).port}`;
  });

const answering = (status: number) =>
  http.createServer((_, response) => response.writeHead(status).end("page"));

const chatty = () => {
  const server = http.createServer();
  new WebSocketServer({ server }).on("connection", (socket) => socket.send("welcome"));
  return server;
};

it.scopedLive.each([
  [
    "a web page",
    "ws",
    () => answering(200),
    { reason: "not-a-gateway", message: expect.stringContaining("HTTP 200") },
  ],
  ["a wrong path", "ws", () => answering(404), { reason: "not-a-gateway", retryable: false }],
  ["a guarded proxy", "ws", () => answering(401), { _tag: "AuthFailed", code: "HTTP_401" }],
  ["a proxy whose Gateway is down", "ws", () => answering(502), { reason: "unreachable", retryable: true }],
  [
    "a server without TLS",
    "wss",
    () => answering(200),
    { retryable: false, message: expect.stringContaining("TLS") },
  ],
  ["another WebSocket server", "ws", chatty, { reason: "not-a-gateway" }],
  [
    "another protocol",
    "ws",
    () => net.createServer((socket) => socket.resume().end("SSH-2.0\r\n")),
    { reason: "not-a-gateway" },
  ],
] as const)("explains %j", ([, scheme, server, expected]) =>
  Effect.gen(function* () {
    expect(yield* Effect.flip(open({ url: `${scheme}://${yield* addressOf(server())}` }))).toMatchObject(
      expected,
    );
  }),
);

it.scopedLive("says that nothing is listening", () =>
  Effect.gen(function* () {
    const server = net.createServer();
    const url = yield* addressOf(server);
    server.close();
    const { message } = yield* Effect.flip(open({ url }));
    expect(message).toContain(`ws://${url}: nothing is listening`);
  }),
);

it.scopedLive("works on the standard WebSocket, which refuses headers", () =>
  Effect.gen(function* () {
    // Node 20 has none of its own.
    if (!globalThis.WebSocket) vi.stubGlobal("WebSocket", WebSocket);
    const { url, dropSockets } = yield* FakeGateway.serve();
    const connection = yield* open({ url }, layerWebSocket);
    dropSockets();
    expect((yield* connection.call("agents.list", {})).defaultId).toBe("main");
    expect(yield* Effect.flip(open({ url, headers: { a: "b" } }, layerWebSocket))).toMatchObject({
      field: "headers",
    });
  }),
);

it.scopedLive("lets the process end by itself", () =>
  Effect.gen(function* () {
    const fake = yield* FakeGateway.serve();
    const proxy = yield* Effect.promise(() => startProxy(fake.url));
    afterFile(proxy.stop);
    proxy.cutAt((frame) => frame.method === "agents.list");
    const program = fileURLToPath(new URL("./reconnectOnce.ts", import.meta.url));
    const args = ["--import", "tsx", program, JSON.stringify({ url: proxy.url, stateDir: tempDir() })];
    const { stdout } = yield* Effect.promise(() =>
      promisify(execFile)(process.execPath, args, { timeout: 25_000 }),
    );
    expect(stdout).toBe("reconnected\n");
  }),
);
