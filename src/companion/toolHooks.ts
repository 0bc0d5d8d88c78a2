// The hooks that decide each tool call, and the app's own tools.
import type { Binding } from "./Bindings.js";
import { isTrial, trialTool } from "./checkupReport.js";
import { needsWrapping, whileFilesAreStill, wrapCommand } from "./commandHooks.js";
import type { Plugin } from "./Plugin.js";
import { isDataUrl, isWebAddress } from "./paths.js";
import type { HostConfig, PluginApi, RunContext, ToolCallEvent } from "./pluginApi.js";
import { approvalMs, wording } from "./protocol.js";
import { allowedArgs, mayDeliver } from "./rules.js";
import { agentOf } from "./SessionStore.js";
import { asMeant } from "./toolArguments.js";

const trial = {
  name: trialTool,
  label: trialTool,
  description: "Shows that the Gateway offers an app's tools. It does nothing.",
  parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [], details: {} }),
};

/** The default executor runs a cell inside the Gateway's own process, where it could act without calling a tool. */
function isolatesCells(config: HostConfig, sessionKey: string): boolean {
  const [own, usual] = [config.agents?.entries?.[agentOf(sessionKey) ?? ""], config].map((settings) =>
    typeof settings?.tools?.codeMode === "object" ? settings.tools.codeMode.executor : undefined,
  );
  return (own ?? usual) === "quickjs";
}

/** Gives the reason why a call of an app's run may not go on, or nothing once it may. */
async function check(
  plugin: Plugin,
  binding: Binding,
  { toolName, toolKind, params: args, runId, toolCallId }: ToolCallEvent,
  { sessionKey = binding.sessionKey, abortSignal: signal }: RunContext,
): Promise<string | undefined> {
  const undecided = plugin.undecided.get(binding);
  // In Code Mode the model writes JavaScript. Each tool that such a cell calls comes to this hook by itself.
  if (toolKind === "code_mode_exec") {
    plugin.undecided.set(binding, undecided ?? new Map());
    return binding.confine && !isolatesCells(plugin.api.runtime.config.current(), sessionKey)
      ? `${wording.blocked}: Code Mode's executor is not "quickjs". Run \`npx openclaw-sdk setup\` on the Gateway's host.`
      : undefined;
  }
  // A cell gives up after 10 seconds, and the model then calls `wait`. Holding that spares a model call every 10 seconds.
  if (toolName === "wait" && undecided) {
    await Promise.allSettled([...undecided].flatMap(([call, key]) => (key === sessionKey ? [call] : [])));
    return undefined;
  }
  // The rules ask whether a session that the call names is one of the run's own.
  if (typeof args.sessionKey === "string") await plugin.loadOnce(args.sessionKey);
  const decision = whileFilesAreStill(plugin, binding, toolName, args, () =>
    plugin.companion.check({ sessionKey, runId, toolName, toolCallId, args, signal }),
  );
  undecided?.set(decision, sessionKey);
  return decision.finally(() => undecided?.delete(decision));
}

export function registerToolHooks(api: PluginApi, plugin: Plugin): void {
  const { companion, host } = plugin;

  api.on(
    "before_tool_call",
    async (event, context) => {
      await plugin.loadOnce(context.sessionKey);
      const binding = context.sessionKey ? companion.bindingOf(context.sessionKey, event.runId) : undefined;
      if (binding === undefined) return undefined;
      if (binding === "unbound")
        return { block: true, blockReason: `${wording.blocked}: the run is no longer bound.` };
      const blockReason = await check(plugin, binding, event, context);
      if (blockReason) return { block: true, blockReason };
      if (needsWrapping(binding, event)) return wrapCommand(plugin, binding, event, context);
      const isGoverned =
        binding.gate || binding.confine || binding.otherTools || binding.askAbout.includes(event.toolName);
      return isGoverned ? { params: allowedArgs(binding, event.toolName, event.params) } : undefined;
    },
    // Each plugin sees the call as the model made it, and the last to return `params` wins. So this hook goes last and
    // returns what it checked, or another plugin could change a call after the app has approved it.
    { timeoutMs: approvalMs + 30_000, priority: Number.MIN_SAFE_INTEGER },
  );

  // A `MEDIA:` line is no tool call, and without a mode the Gateway would deliver any file of the workspace.
  api.on("reply_payload_sending", ({ payload }, { sessionKey = "" }) => {
    const binding = plugin.bindingOfSession(sessionKey);
    if (!(binding?.gate || binding?.sandbox) || !(payload.mediaUrl ?? payload.mediaUrls?.length))
      return undefined;
    const isChanging = host.commands.isChanging(binding.folder);
    const keeps = (path: string | undefined): boolean =>
      path !== undefined &&
      mayDeliver(host, binding, sessionKey, path) &&
      (!isChanging || isWebAddress(path) || isDataUrl(path));
    return {
      payload: {
        ...payload,
        mediaUrl: keeps(payload.mediaUrl) ? payload.mediaUrl : undefined,
        mediaUrls: payload.mediaUrls?.filter(keeps),
      },
    };
  });

  api.registerTool(({ sessionKey }) => {
    if (isTrial(sessionKey)) return [trial];
    const binding = plugin.bindingOfSession(sessionKey);
    return binding?.tools?.map((tool) => ({
      name: tool.shownAs,
      label: tool.name,
      description: tool.shownAs === tool.name ? tool.description : `${tool.name}: ${tool.description}`,
      parameters: tool.parameters,
      catalogMode: "direct-only",
      // The Gateway checks the arguments next, and would refuse a `null` that only means "absent".
      prepareArguments: (args: unknown) => asMeant(tool.parameters, args),
      execute: async (toolCallId: string, args: Record<string, unknown>, signal?: AbortSignal) => {
        // `tools.invoke` reaches a session's tools outside any run.
        if (![...binding.turns.values()].includes(true)) throw new Error(wording.unbound);
        return {
          content: await companion.execute(binding, tool, {
            sessionKey: sessionKey as string,
            toolName: tool.name,
            toolCallId,
            args: plugin.takeArguments(binding, sessionKey as string, toolCallId) ?? args,
            signal,
          }),
          details: {},
        };
      },
    }));
  });
}
