import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { OpenClawCore } from "../Core.js";
import type { AgentSummary } from "../domain/Agent.js";
import { type GatewayError, type NotFound, OutcomeUnknown, type StartError } from "../domain/errors.js";
import { decodeInput, invalid, Name } from "../domain/input.js";
import { present } from "../domain/values.js";
import { orNoAgent, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { AnyAppTool, ServicesOf } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import { readAgent, readAgents } from "../resources/agents.js";
import type { Run } from "./handles.js";
import { type RunInput, withParams } from "./RunParams.js";
import { Runs } from "./Runs.js";

/** What can be set on an agent. */
export interface AgentSettings {
  readonly name?: string | undefined;
  /** A folder on the Gateway's host. */
  readonly workspace?: string | undefined;
  /** As `provider/id`. The Gateway does not check it until a run uses it. */
  readonly model?: string | undefined;
}

/** An agent, as it stood when it was read. */
export interface Agent extends AgentSummary {
  /** Starts a run of this agent, as `runs.create` does. Needs `agent.run`. */
  run<A = undefined, T extends AnyAppTool = never>(
    input: RunInput<A, T>,
  ): Effect.Effect<Run<A>, StartError, Scope.Scope | ApprovalHandler | ServicesOf<T>>;
  /** Needs `admin`. */
  update(settings: AgentSettings): Effect.Effect<Agent, GatewayError | NotFound | OutcomeUnknown>;
}

/** The Gateway's agents. Reading needs `agent.read`, and writing `admin`. */
export interface AgentsService {
  list(): Effect.Effect<ReadonlyArray<Agent>, GatewayError>;
  get(id: string): Effect.Effect<Agent, GatewayError | NotFound>;
  /** The id is made from the name, and one that is taken is `InvalidInput`. The agent can run at once. */
  create(
    params: AgentSettings & { readonly name: string },
  ): Effect.Effect<Agent, GatewayError | OutcomeUnknown>;
  /** Returns once the Gateway has applied the change. */
  update(
    params: AgentSettings & { readonly agentId: string },
  ): Effect.Effect<Agent, GatewayError | NotFound | OutcomeUnknown>;
}

const settings = {
  name: Schema.optional(Name),
  workspace: Schema.optional(Name),
  model: Schema.optional(Name),
};
const decodeId = decodeInput(Name, "id");
const decodeCreate = decodeInput(Schema.Struct({ ...settings, name: Name }), "params");
const decodeUpdate = decodeInput(Schema.Struct({ ...settings, agentId: Name }), "params");

const asAdmin = { scope: "admin", admin: true } as const;
const pollMillis = 100;
const mostPolls = 300;

const make = Effect.gen(function* () {
  const { connection } = yield* OpenClawCore;
  const runs = yield* Runs;

  const handle = (agent: AgentSummary): Agent => ({
    ...agent,
    run: (input) => runs.create(withParams(input, { agentId: agent.id })),
    update: (settings) => update({ ...settings, agentId: agent.id }),
  });

  /** The Gateway replies to a write first, and reloads its configuration afterwards. */
  const whenApplied = (method: string, shows: (agent: AgentSummary) => boolean) =>
    readAgents(connection, "admin").pipe(
      Effect.map((agents) => agents.find(shows)),
      Effect.repeat({
        schedule: Schedule.zipRight(
          Schedule.spaced(pollMillis),
          Schedule.identity<AgentSummary | undefined>(),
        ),
        until: (agent) => agent !== undefined,
        times: mostPolls,
      }),
      Effect.flatMap(Effect.fromNullable),
      Effect.mapBoth({
        onSuccess: handle,
        // Any other error would say that nothing happened.
        onFailure: () =>
          new OutcomeUnknown({
            method,
            message: `The Gateway saved ${method}, but has not applied it. Check that it reloads its configuration.`,
          }),
      }),
    );

  const update: AgentsService["update"] = (params) =>
    Effect.gen(function* () {
      const { agentId, ...wanted } = yield* decodeUpdate(params);
      const before = yield* readAgent(connection, agentId, "admin");
      const fields = (["name", "workspace", "model"] as const).filter((field) => wanted[field] !== undefined);
      if (fields.length === 0) return handle(before);
      yield* connection
        .call("agents.update", present({ ...wanted, agentId: before.id }), asAdmin)
        .pipe(orNoAgent(agentId));
      // The Gateway tidies what it stores, so a field that changed at all has been applied.
      const stale = fields.filter((field) => before[field] !== wanted[field]?.replace(/(?<=.)\/$/, ""));
      return yield* whenApplied(
        "agents.update",
        (agent) =>
          agent.id === before.id &&
          (stale.length === 0 || stale.some((field) => agent[field] !== before[field])),
      );
    });

  return Agents.of({
    list: () => Effect.map(readAgents(connection, "agent.read"), (agents) => agents.map(handle)),
    get: (id) =>
      decodeId(id).pipe(
        Effect.flatMap((id) => readAgent(connection, id, "agent.read")),
        Effect.map(handle),
      ),
    create: (params) =>
      Effect.gen(function* () {
        const { agentId } = yield* connection
          .callOnce("agents.create", present(yield* decodeCreate(params)), asAdmin)
          .pipe(
            refusedAs(phrases.agentExists, () =>
              invalid("name", "an agent already has the id that it gives"),
            ),
          );
        return yield* whenApplied("agents.create", (agent) => agent.id === agentId);
      }),
    update,
  });
});

/**
 * The `agents` namespace.
 *
 * @example
 * import { Agents } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Agents, (agents) => agents.get("main"));
 */
export class Agents extends Context.Tag("@openclaw/sdk/Agents")<Agents, AgentsService>() {
  static readonly layer: Layer.Layer<Agents, never, OpenClawCore | Runs> = Layer.effect(Agents, make);
}
