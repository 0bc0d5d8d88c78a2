import { useCallback, useMemo, useRef, useState } from "react";
import { ConnectionFailed } from "../domain/errors.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";
import { Transcript } from "../domain/Transcript.js";
import type { Client, RunInput } from "../promise/types.js";
import { askUser, useOpenClaw } from "./OpenClawProvider.js";
import { type Feed, makeStore, useStore } from "./store.js";
import { advance, type RunView } from "./useRunEvents.js";

/** A run on screen. */
export interface RunState extends RunView {
  /** Stops the run, and gives its result. Needs `agent.run`. */
  readonly cancel: () => Promise<RunResult>;
  /** Adds a message to it. Needs `agent.run`. */
  readonly steer: (input: string) => Promise<void>;
}

/** Starts runs, and tells how the latest start went. */
export interface RunStarter {
  /** Gives nothing if the start failed. While one start is under way, the same input gives that one's run. */
  readonly start: (input: RunInput<unknown>) => Promise<RunRef | undefined>;
  readonly run?: RunRef | undefined;
  readonly starting: boolean;
  readonly error?: Error | undefined;
}

export const connected = (client: Client | undefined): Client => {
  if (client) return client;
  const message = "The provider has not connected yet. Wait until useConnection() says so.";
  throw new ConnectionFailed({ reason: "unreachable", retryable: true, message });
};

const fromGateway =
  (client: Client, ref: string | RunRef): Feed<RunView> =>
  async (update, signal) => {
    for await (const event of client.runs.events(ref, { signal, onExpired: "restart" }))
      update(advance(event));
  };

/** Follows a run from its start, also after a reload. Unmounting stops nothing. */
export function useRun(run: string | RunRef | undefined): RunState {
  const client = useOpenClaw();
  const { runId, sessionKey } = typeof run === "object" ? run : { runId: run, sessionKey: undefined };
  const [store, cancel, steer] = useMemo(() => {
    const ref = runId !== undefined && sessionKey !== undefined ? { runId, sessionKey } : runId;
    const feed = client && ref !== undefined ? fromGateway(client, ref) : undefined;
    return [
      makeStore<RunView>(Transcript.empty, feed),
      async () => connected(client).runs.cancel(ref ?? ""),
      async (input: string) => (await connected(client).runs.get(ref ?? "")).steer(input),
    ] as const;
  }, [client, runId, sessionKey]);
  const view = useStore(store);
  return useMemo(() => ({ ...view, cancel, steer }), [view, cancel, steer]);
}

/** Starts runs that outlive the component and the page. Their requests wait for a person. Needs `agent.run`. */
export function useStartRun(): RunStarter {
  const client = useOpenClaw();
  const [state, setState] = useState<Omit<RunStarter, "start">>({ starting: false });
  const latest = useRef<{ readonly key: string; readonly run: Promise<RunRef | undefined> } | undefined>(
    undefined,
  );

  const start = useCallback<RunStarter["start"]>(
    (input) => {
      const params = typeof input === "string" ? { input } : input;
      const key = JSON.stringify(params);
      // A double click, or an effect that Strict Mode runs twice.
      if (latest.current?.key === key) return latest.current.run;
      const finish = (outcome: Pick<RunStarter, "run" | "error">): RunRef | undefined => {
        if (latest.current?.run !== run) return outcome.run;
        latest.current = undefined;
        setState({ ...outcome, starting: false });
        return outcome.run;
      };
      const run: Promise<RunRef | undefined> = Promise.resolve()
        .then(() => connected(client).runs.start({ ...askUser, ...params }))
        .then(
          ({ ref }) => finish({ run: ref }),
          (error: Error) => finish({ error }),
        );
      latest.current = { key, run };
      setState({ starting: true });
      return run;
    },
    [client],
  );
  return useMemo(() => ({ ...state, start }), [state, start]);
}
