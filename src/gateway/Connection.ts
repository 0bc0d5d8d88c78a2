import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { AppScope } from "../domain/AppScope.js";
import type { ConnectionFailed, GatewayError, OutcomeUnknown, ScopeMissing } from "../domain/errors.js";
import type { CoreMethod, MethodSpec, Params, Result } from "../protocol/methods.js";

export interface CallOptions {
  /** How long the reply may take once the request is on the wire. The default is 60 seconds. */
  readonly timeoutMs?: number | undefined;
  /** The scope of the operation that this call is a step of. It is checked instead of the method's own. */
  readonly scope?: AppScope | undefined;
  /** Sends the call on the second connection, which holds the Gateway's admin scope and declares no caps. */
  readonly admin?: boolean | undefined;
  /** The Gateway holds the reply back on purpose, so the call does not count as one in flight. */
  readonly longPoll?: boolean | undefined;
}

/** A call of any method. Without a `spec`, the Gateway alone judges its scope and params. */
export interface Request {
  readonly method: string;
  readonly spec: MethodSpec | undefined;
  readonly params: unknown;
  /**
   * True if it may be sent again after a drop, as `call` does. False if it is sent at most once, as `callOnce` does.
   */
  readonly repeatable: boolean;
  readonly options?: CallOptions | undefined;
}

/** The state of the connection. After `failed`, the next call tries again, unless the reason is final. */
export type ConnectionStatus =
  | { readonly state: "connected" }
  | { readonly state: "reconnecting"; readonly attempt: number }
  | { readonly state: "failed"; readonly error: ConnectionFailed };

/** Called synchronously, in the order of the wire. A listener that throws is logged and harms no other. */
export interface ConnectionListener {
  /** An event frame. Its payload has not been checked. */
  readonly event?: (name: string, payload: unknown) => void;
  /** Unless some listener says so, `chat` frames that only repeat streamed text are not parsed or passed on. */
  readonly wantsEchoes?: boolean;
  /** On `connected`, it runs before any waiting call is sent, so that subscriptions go out first. */
  readonly status?: (status: ConnectionStatus) => void;
  /** The frame counter jumped: events were lost although the socket stayed open. */
  readonly gap?: () => void;
}

/** The connection to one Gateway. It outlasts any single socket, because it reconnects. */
export interface ConnectionService {
  /** A call that is safe to repeat: it is resent after a drop, and after a refusal that says to retry. */
  readonly call: <M extends CoreMethod>(
    method: M,
    params: Params<M>,
    options?: CallOptions,
  ) => Effect.Effect<Result<M>, GatewayError>;
  /** A call that is sent at most once. Any error but `OutcomeUnknown` and `InvalidReply` means it had no effect. */
  readonly callOnce: <M extends CoreMethod>(
    method: M,
    params: Params<M>,
    options?: CallOptions,
  ) => Effect.Effect<Result<M>, GatewayError | OutcomeUnknown>;
  /** What `call` and `callOnce` are made of, for the methods outside the core. */
  readonly request: (request: Request) => Effect.Effect<unknown, GatewayError | OutcomeUnknown>;
  /** Waits for the handshake, as a call would. */
  readonly ready: Effect.Effect<void, ConnectionFailed>;
  /** Adds a listener, and returns a function that removes it. */
  readonly listen: (listener: ConnectionListener) => () => void;
  readonly status: () => ConnectionStatus;
  /** The reply to the latest handshake, without its device token. */
  readonly hello: () => Result<"connect">;
  /** The Gateway's `ws:` or `wss:` address, and the headers that its origin is sent. */
  readonly url: string;
  readonly headers: () => Readonly<Record<string, string>>;
  /** How to download from the Gateway's own origin, if its certificate is pinned. */
  readonly fetchPinned?: ((url: URL, signal: AbortSignal) => Promise<Response>) | undefined;
  readonly hasScope: (scope: AppScope) => boolean;
  readonly requireScope: (scope: AppScope) => Effect.Effect<void, ScopeMissing>;
  /** Makes an event's `raw` from a payload. Absent unless the client asked for `raw`. */
  readonly raw: ((payload: unknown) => unknown) | undefined;
  /** Masks every credential that the SDK was given or issued. */
  readonly redact: (text: string) => string;
  /** As `redact`, for what agents and tools write: a credential shorter than 8 characters is left. */
  readonly redactContent: (text: string) => string;
  /** How many characters at the end of such text may begin a credential. */
  readonly unfinishedSecret: (text: string) => number;
}

/** Listens until the scope closes. */
export const listenScoped = (
  connection: ConnectionService,
  listener: ConnectionListener,
): Effect.Effect<unknown, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => connection.listen(listener)),
    (stop) => Effect.sync(stop),
  );
