import * as Predicate from "effect/Predicate";
import { useMemo } from "react";
import type { Exchange } from "../domain/Conversation.js";
import { NotFound, RunEnded } from "../domain/errors.js";
import { Transcript, type TranscriptItem, withWaitingSteers } from "../domain/Transcript.js";
import type { Client, RunInput } from "../promise/types.js";
import { keepCurrent } from "./changes.js";
import { askUser, useOpenClaw } from "./OpenClawProvider.js";
import { connected } from "./runs.js";
import { makeStore, useStore } from "./store.js";

/** A conversation that keeps itself current. */
export interface SessionState {
  /** Oldest first, with those that are going or queued. */
  readonly exchanges: ReadonlyArray<Exchange>;
  /** The one that is going. */
  readonly active?: Exchange | undefined;
  /** True until the first reply. */
  readonly loading: boolean;
  /** The Gateway has no such session, yet or any more. */
  readonly missing: boolean;
  readonly error?: Error | undefined;
  readonly hasMore: boolean;
  /** Reads the page before the oldest one here. */
  readonly loadMore: () => Promise<void>;
  /** Text steers the run that is going, if there is one. Otherwise, and with parameters, it starts a run. */
  readonly send: (input: RunInput<unknown>) => Promise<void>;
  /** Stops the run that is going. */
  readonly cancel: () => Promise<void>;
}

type Known = Pick<SessionState, "exchanges" | "loading" | "missing" | "error"> & {
  readonly next?: string | undefined;
};

const isGoing = ({ status }: Exchange): boolean =>
  status === "pending" || status === "queued" || status === "running";

const isWaiting = (item: TranscriptItem): boolean => item.kind === "user" && item.waiting === true;

const sessionStore = (client: Client | undefined, key: string | undefined) => {
  let calls:
    | { readonly reload: () => void; readonly loadBefore: (before: string) => Promise<void> }
    | undefined;
  const store = makeStore<Known>(
    { exchanges: [], loading: key !== undefined, missing: false },
    client && key !== undefined
      ? (update, signal) => {
          const followed = new Set<string>();
          let newest: string | undefined;
          const follow = async (runId: string): Promise<void> => {
            followed.add(runId);
            let transcript = Transcript.empty;
            try {
              for await (const event of client.runs.events(
                { runId, sessionKey: key },
                { signal, onExpired: "restart" },
              )) {
                transcript = Transcript.reduce(transcript, event);
                update((known) => ({
                  ...known,
                  exchanges: known.exchanges.map((one) =>
                    one.runId === runId
                      ? withWaitingSteers(
                          { runId, prompt: one.prompt, ...transcript },
                          one.items.filter(isWaiting),
                        )
                      : one,
                  ),
                }));
              }
            } catch (error) {
              followed.delete(runId);
              update((known) => ({ ...known, error: error as Error }));
            }
          };
          const readLatest = async (): Promise<void> => {
            try {
              let page = await client.sessions.history(key, { limit: newest ? 3 : 20 });
              if (newest && !page.exchanges.some(({ runId }) => runId === newest))
                page = await client.sessions.history(key);
              const fresh = page.exchanges.toReversed();
              const kept = new Set(followed);
              update(({ exchanges, next }) => {
                const at = exchanges.findIndex(({ runId }) => runId === fresh[0]?.runId);
                const latest = fresh.map((one) => {
                  const live = kept.has(one.runId) && exchanges.find(({ runId }) => runId === one.runId);
                  return live
                    ? withWaitingSteers({ ...live, prompt: one.prompt }, one.items.filter(isWaiting))
                    : one;
                });
                return {
                  exchanges: [...exchanges.slice(0, Math.max(at, 0)), ...latest],
                  next: at > 0 ? next : page.next,
                  loading: false,
                  missing: false,
                };
              });
              newest = fresh.at(-1)?.runId;
              for (const one of fresh) if (isGoing(one) && !followed.has(one.runId)) void follow(one.runId);
            } catch (error) {
              update((known) =>
                error instanceof NotFound
                  ? { exchanges: [], loading: false, missing: true }
                  : { ...known, loading: false, error: error as Error },
              );
            }
          };
          const name = key.trim().toLowerCase();
          const reload = keepCurrent(
            client,
            {
              staleAfter: (event, payload) =>
                event === "sessions.changed" &&
                Predicate.hasProperty(payload, "sessionKey") &&
                String(payload.sessionKey).endsWith(name),
              subscribe: () => client.gateway.call("sessions.subscribe", {}),
            },
            readLatest,
            signal,
          );
          const loadBefore = async (before: string): Promise<void> => {
            const { exchanges, next } = await client.sessions.history(key, { before });
            update((known) =>
              known.next === before
                ? { ...known, next, exchanges: [...exchanges.toReversed(), ...known.exchanges] }
                : known,
            );
          };
          calls = { reload, loadBefore };
        }
      : undefined,
  );

  const going = async () => {
    const run = store.get().exchanges.find(isGoing);
    return run && key !== undefined
      ? connected(client).runs.get({ runId: run.runId, sessionKey: key })
      : undefined;
  };
  const actions: Pick<SessionState, "loadMore" | "send" | "cancel"> = {
    loadMore: async () => {
      const { next } = store.get();
      if (next !== undefined) await calls?.loadBefore(next);
    },
    send: async (input) => {
      const steered =
        typeof input === "string" &&
        (await (await going())?.steer(input).then(
          () => true,
          (error) => (error instanceof RunEnded ? false : Promise.reject(error)),
        ));
      if (!steered)
        await connected(client).runs.start({
          ...askUser,
          ...(typeof input === "string" ? { input } : input),
          sessionKey: key ?? "",
        });
      calls?.reload();
    },
    cancel: async () => void (await (await going())?.cancel()),
  };
  return { store, actions };
};

/** A session's conversation, kept current. Its requests wait for a person. Needs `session.read`, and `agent.run` to send. */
export function useSession(key: string | undefined): SessionState {
  const client = useOpenClaw();
  const { store, actions } = useMemo(() => sessionStore(client, key), [client, key]);
  const known = useStore(store);
  return useMemo(() => {
    const { next, ...rest } = known;
    return { ...rest, ...actions, hasMore: next !== undefined, active: rest.exchanges.find(isGoing) };
  }, [known, actions]);
}
