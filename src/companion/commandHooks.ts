// What the companion's hooks do about a run's commands, once those are allowed.
import type { Binding } from "./Bindings.js";
import type { Plugin } from "./Plugin.js";
import { type Args, isFile, namedPaths } from "./paths.js";
import type { PluginApi, RunContext, ToolCallEvent } from "./pluginApi.js";
import { wording } from "./protocol.js";

/** A model often calls a command and a file tool in one reply, and most commands end within this time. */
const patienceMs = 10_000;
const lookEveryMs = 50;

export const needsWrapping = (
  { sandbox, variables }: Binding,
  { toolName, toolKind }: ToolCallEvent,
): boolean => toolName === "exec" && toolKind !== "code_mode_exec" && (sandbox ?? variables) !== undefined;

/** The answer of `before_tool_call` that gives a command its sandbox and its variables. */
export const wrapCommand = (
  { host }: Plugin,
  binding: Binding,
  event: ToolCallEvent,
  { sessionKey = binding.sessionKey }: RunContext,
): Promise<object> =>
  host.commands.rewrite(binding, event.params, host.skillFoldersOf(sessionKey)).then(
    (params) => ({ params }),
    ({ message }: Error) => ({
      block: true,
      blockReason: `${wording.blocked}: the command could not be started, as ${message}.`,
    }),
  );

/**
 * A file tool runs outside the sandbox. A command that is still going could swap a link between the check of a path and
 * its use, and so lead the tool out of the folder. So `check` runs only while no command does.
 */
export async function whileFilesAreStill(
  { host }: Plugin,
  { sandbox, folder, tools }: Binding,
  tool: string,
  args: Args,
  check: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const usesFiles = tool !== "sessions_spawn" && namedPaths(tool, args).some((path) => isFile(tool, path));
  if (!sandbox || !usesFiles || tools?.some(({ shownAs }) => shownAs === tool)) return check();
  const refusal = `${wording.blocked}: ${tool} cannot be used while a command is running in the sandbox. Use a command for this, or wait for that one to end.`;
  for (const until = host.now() + patienceMs; host.commands.isChanging(folder); ) {
    if (host.now() > until) return refusal;
    await new Promise<void>((resolve) => host.after(lookEveryMs, resolve));
  }
  return (await check()) ?? (host.commands.isChanging(folder) ? refusal : undefined);
}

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
