import { useMemo } from "react";
import type { OpenClawEvent } from "../domain/Event.js";
import { isTerminal } from "../domain/isTerminal.js";
import type { Usage } from "../domain/RunResult.js";
import { Transcript } from "../domain/Transcript.js";
import { type Feed, makeStore, useStore } from "./store.js";

/** A run as its events so far describe it. */
export interface RunView extends Transcript {
  /** Known once it has ended. */
  readonly usage?: Usage | undefined;
  /** Why the run can no longer be followed. A run's own failure is in `result`. */
  readonly error?: Error | undefined;
}

export const advance =
  (event: OpenClawEvent) =>
  (view: RunView): RunView => {
    const next = Transcript.reduce(view, event);
    return next.result ? { ...next, usage: next.result.usage } : next;
  };

const fromBackend =
  (url: string, withCredentials: boolean): Feed<RunView> =>
  async (update, signal) => {
    /** An `EventSource` reconnects by itself after a drop, and gives up at an error status. */
    const follow = (): Promise<"ended" | "lost" | "refused"> =>
      new Promise((resolve) => {
        const source = new EventSource(url, { withCredentials });
        let heard = false;
        const end = (how: "ended" | "lost" | "refused"): void => {
          source.close();
          resolve(how);
        };
        signal.addEventListener("abort", () => end("ended"));
        source.onmessage = ({ data }) => {
          const event: OpenClawEvent = JSON.parse(data);
          heard = true;
          update(advance(event));
          if (isTerminal(event)) end("ended");
        };
        source.onerror = () => source.readyState === EventSource.CLOSED && end(heard ? "lost" : "refused");
      });
    // After an expired cursor, a new source replays the run from its start.
    let how = await follow();
    while (how === "lost") how = await follow();
    const message = "The backend refused the run's event stream. Check its address, and the backend's log.";
    // One of the SDK's own errors would bring Effect into the page.
    if (how === "refused") throw new Error(message);
  };

/** Follows a run through a backend's `serverSentEvents` route. It needs no provider and no Gateway credential. */
export function useRunEvents(
  url: string | undefined,
  { withCredentials = false }: EventSourceInit = {},
): RunView {
  return useStore(
    useMemo(
      () =>
        makeStore<RunView>(
          Transcript.empty,
          url === undefined ? undefined : fromBackend(url, withCredentials),
        ),
      [url, withCredentials],
    ),
  );
}
