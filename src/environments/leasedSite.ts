import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { AppScope } from "../domain/AppScope.js";
import { type ConnectError, type InvalidInput, Unsupported } from "../domain/errors.js";
import { connect } from "../gateway/connect.js";
import { DeviceStore } from "../gateway/DeviceStore.js";
import { resolveOptions } from "../gateway/options.js";
import { maskValue } from "../gateway/secrets.js";
import type { Transport } from "../gateway/Transport.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { makeSite, type Site } from "../runs/Site.js";
import type { Plan } from "../runs/start/params.js";
import type { EnvironmentLease } from "./EnvironmentProvider.js";

const refuseKeys = (plan: Plan): Effect.Effect<void, Unsupported | InvalidInput> => {
  const feature = (["idempotencyKey", "sessionKey"] as const).find((name) => plan[name] !== undefined);
  const message = `A run on an environment's own Gateway takes no ${feature}: no later call could find it there. Connect the client to that Gateway instead.`;
  return feature ? Effect.fail(new Unsupported({ feature, message })) : Effect.void;
};

/** The site of a lease's own Gateway, or nothing if it uses the client's. Either way, its secrets are masked. */
export const leasedSite = (
  { site: { connection: home }, secrets: masked }: ActiveRun,
  plan: Plan,
  { gateway, secrets = [] }: EnvironmentLease,
): Effect.Effect<Site | undefined, ConnectError | Unsupported, Scope.Scope | Transport> =>
  Effect.gen(function* () {
    for (const secret of secrets)
      masked.addOfLease(Redacted.isRedacted(secret) ? Redacted.value(secret) : secret);
    if (gateway === undefined || (yield* resolveOptions(gateway)).url === home.url) return undefined;
    yield* refuseKeys(plan);
    const own = yield* Effect.provide(
      connect({ scopes: AppScope.literals.filter(home.hasScope), ...gateway }),
      Layer.fresh(DeviceStore.layerMemory),
    );

    return yield* makeSite({
      ...own,
      raw: own.raw ?? (home.raw && ((payload) => maskValue(home.raw?.(payload), own.redact))),
      redact: (text) => home.redact(own.redact(text)),
      redactContent: (text) => home.redactContent(own.redactContent(text)),
    });
  });
