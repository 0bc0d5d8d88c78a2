import { once } from "node:events";
import { WebSocket } from "ws";
import type { Address } from "./Client.ts";
import { thinClient } from "./thin.ts";

/** `ws` and `JSON.parse`, and nothing else. It talks only to the replay server, which asks for no handshake. */
export const connect = ({ url }: Address) =>
  thinClient(async (onEvent) => {
    const socket = new WebSocket(url, { perMessageDeflate: false });
    const waiting = new Map<string, (payload: unknown) => void>();
    let lastId = 0;
    socket.on("message", (data) => {
      const frame = JSON.parse(data.toString());
      if (frame.type === "event") return onEvent(frame);
      waiting.get(frame.id)?.(frame.payload);
      waiting.delete(frame.id);
    });
    await once(socket, "open");
    return {
      request: (method, params) =>
        new Promise((resolve) => {
          const id = String(++lastId);
          waiting.set(id, resolve);
          socket.send(JSON.stringify({ type: "req", id, method, params }));
        }),
      close: () => socket.close(),
    };
  });
