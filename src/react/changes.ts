import * as Context from "effect/Context";
import { OpenClawCore } from "../Core.js";
import { behind } from "../promise/behind.js";
import type { Client } from "../promise/types.js";

/** One run sends many changes in a row. */
const restMs = 250;

export interface ChangeSource {
  /** Whether a frame may have changed what was read. It sees the payload itself, uncopied. */
  readonly staleAfter: (event: string, payload: unknown) => boolean;
  /** What makes the Gateway send those frames, again after each reconnection. */
  readonly subscribe?: ((client: Client) => Promise<unknown>) | undefined;
}

/** Reads now, and again after each change, one reading at a time. Gives the function that asks for another. */
export const keepCurrent = (
  client: Client,
  { staleAfter, subscribe }: ChangeSource,
  read: () => Promise<void>,
  signal: AbortSignal,
): (() => void) => {
  let [busy, stale] = [false, false];
  const load = async (): Promise<void> => {
    stale = true;
    if (busy) return;
    for (busy = true; stale && !signal.aborted; await new Promise((rested) => setTimeout(rested, restMs))) {
      stale = false;
      await read();
    }
    busy = false;
  };
  const begin = (): void => void Promise.resolve(subscribe?.(client)).then(load, load);
  const services = behind.get(client)?.services;
  const stop =
    services &&
    Context.get(services, OpenClawCore).connection.listen({
      event: (event, payload) => staleAfter(event, payload) && load(),
      gap: begin,
      status: ({ state }) => state === "connected" && begin(),
    });
  signal.addEventListener("abort", () => stop?.());
  begin();
  return () => void load();
};
