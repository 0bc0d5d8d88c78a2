import * as Effect from "effect/Effect";
import { type GatewayError, Unsupported } from "../../domain/errors.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import type { Plan } from "./params.js";

const asRunner = { scope: "agent.run" } as const;

export const noPrices =
  "The model has no prices on this Gateway, so `limits.costUsd` cannot be enforced. Use `limits.tokens`, or give the model a `cost` in the Gateway's config.";

/** Text seldom has more characters to a token than this, so files that are refused could not have fitted. */
const charsPerToken = 4;
/** Files this short fit any model, and are not worth a call. */
const fewChars = 16_000;

/**
 * Refuses a run whose files the session's model cannot take in, or whose cost limit it would silently ignore. A run
 * with neither costs no call.
 */
export const checkModel = (
  connection: ConnectionService,
  { sessionKey, agentId }: { readonly sessionKey: string; readonly agentId: string | undefined },
  { files, limits, ledger }: Plan,
): Effect.Effect<void, GatewayError | Unsupported> =>
  Effect.gen(function* () {
    const checksFiles = files.needsSight || files.chars > fewChars;
    const capsCost = limits?.costUsd !== undefined || ledger?.capsCost;
    if (!checksFiles && !capsCost) return;
    const { session } = yield* connection.call("sessions.describe", { key: sessionKey }, asRunner);
    const { modelProvider = "", model } = session ?? {};
    if (checksFiles) {
      const { models } = yield* connection.call("models.list", { agentId, includeDetails: true }, asRunner);
      const { input, contextWindow } =
        models.find(({ provider, id }) => provider === modelProvider && id === model) ?? {};
      const refuse = (why: string): Unsupported =>
        new Unsupported({ feature: "attachments", message: `The model ${modelProvider}/${model} ${why}.` });
      if (files.needsSight && input && !input.includes("image"))
        return yield* refuse("cannot see images or scanned pages. Choose one that can");
      if (contextWindow && files.chars > contextWindow * charsPerToken)
        return yield* refuse(
          `reads ${contextWindow} tokens at most, which is too few for files of ${files.chars} characters. Attach less, or choose a model that reads more`,
        );
    }
    if (!capsCost) return;
    // A model that the config does not list has the Gateway's own prices, or shows that it has none at its first call.
    const { config } = yield* connection.call("config.get", {}, asRunner);
    const cost = config?.models?.providers?.[modelProvider]?.models?.find(({ id }) => id === model)?.cost;
    if (cost && !cost.input && !cost.output)
      return yield* new Unsupported({ feature: "limits.costUsd", message: noPrices });
  });
