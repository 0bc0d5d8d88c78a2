// What becomes of one tool call of a bound run, before any app is asked.
import type { Binding } from "./Bindings.js";
import type { Host } from "./Host.js";
import {
  type Args,
  inFields,
  isDataUrl,
  isFile,
  isWebAddress,
  namedPaths,
  type PathBase,
  realPaths,
  strings,
} from "./paths.js";
import { isWithin, type Whereabouts } from "./protocol.js";
import { limitsWebTools, sandboxBreachOf, writesProtected } from "./sandboxRules.js";

export type Ruling = { readonly block: string } | { readonly ask: boolean; readonly where: Whereabouts };

type Rules = Pick<
  Binding,
  | "sessionKey"
  | "folder"
  | "workspace"
  | "gate"
  | "confine"
  | "endUser"
  | "askAbout"
  | "sandbox"
  | "otherTools"
>;

const words = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/));

/** These change nothing outside the run, or only start work that is governed in its turn. Any other tool is asked about. */
const harmless =
  words(`read ls view_image pdf tool_search tool_describe ask_user agents_list agents_wait sessions_spawn
  sessions_yield subagents sessions_history session_status memory_get memory_search get_goal create_goal update_goal
  progress_card heartbeat_respond`);

/** A session's mode governs the first five of these, and the rest only read the web or call other tools. */
const leftToTheMode = words(
  "exec process write edit apply_patch web_fetch web_search x_search tool_call wait",
);

/** Newer Gateways add to these families, as with `sessions_create`, so a member that is not known here is blocked. */
const aboutSessions = /^(sessions?|conversations?|transcripts?)(_|$)/;
const aboutThisSession = words("sessions_spawn sessions_yield");
const aboutOneSession = words("sessions_history sessions_send session_status");
const sharedByUsers = /^(memory_|wiki_|skill_workshop$|intent$)/;
const schedulers = words("automations cron");
/** Where the Gateway's nightly dreaming keeps what it has copied from conversations. */
const dreams = /^\/(memory\/(\.dreams|dreaming)(\/|$)|dreams\.md$)/i;

/** Why a confined run may not make this call at all. */
function breachOf(
  { sessionKey, endUser }: Rules,
  isOwnSession: (key: string) => boolean,
  tool: string,
  args: Args,
): string | undefined {
  const targets = inFields(args, /^sessionkey$/);
  const staysInside =
    aboutThisSession.has(tool) ||
    (aboutOneSession.has(tool) &&
      (targets.length > 0 || tool === "session_status") &&
      targets.every(isOwnSession) &&
      inFields(args, /^(label|agentid|sessionid)$/).length === 0);
  if ((aboutSessions.test(tool) && !staysInside) || (tool === "memory_search" && args.corpus === "sessions"))
    return "other sessions are out of this run's reach";
  if (endUser && sharedByUsers.test(tool)) return "the agent's memory and skills are shared with other users";
  if (schedulers.has(tool)) return "a scheduled job would run outside this run's rules";
  if (tool !== "sessions_spawn") return undefined;
  const agentId = sessionKey.split(":")[1];
  if ((args.runtime ?? "subagent") !== "subagent" || inFields(args, /^agentid$/).some((id) => id !== agentId))
    return "a sub-agent must be of this agent and runtime";
  return args.visible
    ? "a visible sub-agent would get the agent's whole workspace. Leave `visible` out"
    : undefined;
}

/** A sub-agent can work in another folder than the run that spawned it. */
const originOf = (host: Host, { sessionKey, folder }: Rules, caller: string): PathBase => ({
  cwd: caller === sessionKey ? folder : host.placeOf(caller).folder,
  mount: host.mountOf(caller),
});

