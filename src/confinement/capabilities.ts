import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { pluginId } from "../companion/protocol.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import { type ConnectionService, listenScoped } from "../gateway/Connection.js";
import type { Result } from "../protocol/methods.js";
import { hasCompanion } from "../resources/companion.js";

/** How far a Gateway lets its agents reach. */
export interface Capabilities {
  /** An ordinary session can read and instruct the others. */
  readonly open: boolean;
  readonly companion: boolean;
  /** The runtime of each agent and model that has been seen. */
  readonly runtimes: Map<string, string>;
  /** How long an idle leaf lasts. */
  readonly pruneAfterMs: number;
}

const unitMs: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };

const pruneAfterMs = (setting: string | number = 30): number =>
  [
    ...String(setting)
      .toLowerCase()
      .matchAll(/([\d.]+)\s*(ms|[smhd])?/g),
  ].reduce((sum, [, count, unit = "d"]) => sum + Number(count) * (unitMs[unit] as number), 0);

const isNarrowed = ({ config }: Result<"config.get">): boolean =>
  /^(tree|self)$/.test(config?.tools?.sessions?.visibility ?? "");

/** The Gateway saves its configuration first, and puts it into force later or at its next start. */
const isInForce = ({ configRevisionHash, appliedConfigHash }: Result<"config.get">): boolean =>
  configRevisionHash === appliedConfigHash;

/** Reads the configuration on first need, and again after it may have changed. What cannot be learnt counts as open. */
export const watchCapabilities = Effect.fnUntraced(function* (
  connection: ConnectionService,
): Effect.fn.Return<(scope: AppScope) => Effect.Effect<Capabilities, GatewayError>, never, Scope.Scope> {
  let changes = 0;
  let known: { readonly capabilities: Capabilities; readonly asOf: number } | undefined;
  const changed = (): void => void changes++;
  yield* listenScoped(connection, {
    event: (name) => (name === "config.changed" || name === "plugins.changed") && changed(),
    status: changed,
    gap: changed,
  });
  const oneReader = yield* Effect.makeSemaphore(1);
  const current = (): Capabilities | undefined => (known?.asOf === changes ? known.capabilities : undefined);

  const read = Effect.fnUntraced(function* (scope: AppScope): Effect.fn.Return<Capabilities, GatewayError> {
    yield* connection.ready;
    const asOf = changes;
    const wasNarrowed = known?.capabilities.open === false;
    const isCertain = (reply: Result<"config.get">): boolean =>
      !isNarrowed(reply) || wasNarrowed || isInForce(reply);
    const reply = yield* connection.call("config.get", {}, { scope }).pipe(
      Effect.repeat({
        schedule: Schedule.zipRight(Schedule.spaced("250 millis"), Schedule.identity<Result<"config.get">>()),
        until: isCertain,
        times: 20,
      }),
      Effect.catchIf(
        (error) => error._tag !== "ConnectionFailed" && !error.retryable,
        () => Effect.succeed<Result<"config.get">>({}),
      ),
    );
    const isListed = reply.config?.plugins?.entries?.[pluginId]?.enabled === true;
    const mayHaveIt = isListed || connection.hello().features.methods.includes(`${pluginId}.status`);
    const companion = mayHaveIt && (yield* hasCompanion(connection));
    const capabilities = {
      companion,
      runtimes: new Map<string, string>(),
      open: !isNarrowed(reply) || !isCertain(reply),
      pruneAfterMs: pruneAfterMs(reply.config?.session?.maintenance?.pruneAfter),
    };
    // A plugin comes and goes a moment after its setting.
    if (isCertain(reply))
      known = { capabilities, asOf: isListed === companion || isInForce(reply) ? asOf : -1 };
    return capabilities;
  });
  const knownOr = (otherwise: Effect.Effect<Capabilities, GatewayError>) =>
    Effect.suspend(() => {
      const capabilities = current();
      return capabilities ? Effect.succeed(capabilities) : otherwise;
    });
  return (scope) => knownOr(oneReader.withPermits(1)(knownOr(read(scope))));
});
