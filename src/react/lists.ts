import { useMemo } from "react";
import type { RunRef } from "../domain/RunResult.js";
import type { Agent, Approval, Client, Question, Session, Task } from "../promise/types.js";
import type { RequestFilter } from "../services/requestFilter.js";
import type { SessionFilter } from "../services/Sessions.js";
import type { TaskFilter } from "../services/Tasks.js";
import { type ChangeSource, keepCurrent } from "./changes.js";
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

interface Source<A, Filter> extends ChangeSource {
  readonly load: (client: Client, filter: Filter | undefined) => Promise<ReadonlyArray<A>>;
  /** For what changes without a frame. */
  readonly pollMs?: number;
}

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
      ((update, signal) => {
        const read = async (): Promise<void> => {
          const change = await source.load(client, filter).then(
            (data) => ({ data, error: undefined }),
            (error: Error) => ({ error }),
          );
          update((state) => ({ ...state, ...change, loading: false }));
        };
        reload = keepCurrent(client, source, read, signal);
        const timer = source.pollMs && setInterval(reload, source.pollMs);
        signal.addEventListener("abort", () => clearInterval(timer));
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
  staleAfter: (event) => /^config\.changed$/.test(event),
};
const sessions: Source<Session, SessionFilter> = {
  load: (client, filter) => client.sessions.list(filter),
  staleAfter: (event) => /^sessions\.changed$/.test(event),
  subscribe: (client) => client.gateway.call("sessions.subscribe", {}),
};
const tasks: Source<Task, TaskFilter> = {
  load: (client, filter) => client.tasks.list(filter),
  staleAfter: (event) => /^task$/.test(event),
  // A Gateway without tasks sends no frame when a command or a sub-agent ends.
  pollMs: 10_000,
};
const approvals: Source<Approval, RequestFilter> = {
  load: (client, filter) => client.approvals.list(filter),
  staleAfter: (event) => /approval/.test(event),
  // The Gateway sends no frame for a call that the companion holds.
  pollMs: 2_000,
};
const waitingElsewhere: Source<RunRef, never> = {
  load: (client) => client.approvals.waitingElsewhere(),
  staleAfter: () => false,
  pollMs: 2_000,
};
const questions: Source<Question, RequestFilter> = {
  load: (client, filter) => client.questions.list(filter),
  staleAfter: (event) => /^question\./.test(event),
};

/** The Gateway's agents. Needs `agent.read`. */
export const useAgents = (): Listing<Agent> => useListing(agents);

/** The Gateway's sessions. Needs `session.read`. */
export const useSessions = (filter?: SessionFilter): Listing<Session> => useListing(sessions, filter);

/** The Gateway's background tasks. Needs `task.read`. */
export const useTasks = (filter?: TaskFilter): Listing<Task> => useListing(tasks, filter);

/** The pending approvals of this device's runs, each with `respond`. Needs `approval.respond`. */
export const useApprovals = (filter?: RequestFilter): Listing<Approval> => useListing(approvals, filter);

/** The runs that wait for another device's approval. Needs `approval.respond`, and the companion. */
export const useWaitingElsewhere = (): Listing<RunRef> => useListing(waitingElsewhere);

/** The pending questions, each with `answer` and `cancel`. Needs `approval.respond`. */
export const useQuestions = (filter?: RequestFilter): Listing<Question> => useListing(questions, filter);
