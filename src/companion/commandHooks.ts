// The hooks around a command, besides the one that decides it.
import type { Plugin } from "./Plugin.js";
import type { PluginApi } from "./pluginApi.js";

export function registerCommandHooks(api: PluginApi, plugin: Plugin): void {
  // This hook cannot remove a variable, so it empties it. The command itself stays as the owner's exec policy knows it.
  api.on(
    "resolve_exec_env",
    async ({ host }, { sessionKey }) => {
      if (host !== "gateway") return undefined;
      await plugin.loadOnce(sessionKey);
      if (plugin.bindingOfSession(sessionKey) === undefined) return undefined;
      return Object.fromEntries((await plugin.host.keyVariables()).map((name) => [name, ""]));
    },
    { priority: Number.MIN_SAFE_INTEGER },
  );

  // The app reads the folder's changes as soon as it hears that a command has ended, so the clean-up comes first.
  api.registerAgentToolResultMiddleware(
    async ({ toolName }) => {
      if (toolName === "exec" || toolName === "process") await plugin.host.commands.tidy();
    },
    { runtimes: ["openclaw"] },
  );
}
