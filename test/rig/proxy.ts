import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { WebSocket, WebSocketServer } from "ws";
import type { Frame } from "./wire.js";

export type Direction = "toGateway" | "toClient";

export interface CutOptions {
  /** Default: either. */
  readonly direction?: Direction;
  /** `"before"` (default) loses the frame; `"after"` delivers it, and nothing later. */
  readonly when?: "before" | "after";
  /** Also refuses new connections, until `resume`. */
  readonly refuse?: boolean;
}

interface Pair {
  readonly client: WebSocket;
  readonly gateway: WebSocket;
  silent: boolean;
}

interface Trap extends CutOptions {
  readonly matches: (frame: Frame, direction: Direction) => unknown;
  readonly sprung: (frame: Frame) => void;
}

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** A loopback WebSocket proxy that makes network faults. A cut socket ends without a close frame (1006). */
export async function startProxy(gatewayUrl: string) {
  const pairs = new Set<Pair>();
  const traps = new Set<Trap>();
  const frames: Array<{ direction: Direction; frame: Frame }> = [];
  let refusing = false;
  let connections = 0;

  function cut(pair: Pair): void {
    pair.silent = true;
    pairs.delete(pair);
    pair.client.terminate();
    pair.gateway.terminate();
  }

  function relay(pair: Pair, from: WebSocket, to: WebSocket, direction: Direction): void {
    from.on("message", (data) => {
      if (pair.silent) return;
      const text = String(data);
      const frame = JSON.parse(text);
      const trap = [...traps].find(
        (trap) => (trap.direction ?? direction) === direction && trap.matches(frame, direction),
      );
      if (!trap || trap.when === "after") frames.push({ direction, frame });
      if (!trap) return to.send(text);
      traps.delete(trap);
      pair.silent = true;
      refusing ||= trap.refuse === true;
      const spring = () => {
        cut(pair);
        trap.sprung(frame);
      };
      if (trap.when !== "after") return spring();
      // A pong proves that the peer has read the frame, which a reset could otherwise discard.
      to.once("pong", spring).once("close", spring).send(text);
      to.ping();
    });
    from.on("error", () => {}); // A close follows.
    from.on("close", (code, reason) => {
      if (pair.silent) return;
      pairs.delete(pair);
      if (code === 1006) to.terminate();
      else to.close(code === 1005 ? undefined : code, reason);
    });
  }

  const sockets = new WebSocketServer({ noServer: true });
  const server = createServer((_, response) => response.writeHead(426).end());
  server.on("upgrade", (request, socket, head) => {
    if (refusing) return void socket.destroy();
    const { origin } = request.headers;
    const gateway = new WebSocket(gatewayUrl, origin ? { origin } : {});
    const abandon = () => gateway.terminate();
    socket.on("error", abandon).on("close", abandon);
    gateway.once("error", () => socket.destroy());
    gateway.once("open", () =>
      sockets.handleUpgrade(request, socket, head, (client) => {
        socket.off("error", abandon).off("close", abandon);
        const pair = { client, gateway, silent: false };
        pairs.add(pair);
        connections++;
        relay(pair, client, gateway, "toGateway");
        relay(pair, gateway, client, "toClient");
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Every frame that was forwarded. */
    frames,
    /** How many sockets have been opened. */
    connections: () => connections,
    /** Cuts the socket that carries the next matching frame, once, and gives that frame. */
    cutAt: (matches: Trap["matches"], options: CutOptions = {}) =>
      new Promise<Frame>((sprung) => traps.add({ ...options, matches, sprung })),
    /** Cuts every socket now. */
    cut: () => pairs.forEach(cut),
    /** Makes the open sockets half-open: nothing passes, not even a close. New sockets work. */
    swallow() {
      for (const pair of pairs) pair.silent = true;
    },
    refuse() {
      refusing = true;
    },
    resume() {
      refusing = false;
    },
    async stop() {
      refusing = true;
      pairs.forEach(cut);
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
