// What a sandbox means for a call, before it runs. The operating system confines commands, and these rules the other tools.
import { mayReach, targetOf, whyUnreachable } from "./network.js";
import { type Args, namedPaths, strings } from "./paths.js";
import { feedsPrompts, type SandboxParams } from "./protocol.js";

/** These run commands where the companion cannot wrap them. */
const runsCommands = /^(terminal|nodes)$/;
/** These act on the Gateway or its host with all of the owner's rights. */
const actsOnHost =
  /^(browser|canvas|computer|gateway|mobile_ui|openclaw|plugins|portal|secrets|skill_workshop)$/;
/** These send the model's words to hosts that the call does not name. */
const reachesAnyHost = /^(web_search|x_search|code_execution|message)$/;

const leavesHost = ({ elevated, node, host }: Args): boolean =>
  !!elevated || !!node || !["gateway", "auto", undefined, null].includes(host as string);

/** Why a run with this sandbox may not make this call. */
export function sandboxBreachOf(sandbox: SandboxParams, tool: string, args: Args): string | undefined {
  if (runsCommands.test(tool) || (sandbox.required && actsOnHost.test(tool)))
    return `${tool} would act outside this run's sandbox`;
  if (tool === "exec" && leavesHost(args))
    return "this run's commands stay in its sandbox. Leave out `host`, `node` and `elevated`";
  if (!sandbox.required || sandbox.network === "open") return undefined;
  if (reachesAnyHost.test(tool))
    return `${tool} could reach hosts that this run's network policy does not list`;
  const addresses = [...namedPaths(tool, args), ...strings([args.url, args.urls].flat())];
  const targets = addresses.flatMap((address) => targetOf(address) ?? []);
  // The Gateway mends some addresses before it fetches them, so one that cannot be read here could lead anywhere.
  if (tool === "web_fetch" && targets.length === 0) return "its `url` is no plain http or https address";
  const blocked = targets.find((target) => !mayReach(sandbox.network, target));
  return blocked && whyUnreachable(blocked);
}

/** Whether a file tool would write what the sandbox keeps from commands: git's own data, or a part of the prompt. */
export const writesProtected = (folder: string, workspace: string, tool: string, path: string): boolean =>
  /^(write|edit|apply_patch)$/.test(tool) &&
  (feedsPrompts(workspace, path) || /^\/head$|\/\.git(\/|$)/i.test(path.slice(folder.length)));

/** What the model has to know, since a write outside the folder seems to succeed. */
export function describeSandbox({ network }: SandboxParams): string {
  const hosts = typeof network === "string" ? [] : network;
  const reach =
    hosts.length > 0 ? `They can reach only these hosts: ${hosts.join(", ")}.` : "They have no network.";
  return [
    "Your commands run in a sandbox. Only files in your working folder and in $TMPDIR are kept from one command to the next.",
    ...(network === "open" ? [] : [reach, "A server can be reached only from the command that started it."]),
  ].join(" ");
}
