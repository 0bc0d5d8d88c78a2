import { randomUUID } from "node:crypto";
import type { Client } from "./Client.ts";

export interface Wire {
  request(method: string, params: object): Promise<unknown>;
  close(): void;
}

interface Reading {
  readonly onText: (piece: string) => void;
  readonly resolve: () => void;
}

/** The least that a program on a thin client does to read a run: one `agent` request, and a map of callbacks. */
export async function thinClient(open: (onEvent: (frame: any) => void) => Promise<Wire>): Promise<Client> {
  const readings = new Map<string, Reading>();
  const wire = await open(({ event, payload }) => {
    const reading = event === "agent" && readings.get(payload.runId);
    if (!reading) return;
    const { stream, data } = payload;
    if (stream === "assistant") reading.onText(data.delta);
    else if (stream === "lifecycle" && (data.phase === "end" || data.phase === "error")) {
      readings.delete(payload.runId);
      reading.resolve();
    }
  });
  return {
    read: (message, onText) =>
      new Promise((resolve, reject) => {
        const runId = randomUUID();
        readings.set(runId, { onText, resolve });
        const params = { message, sessionKey: `agent:main:${runId}`, idempotencyKey: runId };
        wire.request("agent", params).catch(reject);
      }),
    async call(count) {
      for (let made = 0; made < count; made++) await wire.request("agents.list", {});
    },
    close: async () => wire.close(),
  };
}
