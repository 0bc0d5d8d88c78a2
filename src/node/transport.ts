import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Ws from "ws";
import { type Dial, type LinkListener, Transport } from "../gateway/Transport.js";
import { loadWs } from "./loadWs.js";
import { endIfPinned, fetchPinned } from "./pinning.js";

/** How long a peer that may be dead gets to take our last frames. */
const closeGraceMs = 500;

const describe = ({ code = "", message }: NodeJS.ErrnoException): string => {
  if (code === "ECONNREFUSED") return "nothing is listening there (ECONNREFUSED)";
  if (code === "ENOTFOUND") return "there is no such host (ENOTFOUND)";
  if (code === "EPROTO") return "TLS failed, perhaps because the server expects ws://";
  if (/CERT|TLS|SSL|SIGNATURE/.test(code)) return `TLS failed (${message})`;
  if (code.startsWith("HPE_")) return "not WebSocket";
  return message || code;
};

const dialWith =
  ({ WebSocket }: typeof Ws): Dial =>
  ({ url, headers, tlsFingerprint }, listener) => {
    let active: LinkListener | undefined = listener;
    let failure: string | undefined;
    const socket = new WebSocket(url, {
      headers: { ...headers },
      perMessageDeflate: false,
      ...(tlsFingerprint && {
        rejectUnauthorized: false,
        finishRequest: (request) => endIfPinned(request, tlsFingerprint),
      }),
    });
    socket.on("message", (data) => active?.message(data.toString()));
    socket.on("unexpected-response", (_, response) => {
      failure = `HTTP ${response.statusCode}`;
      socket.terminate();
    });
    socket.on("error", (error) => {
      failure ??= describe(error);
    });
    socket.on("close", (code, reason) => {
      const last = active;
      active = undefined;
      last?.close(code, failure ?? reason.toString());
    });
    return {
      send(text) {
        if (socket.readyState === WebSocket.OPEN) socket.send(text);
      },
      close() {
        if (!active) return;
        active = undefined;
        socket.close(1000);
        // Left alone, `ws` would keep the process alive for 30 seconds on a half-open socket.
        setTimeout(() => socket.terminate(), closeGraceMs).unref();
      },
    };
  };

/** Sockets on the `ws` package, which can send headers and tell why a connection failed. */
export const layerNodeTransport: Layer.Layer<Transport> = Layer.effect(
  Transport,
  Effect.map(loadWs, (ws) => ({ dial: dialWith(ws), fetchPinned })),
);
