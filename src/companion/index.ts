// The companion as a Gateway loads it.

import { checkUp } from "./checkup.js";
import { checkupMethod } from "./checkupReport.js";
import { registerCommandHooks } from "./commandHooks.js";
import { manifest } from "./gatewayHost.js";
import { answerFilesOf } from "./gatewayModels.js";
import { keepRetained } from "./keepRetained.js";
import { Plugin } from "./Plugin.js";
import type { PluginApi } from "./pluginApi.js";
import { type MethodName, pluginId, scopeOf } from "./protocol.js";
import { pruneEveryMs, pruneRecords } from "./prune.js";
import { registerRunHooks } from "./runHooks.js";
import { registerTextHooks } from "./textHooks.js";
import { registerToolHooks } from "./toolHooks.js";

/** The Gateway may load a plugin more than once, and hooks, tools and methods must see the same state. */
function sharedPlugin(api: PluginApi): Plugin {
  const slot = globalThis as unknown as Record<symbol, Plugin | undefined>;
  const key = Symbol.for(`${pluginId} ${manifest.version}`);
  slot[key] ??= new Plugin(api);
  return slot[key];
}

async function answer(plugin: Plugin, method: MethodName, params: unknown, device: string): Promise<unknown> {
  const { companion, host, jobs } = plugin;
  const { sessionKey } = (params ?? {}) as { readonly sessionKey?: unknown };
  // Every method that names a session waits here, so that they keep their order. Only a bind depends on a fresh read.
  if (typeof sessionKey === "string")
    await (method === "bind" && !host.problem()
      ? host.sessions.load(sessionKey, 60_000)
      : plugin.load(sessionKey));
  const reply = await companion.call(method, params, device);
  const binding = method === "bind" ? plugin.bindingOfSession(sessionKey as string) : undefined;
  if (binding) host.commands.hide(binding.folder);
  if (binding && (reply as { readonly bound: boolean }).bound) await jobs.prepare(binding);
  return reply;
}

function register(api: PluginApi): void {
  const plugin = sharedPlugin(api);
  const { companion, host, jobs } = plugin;

  let sweeper: NodeJS.Timeout | undefined;
  let pruner: NodeJS.Timeout | undefined;
  const dailyUpkeep = (): void => {
    keepRetained(plugin).catch(plugin.warn("keep the retained worktrees"));
    pruneRecords(plugin).catch(plugin.warn("remove the records of deleted sessions"));
    answerFilesOf(plugin.api).prune(host.now()).catch(plugin.warn("remove old answers"));
  };
  api.registerService({
    id: pluginId,
    start: async () => {
      plugin.api = api;
      sweeper = setInterval(() => companion.sweep(), 15_000).unref();
      pruner = setInterval(dailyUpkeep, pruneEveryMs).unref();
      await host.recover();
      // There can be thousands, and the Gateway's start does not have to wait for them.
      void jobs.markAll().catch(plugin.warn("mark the apps' sessions as private"));
      dailyUpkeep();
    },
    stop: () => {
      clearInterval(sweeper);
      clearInterval(pruner);
      return companion.stop().finally(() => host.commands.stop());
    },
  });

  api.on("gateway_start", (_, { abortSignal: draining }) => {
    companion.setDraining(draining?.aborted === true);
    draining?.addEventListener("abort", () => companion.setDraining(true));
  });

  registerRunHooks(api, plugin);
  registerToolHooks(api, plugin);
  registerCommandHooks(api, plugin);
  registerTextHooks(api, plugin);

  const serve = (
    name: string,
    scope: string,
    reply: (params: unknown, device?: string) => Promise<unknown>,
  ): void =>
    api.registerGatewayMethod(
      name,
      ({ params, client, respond }) =>
        reply(params, client?.connect?.device?.id).then(
          (payload) => respond(true, payload),
          ({ message }: Error) =>
            respond(false, undefined, {
              code: "INVALID_REQUEST",
              message: `The companion refused: ${message}.`,
            }),
        ),
      { scope },
    );
  for (const method of Object.keys(scopeOf) as Array<MethodName>)
    serve(`${pluginId}.${method}`, scopeOf[method], async (params, device) => {
      if (device === undefined && method !== "status") throw new Error("it needs a signed device");
      return answer(plugin, method, params, device ?? "");
    });
  serve(checkupMethod, "operator.write", () => checkUp(plugin));
}

export default { id: pluginId, register };
