import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A loopback TCP proxy in front of a server of the test's own, which can cut its connections or make them silent. */
export async function startTcpProxy(target: string) {
  const url = new URL(target);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  let trap: { text: string; fault: "cut" | "silence"; sprung: () => void } | undefined;
  let deaf = false;
  const server = createServer((client) => {
    const upstream = connect(port, "127.0.0.1");
    let silent = false;
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(from);
      from.setNoDelay();
      from.on("error", () => {});
      from.on("close", () => silent || to.destroy());
      from.on("data", (bytes) => {
        if (trap && from === client && bytes.includes(trap.text)) {
          if (trap.fault === "cut") from.destroy();
          else silent = true;
          trap.sprung();
          trap = undefined;
        } else if (!silent && !deaf) to.write(bytes);
      });
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  url.port = String((server.address() as AddressInfo).port);
  return {
    url: url.href,
    /** Hits the next connection that sends `text`, before the server gets it. */
    faultAt: (text: string, fault: "cut" | "silence") =>
      new Promise<void>((sprung) => {
        trap = { text, fault, sprung };
      }),
    /** From now on, every connection takes bytes and answers nothing. */
    deafen: () => {
      deaf = true;
    },
    stop: () => {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
