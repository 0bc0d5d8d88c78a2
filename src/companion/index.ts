// The companion as a Gateway loads it.

import type { Binding } from "./Bindings.js";
import { Companion } from "./Companion.js";
import { type GatewayHost, gatewayHost, manifest } from "./gatewayHost.js";
import type { PluginApi, RunContext } from "./pluginApi.js";
import { approvalMs, type MethodName, pluginId, scopeOf, wording } from "./protocol.js";
import { mayDeliver } from "./rules.js";

interface Shared {
  api: PluginApi;
  host: GatewayHost;
  companion: Companion;
}

/** The Gateway may load a plugin more than once, and hooks, tools and methods must see the same state. */
function sharedState(api: PluginApi): Shared {
  const slot = globalThis as unknown as Record<symbol, Shared | undefined>;
  const key = Symbol.for(`${pluginId} ${manifest.version}`);
  if (slot[key] === undefined) {
    const shared = { api } as Shared;
    shared.host = gatewayHost(() => shared.api);
    shared.companion = new Companion(shared.host);
    slot[key] = shared;
  }
  return slot[key];
}

const isByGateway = ({ trigger, inputProvenance }: RunContext): boolean =>
  trigger === "heartbeat" ||
  inputProvenance?.kind === "inter_session" ||
  inputProvenance?.kind === "internal_system";

function promptOf(
  { instructions, replacesPrompt, tools, builtInTools, sessionKey }: Binding,
  own: string,
): object {
  return {
    // A sub-agent needs the Gateway's words on how to report back.
    [replacesPrompt && own === sessionKey ? "systemPrompt" : "appendSystemContext"]: instructions,
    toolsAllow: (tools ?? builtInTools) && [
      ...(builtInTools ?? []),
      ...(tools ?? []).map(({ shownAs }) => shownAs),
    ],
  };
}

function register(api: PluginApi): void {
  const shared = sharedState(api);
  const { companion, host } = shared;
  const bindingOfSession = (sessionKey: string | undefined): Binding | undefined => {
    const binding = sessionKey === undefined ? undefined : companion.bindings.governing(sessionKey);
    return binding === "unbound" ? undefined : binding;
  };

  let sweeper: NodeJS.Timeout | undefined;
  api.registerService({
    id: pluginId,
    start: () => {
      shared.api = api;
      sweeper = setInterval(() => companion.bindings.sweep(), 15_000).unref();
      return host.recover();
    },
    stop: () => {
      clearInterval(sweeper);
      return companion.stop();
    },
  });

  api.on("before_prompt_build", (_, context) => {
    const { sessionKey, runId } = context;
    const binding = sessionKey && runId && companion.admit(sessionKey, runId, isByGateway(context));
    return binding ? promptOf(binding, sessionKey) : undefined;
  });
  // The Gateway skips a prompt hook that fails. This one fails closed, so it checks that the other has run.
  api.on("before_agent_run", (_, { sessionKey, runId }) =>
    sessionKey && companion.bindingOf(sessionKey, runId) === "unbound"
      ? { outcome: "block", reason: "unbound", message: wording.unbound }
      : { outcome: "pass" },
  );
  api.on(
    "agent_end",
    (_, { sessionKey, runId }) => void (sessionKey && runId && companion.ended(sessionKey, runId)),
  );
  api.on(
    "session_end",
    ({ reason, sessionKey }) => void (reason === "deleted" && sessionKey && host.forget(sessionKey)),
  );

  api.on(
    "before_tool_call",
    async ({ toolName, params, runId, toolCallId }, { sessionKey, abortSignal: signal }) => {
      const blockReason =
        sessionKey &&
        (await companion.check({ sessionKey, runId, toolName, toolCallId, args: params, signal }));
      return blockReason ? { block: true, blockReason } : undefined;
    },
    { timeoutMs: approvalMs + 30_000 },
  );

  // A `MEDIA:` line is no tool call, and without a mode the Gateway would deliver any file of the workspace.
  api.on("reply_payload_sending", ({ payload }, { sessionKey }) => {
    const binding = bindingOfSession(sessionKey);
    if (!binding?.gate || !(payload.mediaUrl ?? payload.mediaUrls?.length)) return undefined;
    const keeps = (path: string | undefined): boolean =>
      path !== undefined && mayDeliver(host, binding.folder, path);
    return {
      payload: {
        ...payload,
        mediaUrl: keeps(payload.mediaUrl) ? payload.mediaUrl : undefined,
        mediaUrls: payload.mediaUrls?.filter(keeps),
      },
    };
  });

  api.registerHook(
    "agent:bootstrap",
    ({ context }) => {
      const binding = bindingOfSession(context.sessionKey);
      if (binding?.tools) context.bootstrapFiles = [];
      else if (binding?.endUser && binding.confine)
        context.bootstrapFiles = context.bootstrapFiles.filter(
          ({ name }) => !/^(memory|user)\.md$/i.test(name),
        );
    },
    { name: `${pluginId}-bootstrap` },
  );

  api.registerTool(({ sessionKey }) => {
    const binding = bindingOfSession(sessionKey);
    return binding?.tools?.map((tool) => ({
      name: tool.shownAs,
      label: tool.name,
      description: tool.shownAs === tool.name ? tool.description : `${tool.name}: ${tool.description}`,
      parameters: tool.parameters,
      catalogMode: "direct-only",
      execute: async (toolCallId: string, args: Record<string, unknown>, signal?: AbortSignal) => {
        // `tools.invoke` reaches a session's tools outside any run.
        if (![...binding.turns.values()].includes(true)) throw new Error(wording.unbound);
        return {
          content: await companion.execute(binding, tool, {
            sessionKey: sessionKey as string,
            toolName: tool.name,
            toolCallId,
            args,
            signal,
          }),
          details: {},
        };
      },
    }));
  });

  for (const method of Object.keys(scopeOf) as Array<MethodName>) {
    api.registerGatewayMethod(
      `${pluginId}.${method}`,
      async ({ params, client, respond }) => {
        try {
          const device = client?.connect?.device?.id;
          if (device === undefined && method !== "status") throw new Error("it needs a signed device");
          respond(true, await companion.call(method, params, device ?? ""));
        } catch (error) {
          respond(false, undefined, {
            code: "INVALID_REQUEST",
            message: `The companion refused: ${(error as Error).message}.`,
          });
        }
      },
      { scope: scopeOf[method] },
    );
  }
}

export default { id: pluginId, register };
