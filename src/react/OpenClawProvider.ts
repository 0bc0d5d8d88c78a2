import * as Redacted from "effect/Redacted";
import {
  createContext,
  createElement,
  type ReactElement,
  type ReactNode,
  useContext,
  useMemo,
  useState,
} from "react";
import { OpenClaw, type OpenClawOptions } from "../OpenClaw.js";
import { connectWith } from "../promise/client.js";
import type { Client, Handlers } from "../promise/types.js";
import { type Feed, makeStore, useStore } from "./store.js";

/** The state of the provider's connection. */
export interface ConnectionState {
  readonly state: "connecting" | "connected" | "reconnecting" | "failed";
  /** Why it failed, such as `PairingRequired`. */
  readonly error?: Error | undefined;
  /** Connects anew. */
  readonly retry: () => void;
}

/** Give `options` for a connection that lasts while the provider is mounted, or a `client` that you close yourself. */
export type OpenClawProviderProps = { readonly children?: ReactNode } & (
  | { readonly options: OpenClawOptions; readonly client?: undefined }
  | { readonly client: Client; readonly options?: undefined }
);

interface ProviderState extends Omit<ConnectionState, "retry"> {
  readonly client?: Client | undefined;
}

const LinkContext = createContext<(ProviderState & ConnectionState) | undefined>(undefined);

/** In a page, a person answers, through `useApprovals` and `useQuestions`. */
export const askUser: Handlers = {
  onApproval: (request) => request.askUser(),
  onQuestion: (request) => request.askUser(),
};

const linkTo =
  ({ options, client: given }: OpenClawProviderProps): Feed<ProviderState> =>
  async (update, signal) => {
    const client = given ?? (await connectWith(OpenClaw.layer, { ...options, ...askUser, signal }));
    try {
      for await (const status of client.gateway.status({ signal })) update(() => ({ ...status, client }));
    } finally {
      if (!given) await client.close();
    }
  };

/** Options that are written inline are a new object at each render, and must not mean a new connection. */
const keyOf = (options: OpenClawOptions | undefined): string =>
  JSON.stringify({ ...options, reconnect: undefined }, function (this: Record<string, unknown>, name, value) {
    const field = this[name];
    return Redacted.isRedacted(field) ? Redacted.value(field) : value;
  });

/** Gives the hooks below it a Gateway. It connects only in a browser, once it is mounted. */
export function OpenClawProvider(props: OpenClawProviderProps): ReactElement {
  const [attempt, setAttempt] = useState(0);
  const key = keyOf(props.options);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for the options, and `attempt` asks for a new store.
  const store = useMemo(
    () => makeStore<ProviderState>({ state: "connecting" }, linkTo(props)),
    [key, props.client, attempt],
  );
  const link = useStore(store);
  const value = useMemo(
    () =>
      ({
        ...link,
        state: link.error ? "failed" : link.state,
        retry: () => setAttempt((count) => count + 1),
      }) as const,
    [link],
  );
  return createElement(LinkContext.Provider, { value }, props.children);
}

const useLink = (): ProviderState & ConnectionState => {
  const link = useContext(LinkContext);
  if (link === undefined)
    throw new Error("Put an <OpenClawProvider> above the component that uses this hook.");
  return link;
};

/** The state of the connection. */
export const useConnection = (): ConnectionState => useLink();

/** The Promise API's client, once it has connected. */
export const useOpenClaw = (): Client | undefined => useLink().client;
