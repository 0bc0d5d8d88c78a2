import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Mailbox from "effect/Mailbox";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { OpenClawCore } from "../Core.js";
import {
  type ConnectionFailed,
  CursorExpired,
  type GatewayError,
  type OutcomeUnknown,
  type Unsupported,
} from "../domain/errors.js";
import { decodeInput, invalid, Millis, Name } from "../domain/input.js";
import type { ConnectionListener, ConnectionService, ConnectionStatus } from "../gateway/Connection.js";
import { maskValue } from "../gateway/secrets.js";
import { orUnsupported } from "../gateway/unsupported.js";
import {
  coreMethods,
  loadAllMethods,
  type Method,
  type MethodSpec,
  type Params,
  type Result,
} from "../protocol/methods.js";

/** How to make a low-level call. */
export interface GatewayCallOptions {
  /** How long the reply may take once the request has left. The default is 60 seconds. */
  readonly timeout?: Duration.DurationInput | undefined;
}

/** What a low-level call can raise. */
export type GatewayCallError = GatewayError | Unsupported | OutcomeUnknown;

/** An event as the Gateway sent it, or the SDK's own `sdk.gap`, which stands where events may have been lost. */
export interface GatewayEvent {
  readonly event: string;
  readonly payload: unknown;
}

/** The whole protocol, on the client's own connection. */
export interface GatewayService {
  /**
   * Calls any method of the protocol, with its params and reply checked. It needs the scope that guards the
   * method. Only a method that reads is sent again after a drop; any other is then `OutcomeUnknown`.
   */
  readonly call: <M extends Method>(
    method: M,
    params: Params<M>,
    options?: GatewayCallOptions,
  ) => Effect.Effect<Result<M>, GatewayCallError>;
  /** Calls a method, or sends params, that the schema lacks. Neither params nor reply are checked. */
  readonly callUnknown: (
    method: string,
    params?: unknown,
    options?: GatewayCallOptions,
  ) => Effect.Effect<unknown, GatewayCallError>;
  /**
   * The Gateway's events from now on, with the client's credentials masked. A reader that falls 4,096 events
   * behind gets those, and then `CursorExpired`.
   */
  readonly events: Stream.Stream<GatewayEvent, ConnectionFailed | CursorExpired>;
  /** The reply to the latest handshake: the Gateway's version, methods, limits and the scopes it granted. */
  readonly hello: Effect.Effect<Result<"connect">>;
  /** The connection's state now, and then each change. It ends when the client closes. */
  readonly status: Stream.Stream<ConnectionStatus>;
}

const eventBuffer = 4096;
const statusBuffer = 64;
const gap: GatewayEvent = { event: "sdk.gap", payload: undefined };

const decodeMethod = decodeInput(Name, "method");
const decodeOptions = decodeInput(Schema.Struct({ timeout: Schema.optional(Millis) }), "options");

const specIn = (specs: Readonly<Record<string, MethodSpec>>, method: string): MethodSpec | undefined =>
  Object.hasOwn(specs, method) ? specs[method] : undefined;

const findSpec = (method: string): Effect.Effect<MethodSpec | undefined> => {
  const core = specIn(coreMethods, method);
  return core
    ? Effect.succeed(core)
    : Effect.map(Effect.promise(loadAllMethods), (all) => specIn(all, method));
};

const onlyReads = (method: string, spec: MethodSpec): boolean =>
  spec.scope === "operator.read" || /\.(get|list)$|^agent\.wait$/.test(method);

const isClosed = (status: ConnectionStatus): boolean =>
  status.state === "failed" && status.error.reason === "closed";

