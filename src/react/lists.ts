import { useMemo } from "react";
import type { Agent, Approval, Client, Question, Session, Task } from "../promise/types.js";
import type { RequestFilter } from "../resources/requestFilter.js";
import type { SessionFilter } from "../services/Sessions.js";
import type { TaskFilter } from "../services/Tasks.js";
import { useOpenClaw } from "./OpenClawProvider.js";
import { makeStore, useStore } from "./store.js";

/** A list that keeps itself current. After a failure, `data` is the last that was read. */
export interface Listing<A> {
  readonly data: ReadonlyArray<A>;
  /** True until the first reply. */
  readonly loading: boolean;
  readonly error?: Error | undefined;
  readonly refresh: () => void;
}

interface Source<A, Filter> {
  readonly load: (client: Client, filter: Filter | undefined) => Promise<ReadonlyArray<A>>;
  /** The Gateway's events after which the list may have changed. */
  readonly staleAfter: RegExp;
  /** What makes the Gateway send those events, again after each reconnection. */
  readonly subscribe?: (client: Client) => Promise<unknown>;
}

/** One run sends many changes in a row. */
const restMs = 250;

const listStore = <A, Filter>(
  source: Source<A, Filter>,
  client: Client | undefined,
  filter: Filter | undefined,
) => {
  let reload: (() => void) | undefined;
  const initial: Listing<A> = { data: [], loading: true, refresh: () => reload?.() };
  return makeStore(
    initial,
    client &&
      (async (update, signal) => {
        let [busy, stale] = [false, false];
        const load = async (): Promise<void> => {
          stale = true;
          if (busy) return;
          for (
            busy = true;
            stale && !signal.aborted;
            await new Promise((rested) => setTimeout(rested, restMs))
          ) {
            stale = false;
            const change = await source.load(client, filter).then(
              (data) => ({ data, error: undefined }),
              (error: Error) => ({ error }),
            );
            update((state) => ({ ...state, ...change, loading: false }));
          }
          busy = false;
        };
        const begin = (): Promise<void> => Promise.resolve(source.subscribe?.(client)).then(load, load);
        reload = load;
        void begin();
        while (!signal.aborted) {
          try {
            for await (const { event } of client.gateway.events({ signal })) {
              if (event === "sdk.gap") void begin();
              else if (source.staleAfter.test(event)) void load();
            }
            return;
          } catch (error) {
            // A list that fell behind the events only has to be read again.
            if ((error as { _tag?: string })._tag !== "CursorExpired") throw error;
            void load();
          }
        }
      }),
  );
};

const useListing = <A, Filter>(source: Source<A, Filter>, filter?: Filter): Listing<A> => {
  const client = useOpenClaw();
  const key = JSON.stringify(filter ?? {});
  return useStore(useMemo(() => listStore(source, client, JSON.parse(key)), [source, client, key]));
};

const agents: Source<Agent, never> = {
  load: (client) => client.agents.list(),
  staleAfter: /^config\.changed$/,
};
const sessions: Source<Session, SessionFilter> = {
  load: (client, filter) => client.sessions.list(filter),
  staleAfter: /^sessions\.changed$/,
  subscribe: (client) => client.gateway.call("sessions.subscribe", {}),
};
const tasks: Source<Task, TaskFilter> = {
  load: (client, filter) => client.tasks.list(filter),
  staleAfter: /^task$/,
};
const approvals: Source<Approval, RequestFilter> = {
  load: (client, filter) => client.approvals.list(filter),
  staleAfter: /approval/,
};
const questions: Source<Question, RequestFilter> = {
  load: (client, filter) => client.questions.list(filter),
  staleAfter: /^question\./,
};

/** The Gateway's agents. Needs `agent.read`. */
export const useAgents = (): Listing<Agent> => useListing(agents);

/** The Gateway's sessions. Needs `session.read`. */
export const useSessions = (filter?: SessionFilter): Listing<Session> => useListing(sessions, filter);

/** The Gateway's background tasks. Needs `task.read`. */
export const useTasks = (filter?: TaskFilter): Listing<Task> => useListing(tasks, filter);

/** The pending approvals of this device's runs, each with `respond`. Needs `approval.respond`. */
export const useApprovals = (filter?: RequestFilter): Listing<Approval> => useListing(approvals, filter);

/** The pending questions, each with `answer` and `cancel`. Needs `approval.respond`. */
export const useQuestions = (filter?: RequestFilter): Listing<Question> => useListing(questions, filter);
