// What a sandbox means for a call, before it runs. The operating system confines commands, and these rules the other tools.
import { mayReach, targetOf, whyUnreachable } from "./network.js";
import { type Args, isFile, isWebAddress, namedPaths, strings } from "./paths.js";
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

export const limitsWebTools = ({ required, network }: SandboxParams): boolean =>
  required && network !== "open";

/** The web addresses that the Gateway itself would fetch for this call. */
export const fetchedAddresses = (tool: string, args: Args): ReadonlyArray<string> =>
  tool === "web_fetch"
    ? [typeof args.url === "string" ? args.url : ""]
    : namedPaths(tool, args).filter((path) => isWebAddress(path) && !isFile(tool, path));

/** Why a run with this sandbox may not make this call. */
export function sandboxBreachOf(sandbox: SandboxParams, tool: string, args: Args): string | undefined {
  if (runsCommands.test(tool) || (sandbox.required && actsOnHost.test(tool)))
    return `${tool} would act outside this run's sandbox`;
  if (tool === "exec" && leavesHost(args))
    return "this run's commands stay in its sandbox. Leave out `host`, `node` and `elevated`";
  if (!limitsWebTools(sandbox)) return undefined;
  if (reachesAnyHost.test(tool))
    return `${tool} could reach hosts that this run's network policy does not list`;
  const fetched = fetchedAddresses(tool, args);
  // The Gateway mends some addresses before it fetches them, so one that cannot be read here could lead anywhere.
  if (!fetched.every(targetOf)) return "its address is no plain http or https address";
  const targets = [...fetched, ...strings([args.url, args.urls].flat())].flatMap(
    (address) => targetOf(address) ?? [],
  );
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
