import type { MethodHandlers } from "./MethodHandlers.js";
import { invalid } from "./state/RefusedCall.js";
import type { Agent } from "./state/records.js";
import { findSession, splitModel } from "./state/Session.js";
import { toolResult } from "./state/ToolCall.js";
import type { World } from "./state/World.js";

const CORE_TOOLS = ["read", "write", "edit", "exec", "process", "ask_user", "agents_list", "sessions_list"];
/** In the catalog, but not among any session's effective tools. */
const UNAVAILABLE_TOOLS = ["browser"];

function toolGroups(world: World, core: ReadonlyArray<string>, extra: (id: string) => object): Array<object> {
  const group = (source: string, ids: ReadonlyArray<string>, origin: object) => ({
    id: source,
    label: `Tools: ${source}`,
    source,
    tools: ids.map((id) => ({
      id,
      label: id,
      description: `The ${id} tool.`,
      source,
      ...origin,
      ...extra(id),
    })),
  });
  const plugins = Object.keys(world.options.tools ?? {});
  return [
    group("core", core, {}),
    ...(plugins.length > 0 ? [group("plugin", plugins, { pluginId: "fake" })] : []),
  ];
}

/** Agents, models and tools. */
export function catalogHandlers(world: World): MethodHandlers {
  function agentNamed(id: string): Agent {
    const agent = world.agents.get(id);
    if (!agent) throw invalid(`agent "${id}" not found`);
    return agent;
  }
  const configChanged = () =>
    world.publish(
      "config.changed",
      (client) => client.may("read"),
      () => ({ ts: world.now() }),
    );
  // Most core tools, `exec` among them, cannot be invoked directly.
  const invocable = new Map<string, (args: unknown) => unknown>([
    ["agents_list", () => ({ requester: "main", agents: [...world.agents.keys()].map((id) => ({ id })) })],
    [
      "sessions_list",
      () => ({ count: world.sessions.size, sessions: [...world.sessions.keys()].map((key) => ({ key })) }),
    ],
    ...Object.entries(world.options.tools ?? {}),
  ]);

  return {
    "agents.list": () => ({
      defaultId: "main",
      selectionRequired: false,
      mainKey: "main",
      scope: "per-sender",
      agents: [...world.agents.values()].map(({ model = world.models[0], ...agent }) => ({
        ...agent,
        identity: agent.name === undefined ? undefined : { name: agent.name },
        agentRuntime: { id: "auto", source: "implicit" },
        model: { primary: model },
        defaultPermissionMode: "full",
      })),
    }),

    "agents.create": ({ name, model, ...params }) => {
      const id =
        name
          .toLowerCase()
          .match(/[a-z0-9_]+/g)
          ?.join("-") ?? "main";
      if (world.agents.has(id)) throw invalid(`agent "${id}" already exists`);
      const workspace = params.workspace ?? `${world.workspace}/${id}`;
      world.agents.set(id, { id, name, workspace, model });
      configChanged();
      return { ok: true, agentId: id, name, workspace, model };
    },

    "agents.update": ({ agentId, ...changes }) => {
      const agent = agentNamed(agentId);
      const { name = agent.name, workspace = agent.workspace, model = agent.model } = changes;
      world.agents.set(agentId, { id: agentId, name, workspace, model: model ?? undefined });
      configChanged();
      return { ok: true, agentId };
    },

    "agents.delete": ({ agentId }) => {
      if (agentNamed(agentId).id === "main") throw invalid('"main" cannot be deleted');
      world.agents.delete(agentId);
      configChanged();
      return { ok: true, agentId, removedBindings: 0 };
    },

    "models.list": () => ({
      models: world.models.map(splitModel).map(([provider, id]) => ({
        id,
        name: id,
        provider,
        contextWindow: 200_000,
        reasoning: true,
        available: true,
      })),
    }),

    "config.get": () => ({
      config: {
        tools: { sessions: { visibility: world.options.sessionVisibility ?? "tree" } },
        // The fake has no background jobs.
        plugins: { slots: { memory: "none" } },
        skills: { workshop: { autonomous: { mode: "off" } } },
      },
    }),
    "models.authStatus": () => ({
      ts: world.now(),
      providers: [...new Set(world.models.map((model) => splitModel(model)[0]))].map((provider) => ({
        provider,
        displayName: provider,
        status: "static",
        profiles: [],
      })),
      providerCapabilities: [],
    }),

    "tools.catalog": ({ agentId = "main" }) => {
      if (!world.agents.has(agentId)) throw invalid(`unknown agent id "${agentId}"`);
      const groups = toolGroups(world, [...CORE_TOOLS, ...UNAVAILABLE_TOOLS], () => ({
        defaultProfiles: ["coding"],
      }));
      return { agentId, profiles: [{ id: "coding", label: "Coding" }], groups };
    },

    "tools.effective": ({ sessionKey, agentId }) => {
      const session = findSession(world, sessionKey, agentId);
      if (!session) throw invalid(`unknown session key "${sessionKey}"`);
      const groups = toolGroups(world, CORE_TOOLS, (id) => ({ rawDescription: `The ${id} tool.` }));
      return { agentId: session.agentId, profile: "full", groups };
    },

    // A refusal is a successful response.
    "tools.invoke": ({ name: toolName, args = {}, agentId = "main" }) => {
      const refused = (code: string, message: string) => ({ ok: false, toolName, error: { code, message } });
      const tool = invocable.get(toolName);
      if (!world.agents.has(agentId)) return refused("validation_error", `Unknown agent id "${agentId}"`);
      if (!tool) return refused("not_found", `Tool not available: ${toolName}`);
      try {
        const details = tool(args) ?? {};
        const source = CORE_TOOLS.includes(toolName) ? "core" : "plugin";
        return { ok: true, toolName, source, output: { content: toolResult(details).content, details } };
      } catch (error) {
        return refused("internal_error", error instanceof Error ? error.message : String(error));
      }
    },
  };
}