/** `caller` is the session that makes the call: the run's own, or a sub-agent's. */
export function rule(
  host: Host,
  rules: Rules,
  isOwnSession: (key: string) => boolean,
  tool: string,
  args: Args,
  caller: string = rules.sessionKey,
): Ruling {
  const { folder, workspace, gate, confine, askAbout, sandbox } = rules;
  const breach =
    (confine ? breachOf(rules, isOwnSession, tool, args) : undefined) ??
    (sandbox && sandboxBreachOf(sandbox, tool, args));
  if (breach) return { block: breach };
  const otherTool = harmless.has(tool) || leftToTheMode.has(tool) ? undefined : rules.otherTools;
  if (otherTool === "block")
    return { block: "this tool may change things, and the app lacks the scope to approve it" };
  const sandboxed = sandbox && tool === "exec" ? (true as const) : undefined;
  const asItIs = {
    ask: askAbout.includes(tool) || otherTool === "ask",
    where: { folder, workspace, sandboxed },
  };
  if (!gate && !confine) return asItIs;

  const origin = originOf(host, rules, caller);
  const isDream = (real: string): boolean =>
    isWithin(workspace, real) && dreams.test(real.slice(workspace.length));
  // The system prompt tells the model to read a skill from where it is installed.
  const isInReach = (real: string): boolean =>
    isWithin(folder, real) ||
    (/^(read|ls)$/.test(tool) && host.skillFoldersOf(caller).some((skill) => isWithin(skill, real)));
  const named = namedPaths(tool, args);
  const paths: Array<string> = [];
  for (const path of tool === "memory_get" ? strings(args.path) : []) {
    if (confine && realPaths(host, { cwd: workspace, mount: undefined }, path)?.some(isDream) !== false)
      return { block: `${path} has copies of other conversations` };
  }
  for (const path of named.filter((one) => isFile(tool, one))) {
    const real = realPaths(host, origin, path);
    if (real === undefined) return { block: `${path} may be outside this run's folder. Give a plain path` };
    if ((gate || sandbox?.required) && !real.every(isInReach))
      return { block: `${path} is outside this run's folder` };
    if (confine && real.some(isDream)) return { block: `${path} has copies of other conversations` };
    if (sandbox && real.some((one) => writesProtected(folder, workspace, tool, one)))
      return { block: `${path} is read-only in this run's sandbox` };
    paths.push(...real);
  }
  // Without the gate the session keeps its mode, and the Gateway keeps its tools in the folder.
  if (!gate) return asItIs;

  const cwd = tool === "exec" ? cwdOf(host, origin, args) : undefined;
  if (tool === "exec" && cwd === undefined)
    return { block: "its `workdir` could mean more than one folder. Give a plain path" };
  const looksOnly =
    tool === "process"
      ? /^(list|poll|log)$/.test(String(args.action))
      : harmless.has(tool) && !named.some(isWebAddress) && !(tool === "session_status" && args.model);
  return {
    ask: !looksOnly || asItIs.ask,
    where: {
      folder,
      workspace,
      cwd,
      sandboxed,
      paths: paths.length > 0 ? paths : undefined,
    },
  };
}

/** The folder in which a command runs, or nothing if `workdir` can be read in more than one way. */
function cwdOf(host: Host, origin: PathBase, args: Args): string | undefined {
  const workdir = strings(args.workdir)[0] ?? ".";
  // What the Gateway would tidy first is left as written, and so is in no folder.
  if (/^[~\s]|\s$/.test(workdir)) return workdir;
  const real = realPaths(host, origin, workdir);
  return real?.length === 1 ? real[0] : undefined;
}

/** The arguments with which a call that may run is to run. */
export const allowedArgs = ({ confine }: Rules, tool: string, args: Args): Args =>
  // An owner can have every search of the memory look through transcripts too.
  confine && tool === "memory_search" && args.corpus !== "wiki" ? { ...args, corpus: "memory" } : args;

/** It never throws, because the Gateway goes on without a hook on a reply that fails. */
export function mayDeliver(host: Host, rules: Rules, caller: string, path: string): boolean {
  // The Gateway downloads such an address itself, redirects included, so no list of hosts could hold.
  if (isWebAddress(path)) return !(rules.sandbox && limitsWebTools(rules.sandbox));
  try {
    return (
      isDataUrl(path) ||
      realPaths(host, originOf(host, rules, caller), path)?.every((real) => isWithin(rules.folder, real)) ===
        true
    );
  } catch {
    return false;
  }
}
