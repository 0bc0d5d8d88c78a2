import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { pluginId, protocolVersion } from "../companion/protocol.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import { type ConnectionService, listenScoped } from "../gateway/Connection.js";
import type { Result } from "../protocol/methods.js";
import { callCompanion } from "../resources/companion.js";

type ConfigReply = Result<"config.get">;
export type GatewayConfig = NonNullable<ConfigReply["config"]>;

/** What kind of Gateway this is. */
export interface Capabilities {
  /** Empty if it cannot be read. */
  readonly config: GatewayConfig;
  /** An ordinary session can read and instruct the others. */
  readonly open: boolean;
  /** The companion is installed and works. */
  readonly companion: boolean;
  /** Why a companion that is installed cannot be used. */
  readonly companionFault?: string | undefined;
}

/** What a client knows of its Gateway. It forgets everything when the config, the plugins or the connection change. */
export interface GatewayKnowledge {
  readonly connection: ConnectionService;
  readonly capabilities: (scope: AppScope) => Effect.Effect<Capabilities, GatewayError>;
  /** Runs `read` only if nothing is known under this name. */
  readonly remember: <A>(
    name: string,
    read: Effect.Effect<A, GatewayError>,
  ) => Effect.Effect<A, GatewayError>;
}

/** How long to remember a state that can end without any event, such as a fault of the companion. */
const unsettledMs = 1_000;

const isNarrowed = ({ config }: ConfigReply): boolean =>
  /^(tree|self)$/.test(config?.tools?.sessions?.visibility ?? "");

/** The Gateway saves its config first, and puts it into force later or at its next start. */
const isInForce = (reply: ConfigReply): boolean => reply.configRevisionHash === reply.appliedConfigHash;

const probeCompanion = (
  connection: ConnectionService,
  { plugins }: GatewayConfig,
): Effect.Effect<Pick<Capabilities, "companion" | "companionFault">, GatewayError> => {
  const isEnabled = plugins?.enabled !== false && plugins?.entries?.[pluginId]?.enabled === true;
  if (!isEnabled && !connection.hello().features.methods.includes(`${pluginId}.status`))
    return Effect.succeed({ companion: false });
  const isMissing = (error: GatewayError): boolean =>
    error._tag === "RequestRefused" && error.code === "UNSUPPORTED";
  return callCompanion(connection, "status", {}).pipe(
    Effect.map(({ protocol, problem }) =>
      protocol === protocolVersion
        ? problem
        : `it speaks version ${protocol} of its protocol, and this SDK ${protocolVersion}`,
    ),
    // A plugin loads a moment after its setting, and any call can fail once.
    Effect.retry({
      schedule: Schedule.exponential("200 millis"),
      times: 4,
      while: (error) => error._tag !== "ConnectionFailed" && (isEnabled || !isMissing(error)),
    }),
    Effect.map((companionFault) => ({ companion: companionFault === undefined, companionFault })),
    Effect.catchAll((error) => {
      if (error._tag === "ConnectionFailed" || error.retryable) return Effect.fail(error);
      const whenMissing = isEnabled ? "the Gateway has not loaded it" : undefined;
      return Effect.succeed({
        companion: false,
        companionFault: isMissing(error) ? whenMissing : error.message,
      });
    }),
  );
};

export const watchGateway = Effect.fnUntraced(function* (
  connection: ConnectionService,
): Effect.fn.Return<GatewayKnowledge, never, Scope.Scope> {
  let known = new Map<string, { readonly value: unknown; readonly until: number }>();
  const forget = (): void => {
    known = new Map();
  };
  yield* listenScoped(connection, {
    event: (name) => (name === "config.changed" || name === "plugins.changed") && forget(),
    status: forget,
    gap: forget,
  });
  const oneReader = yield* Effect.makeSemaphore(1);

  const remember = <A>(
    name: string,
    read: Effect.Effect<A, GatewayError>,
    isSettled = (_: A): boolean => true,
  ) => {
    const knownOr = (otherwise: Effect.Effect<A, GatewayError>): Effect.Effect<A, GatewayError> =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const entry = known.get(name);
        return entry && now < entry.until ? Effect.succeed(entry.value as A) : otherwise;
      });
    const learn = Effect.gen(function* () {
      yield* connection.ready;
      // A reply that arrives after a change goes into the old map, and so is forgotten too.
      const into = known;
      const value = yield* read;
      into.set(name, {
        value,
        until: isSettled(value) ? Infinity : (yield* Clock.currentTimeMillis) + unsettledMs,
      });
      return value;
    });
    return knownOr(oneReader.withPermits(1)(knownOr(learn)));
  };

  let wasNarrowed = false;
  const isCertain = (reply: ConfigReply): boolean => !isNarrowed(reply) || wasNarrowed || isInForce(reply);
  /** A Gateway counts as open unless it is known to be narrowed. */
  const read = Effect.fnUntraced(function* (scope: AppScope) {
    const reply = yield* connection.call("config.get", {}, { scope }).pipe(
      Effect.repeat({
        schedule: Schedule.zipRight(Schedule.spaced("250 millis"), Schedule.identity<ConfigReply>()),
        until: isCertain,
        times: 20,
      }),
      Effect.catchIf(
        (error) => error._tag !== "ConnectionFailed" && !error.retryable,
        () => Effect.succeed<ConfigReply>({}),
      ),
    );
    const { config = {} } = reply;
    const certain = isCertain(reply);
    wasNarrowed = isNarrowed(reply) && certain;
    const plugin = yield* probeCompanion(connection, config);
    // A plugin that was switched off goes on answering until that setting is in force.
    const isLeaving = plugin.companion && !config.plugins?.entries?.[pluginId]?.enabled && !isInForce(reply);
    return {
      config,
      open: !wasNarrowed,
      ...plugin,
      settled: certain && !isLeaving && !plugin.companionFault,
    };
  });
  return {
    connection,
    remember,
    capabilities: (scope) => remember("config", read(scope), ({ settled }) => settled),
  };
});