const make = (connection: ConnectionService): GatewayService => {
  const send = (method: string, spec: MethodSpec | undefined, params: unknown, timeoutMs?: number) =>
    orUnsupported(
      connection.request({
        method,
        spec,
        params,
        repeatable: spec !== undefined && onlyReads(method, spec),
        options: { timeoutMs, longPoll: method.includes(".wait") },
      }),
    );

  const withTimeout = <A, E>(options: unknown, use: (timeoutMs?: number) => Effect.Effect<A, E>) =>
    options === undefined ? use() : Effect.flatMap(decodeOptions(options), ({ timeout }) => use(timeout));

  const call = (method: Method, params: unknown, options?: GatewayCallOptions) =>
    Effect.flatMap(findSpec(method), (spec) =>
      spec
        ? withTimeout(options, (timeoutMs) => send(method, spec, params, timeoutMs))
        : Effect.fail(invalid("method", "the protocol's schema has no such method. Use callUnknown")),
    );

  const callUnknown: GatewayService["callUnknown"] = (name, params, options) =>
    Effect.gen(function* () {
      const method = yield* decodeMethod(name);
      // The scope of a known method is checked all the same.
      const spec = yield* findSpec(method);
      return yield* withTimeout(options, (timeoutMs) =>
        send(method, spec && { scope: spec.scope }, params, timeoutMs),
      );
    });

  const listening = <A, E>(
    buffer: { readonly capacity: number; readonly strategy: "dropping" | "sliding" },
    listenerFor: (mailbox: Mailbox.Mailbox<A, E>) => ConnectionListener,
  ): Stream.Stream<A, E> =>
    Stream.unwrapScoped(
      Effect.gen(function* () {
        const mailbox = yield* Mailbox.make<A, E>(buffer);
        yield* Effect.acquireRelease(
          Effect.sync(() => connection.listen(listenerFor(mailbox))),
          (stop) => Effect.sync(stop),
        );
        return Mailbox.toStream(mailbox);
      }),
    );

  const frames = listening<GatewayEvent, ConnectionFailed | CursorExpired>(
    { capacity: eventBuffer, strategy: "dropping" },
    (mailbox) => {
      let ended = false;
      const end = (exit: Exit.Exit<void, ConnectionFailed | CursorExpired>): void => {
        ended = true;
        mailbox.unsafeDone(exit);
      };
      const offer = (event: GatewayEvent): void => {
        if (ended || mailbox.unsafeOffer(event)) return;
        const message = `The reader of Gateway.events fell ${eventBuffer} events behind. Read faster, or add a buffer.`;
        end(Exit.fail(new CursorExpired({ message })));
      };
      const status = (next: ConnectionStatus): void => {
        if (next.state === "failed") end(isClosed(next) ? Exit.void : Exit.fail(next.error));
        else if (next.state === "connected") offer(gap);
      };
      if (connection.status().state === "failed") status(connection.status());
      return {
        event: (event, payload) => offer({ event, payload }),
        wantsEchoes: true,
        gap: () => offer(gap),
        status,
      };
    },
  );

  return {
    call: call as GatewayService["call"],
    callUnknown,
    events: Stream.unwrap(
      Effect.as(
        // A new reader, like a new call, makes a connection that gave up try again.
        Effect.suspend(() => (connection.status().state === "failed" ? connection.ready : Effect.void)),
        Stream.map(frames, ({ event, payload }) => ({
          event,
          payload: maskValue(payload, connection.redact),
        })),
      ),
    ),
    hello: Effect.sync(connection.hello),
    status: listening<ConnectionStatus, never>({ capacity: statusBuffer, strategy: "sliding" }, (mailbox) => {
      const status = (next: ConnectionStatus): void => {
        if (isClosed(next)) mailbox.unsafeDone(Exit.void);
        else mailbox.unsafeOffer(next);
      };
      status(connection.status());
      return { status };
    }),
  };
};

/**
 * The low level: the whole protocol, on the client's own connection.
 *
 * @example
 * import { Gateway } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Gateway, (gateway) => gateway.call("health", {}));
 */
export class Gateway extends Context.Tag("@openclaw/sdk/Gateway")<Gateway, GatewayService>() {
  static readonly layer: Layer.Layer<Gateway, never, OpenClawCore> = Layer.effect(
    Gateway,
    Effect.map(OpenClawCore, ({ connection }) => make(connection)),
  );
}
