import * as Effect from "effect/Effect";
import type { AgentSummary } from "../domain/Agent.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { noAgent } from "../gateway/notFound.js";

export const readAgents = (
  connection: ConnectionService,
  scope: AppScope,
): Effect.Effect<ReadonlyArray<AgentSummary>, GatewayError> =>
  Effect.map(connection.call("agents.list", {}, { scope }), ({ agents, defaultId }) =>
    agents.map((agent) =>
      present({
        id: agent.id,
        isDefault: agent.id === defaultId,
        name: agent.name ?? agent.identity?.name,
        workspace: agent.workspace,
        model: agent.model?.primary,
        runtime: agent.agentRuntime?.id,
        defaultPermissionMode: agent.defaultPermissionMode,
      }),
    ),
  );

/** The agent with this id in any letter case, or without an id, the default one. */
export const readAgent = (
  connection: ConnectionService,
  id: string | undefined,
  scope: AppScope,
): Effect.Effect<AgentSummary, GatewayError | NotFound> =>
  Effect.flatMap(readAgents(connection, scope), (agents) => {
    const agent = agents.find((agent) =>
      id === undefined ? agent.isDefault : agent.id === id.toLowerCase(),
    );
    return agent === undefined ? Effect.fail(noAgent(id ?? "default")) : Effect.succeed(agent);
  });
