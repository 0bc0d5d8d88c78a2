import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import type { Runtime } from "../domain/Session.js";
import type { SessionInfo } from "../protocol/generated/types.js";
import type { GatewayKnowledge } from "./capabilities.js";

/** A model that may answer in a session. */
export interface Candidate {
  /** As `provider/id`. */
  readonly model: string;
  readonly runtime: Runtime;
}

/** What a caller asks of a new session. */
export interface ModelChoice {
  readonly model?: string | undefined;
  readonly runtime?: Runtime | undefined;
}

/** `auto` means that no other runtime has claimed the model. */
export const runtimeOf = ({ agentRuntime }: Pick<SessionInfo, "agentRuntime">): Runtime =>
  agentRuntime?.id?.replace(/^auto$/, "openclaw") ?? "openclaw";

/** The session's model, and then its fallbacks. `info` is the state of a session that exists. */
export const candidatesOf = Effect.fnUntraced(function* (
  { connection, remember }: GatewayKnowledge,
  agentId: string,
  { model, runtime }: ModelChoice,
  scope: AppScope,
  info?: SessionInfo,
): Effect.fn.Return<ReadonlyArray<Candidate>, GatewayError> {
  const { agents } = yield* remember(`agent ${agentId}`, connection.call("agents.list", {}, { scope }));
  const agent = agents.find(({ id }) => id === agentId);
  if (agent === undefined) return [];
  const catalog = remember(`models ${agentId}`, connection.call("models.list", { agentId }, { scope }));
  const lookUp = (name: string): Effect.Effect<Candidate, GatewayError> =>
    Effect.map(catalog, ({ models }) => {
      const listed = models.find(({ provider, id, alias }) =>
        [`${provider}/${id}`, alias, id].some((one) => one?.toLowerCase() === name.toLowerCase()),
      );
      return { model: listed ? `${listed.provider}/${listed.id}` : name, runtime: runtimeOf(listed ?? {}) };
    });

  const { primary = "", fallbacks = [] } = agent.model ?? {};
  // The Gateway never falls back from a model that was chosen for the session.
  const isChosen = info ? info.modelOverrideSource === "user" : (model ?? runtime) !== undefined;
  const others = isChosen ? [] : yield* Effect.forEach(fallbacks, lookUp);
  if (info) return [{ model: `${info.modelProvider}/${info.model}`, runtime: runtimeOf(info) }, ...others];
  const first = model === undefined ? { model: primary, runtime: runtimeOf(agent) } : yield* lookUp(model);
  return [{ model: first.model, runtime: runtime ?? first.runtime }, ...others];
});

/** The params that give a new session its model. The Gateway takes a runtime only with the model's full name. */
export const modelParams = (
  gateway: GatewayKnowledge,
  agentId: string,
  { model, runtime }: ModelChoice,
  scope: AppScope,
): Effect.Effect<{ readonly model?: string | undefined; readonly agentRuntime?: string }, GatewayError> =>
  runtime === undefined
    ? Effect.succeed({ model })
    : Effect.map(candidatesOf(gateway, agentId, { model, runtime }, scope), ([first]) => ({
        model: first?.model,
        agentRuntime: runtime,
      }));
