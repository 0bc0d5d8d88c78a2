import { useSyncExternalStore } from "react";

/** State that is kept up to date only while something on screen shows it. */
export interface Store<A> {
  readonly initial: A;
  readonly get: () => A;
  readonly subscribe: (listener: () => void) => () => void;
}

/** Keeps a store current until `signal` aborts. A failure goes to the store's `error`. */
export type Feed<A> = (
  update: (change: (state: A) => A) => void,
  signal: AbortSignal,
) => Promise<void> | void;

/** Listeners hear of changes at most once a frame, however many come. */
export const makeStore = <A extends { readonly error?: Error | undefined }>(
  initial: A,
  feed: Feed<A> | undefined,
): Store<A> => {
  const listeners = new Set<() => void>();
  let shown = initial;
  let stop: (() => void) | undefined;

  const begin = (): (() => void) => {
    const controller = new AbortController();
    let latest = initial;
    let frame: number | undefined;
    const show = (): void => {
      frame = undefined;
      shown = latest;
      for (const listener of listeners) listener();
    };
    const update = (change: (state: A) => A): void => {
      if (controller.signal.aborted) return;
      latest = change(latest);
      frame ??= requestAnimationFrame(show);
    };
    // Not at once: Strict Mode subscribes, leaves and subscribes again in one go.
    Promise.resolve()
      .then(() => (controller.signal.aborted ? undefined : feed?.(update, controller.signal)))
      .catch((error: Error) => update((state) => ({ ...state, error })));
    return () => {
      controller.abort();
      if (frame !== undefined) cancelAnimationFrame(frame);
      shown = initial;
    };
  };

  return {
    initial,
    get: () => shown,
    subscribe: (listener) => {
      if (listeners.add(listener).size === 1) stop = begin();
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) stop?.();
      };
    },
  };
};

/** A server renders the initial state, and so never subscribes. */
export const useStore = <A>({ subscribe, get, initial }: Store<A>): A =>
  useSyncExternalStore(subscribe, get, () => initial);
