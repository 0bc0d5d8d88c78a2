import { randomUUID } from "node:crypto";
import { GatewayClient } from "@openclaw/gateway-client";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Address, Client } from "./Client.ts";

/** The official client making this SDK's six calls, with its text in a `Stream`: what a guarded run costs at least. */
export async function connect({ url, token }: Address): Promise<Client> {
  const readers = new Map<string, (piece: string) => void>();
  const { promise: ready, resolve: onHelloOk, reject: onConnectError } = Promise.withResolvers<unknown>();
  const client = new GatewayClient({
    url,
    token,
    onHelloOk,
    onConnectError,
    onEvent: ({ event, payload }: any) => {
      if (event === "agent" && payload.stream === "assistant")
        readers.get(payload.runId)?.(payload.data.delta);
    },
  });
  client.start();
  await ready;

  async function run(message: string, onText: (piece: string) => void): Promise<void> {
    const runId = randomUUID();
    const key = `agent:main:${runId}`;
    readers.set(runId, onText);
    await Promise.all([
      client.request("sessions.create", { key, permissionMode: "guarded" }),
      client.request("sessions.messages.subscribe", { key }),
    ]);
    await client.request("chat.send", { sessionKey: key, message, idempotencyKey: runId });
    await client.request("agent.wait", { runId, timeoutMs: 25_000 });
    await client.request("chat.history", { sessionKey: key });
    await client.request("sessions.messages.unsubscribe", { key });
    readers.delete(runId);
  }
  return {
    read: (message, onText) =>
      Stream.asyncPush<string>((emit) =>
        Effect.sync(() => void run(message, emit.single).then(emit.end, emit.die)),
      ).pipe(
        Stream.runForEach((piece) => Effect.sync(() => onText(piece))),
        Effect.runPromise,
      ),
    call: () => Promise.reject(new Error("Not measured.")),
    close: async () => client.stop(),
  };
}
