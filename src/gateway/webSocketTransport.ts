import * as Layer from "effect/Layer";
import { type Dial, type LinkListener, Transport } from "./Transport.js";

const dial: Dial = ({ url }, listener) => {
  let active: LinkListener | undefined = listener;
  let socket: WebSocket | undefined;
  const end = (code: number, reason: string): void => {
    const last = active;
    active = undefined;
    last?.close(code, reason);
  };
  try {
    socket = new WebSocket(url);
    socket.onmessage = ({ data }) => active?.message(String(data));
    socket.onclose = ({ code, reason }) => end(code, reason);
    // The standard hides the cause, and Node's implementation may send no close event afterwards.
    socket.onerror = () => end(1006, "the socket failed");
  } catch (error) {
    // There is no global WebSocket, or an https page may not open ws://.
    queueMicrotask(() => end(1006, String(error)));
  }
  return {
    send(text) {
      if (socket && socket.readyState === socket.OPEN) socket.send(text);
    },
    close() {
      active = undefined;
      socket?.close();
    },
  };
};

/** Sockets on the standard global `WebSocket`, as in browsers. It cannot send headers. */
export const layerWebSocket: Layer.Layer<Transport> = Layer.succeed(Transport, { dial, lacksHeaders: true });
