import * as Effect from "effect/Effect";
import { type GatewayError, Unsupported } from "../../domain/errors.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import type { Plan } from "./params.js";

const asRunner = { scope: "agent.run" } as const;

export const noPrices =
  "The model has no prices on this Gateway, so `limits.costUsd` cannot be enforced. Use `limits.tokens`, or give the model a `cost` in the Gateway's config.";

/**
 * Refuses a run whose thinking level or cost limit the session's model would silently ignore. A run with neither costs
 * no call.
 */
export const checkModel = (
  connection: ConnectionService,
  { sessionKey, agentId }: { readonly sessionKey: string; readonly agentId: string | undefined },
  { attachments = [], limits, ledger }: Plan,
): Effect.Effect<void, GatewayError | Unsupported> =>
  Effect.gen(function* () {
    const hasImage = attachments.some(({ type }) => type === "image");
    const capsCost = limits?.costUsd !== undefined || ledger?.capsCost;
    if (!hasImage && !capsCost) return;
    const { session } = yield* connection.call("sessions.describe", { key: sessionKey }, asRunner);
    const { modelProvider = "", model } = session ?? {};
    if (hasImage) {
      const { models } = yield* connection.call("models.list", { agentId, includeDetails: true }, asRunner);
      const input = models.find(({ provider, id }) => provider === modelProvider && id === model)?.input;
      const message = `The model ${modelProvider}/${model} cannot see images. Choose one that can.`;
      if (input && !input.includes("image"))
        return yield* new Unsupported({ feature: "attachments", message });
    }
    if (!capsCost) return;
    // A model that the config does not list has the Gateway's own prices, or shows that it has none at its first call.
    const { config } = yield* connection.call("config.get", {}, asRunner);
    const cost = config?.models?.providers?.[modelProvider]?.models?.find(({ id }) => id === model)?.cost;
    if (cost && !cost.input && !cost.output)
      return yield* new Unsupported({ feature: "limits.costUsd", message: noPrices });
  });
