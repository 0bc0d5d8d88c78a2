import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { ModelStatus, ModelSummary } from "../domain/Model.js";
import { present } from "../domain/values.js";
import type { GenerateError } from "../generation/failures.js";
import { makeGenerate } from "../generation/generate.js";
import type { GenerateParams, Generation } from "../generation/params.js";
import { readAgent } from "../resources/agents.js";

/** Each agent can have its own models and credentials. */
export interface ModelQuery {
  /** The default agent, unless given. */
  readonly agentId?: string | undefined;
}

/** The Gateway's models. `list` and `status` need `agent.read`. */
export interface ModelsService {
  /**
   * One answer of a model, with no tools and no session. A string stands for `{ input }`. It needs the companion and
   * `agent.run`. Interrupting it stops the model.
   */
  generate<A = undefined>(params: string | GenerateParams<A>): Effect.Effect<Generation<A>, GenerateError>;
  list(query?: ModelQuery): Effect.Effect<ReadonlyArray<ModelSummary>, GatewayError | NotFound>;
  /** Whether the Gateway can sign in to each provider. */
  status(query?: ModelQuery): Effect.Effect<ModelStatus, GatewayError | NotFound>;
}

const decodeQuery = decodeInput(Schema.Struct({ agentId: Schema.optional(Name) }), "query");

const make = Effect.gen(function* () {
  const { connection, engine } = yield* OpenClawCore;

  // A Gateway with several agents may refuse to choose one itself.
  const agentOf = (query: ModelQuery = {}) =>
    decodeQuery(query).pipe(
      Effect.flatMap(({ agentId }) => readAgent(connection, agentId, "agent.read")),
      Effect.map((agent) => ({ agentId: agent.id })),
    );

  return Models.of({
    generate: makeGenerate(engine.site),
    list: (query) =>
      Effect.gen(function* () {
        const { models } = yield* connection.call("models.list", yield* agentOf(query));
        return models.map(({ id, provider, name, contextWindow, reasoning, available, unavailableReason }) =>
          present({
            id,
            provider,
            ref: `${provider}/${id}`,
            name,
            contextWindow,
            reasoning,
            available,
            unavailableReason,
          }),
        );
      }),
    status: (query) =>
      Effect.gen(function* () {
        const { providers } = yield* connection.call("models.authStatus", yield* agentOf(query));
        return {
          providers: providers.map(({ provider, displayName, status, expiry }) =>
            present({ provider, displayName, status, expiresAt: expiry?.at }),
          ),
        };
      }),
  });
});

/**
 * The `models` namespace.
 *
 * @example
 * import { Models } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Models, (models) => models.list());
 */
export class Models extends Context.Tag("@openclaw/sdk/Models")<Models, ModelsService>() {
  static readonly layer: Layer.Layer<Models, never, OpenClawCore> = Layer.effect(Models, make);
}
