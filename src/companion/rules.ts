// What becomes of one tool call of a bound run, before any app is asked.
import type { Binding } from "./Bindings.js";
import type { Host } from "./Host.js";
import { isWithin, type Whereabouts } from "./protocol.js";

type Args = Readonly<Record<string, unknown>>;

export type Ruling = { readonly block: string } | { readonly ask: boolean; readonly where: Whereabouts };

const words = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/));

/** These change nothing outside the run, or only start work that is governed in its turn. Any other tool is asked about. */
const harmless =
  words(`read ls view_image pdf tool_search tool_describe ask_user agents_list agents_wait sessions_spawn
  sessions_yield subagents sessions_history session_status memory_get memory_search get_goal create_goal update_goal
  progress_card heartbeat_respond`);
const aboutAllSessions = words(
  "sessions sessions_list sessions_search conversations_list conversations_send conversations_turn transcripts",
);
const aboutOneSession = words("sessions_history sessions_send session_status");
const sharedByUsers = words("memory_get memory_search skill_workshop");
const fileTools = words("read ls write edit view_image pdf");
/** The fields in which other tools name a file to send on. */
const mediaFields = words("media mediaUrl mediaUrls filePath path image images");

const strings = (value: unknown): Array<string> =>
  [value].flat().filter((one): one is string => typeof one === "string");
const isWebAddress = (path: string): boolean => /^(https?|data|media):/i.test(path);

function namedPaths(tool: string, args: Args): Array<string> {
  const inFields = (isPath: (field: string) => boolean): Array<string> =>
    Object.entries(args).flatMap(([field, value]) => (isPath(field) ? strings(value) : []));
  if (fileTools.has(tool)) return inFields((field) => /path|^(file|image|pdf)s?$/i.test(field));
  if (tool === "sessions_spawn") return strings(args.cwd);
  if (tool === "apply_patch")
    return inFields(() => true).flatMap((patch) =>
      [...patch.matchAll(/\*\*\* (?:Add File|Update File|Delete File|Move to):([^\n]*)/g)].map((found) =>
        (found[1] as string).trim(),
      ),
    );
  return /^(message|\w+_generate)$/.test(tool) ? inFields((field) => mediaFields.has(field)) : [];
}

/** The Gateway's tools tidy a path in ways of their own, so each reading of it must stay in the folder. */
function realPaths(host: Host, folder: string, path: string): Array<string> | undefined {
  const tidy = path.trim().replace(/^@/, "");
  if (/^(~|file:)/i.test(tidy) || path.includes("\0")) return undefined;
  const readings = [path, tidy, tidy.replace(/\p{Zs}/gu, " "), tidy.replaceAll("\\", "/")];
  const real = [...new Set(readings.map((reading) => host.realPath(folder, reading)))];
  return real.every((one) => isWithin(folder, one)) ? real : undefined;
}

export function rule(
  host: Host,
  binding: Binding,
  isOwnSession: (key: string) => boolean,
  tool: string,
  args: Args,
): Ruling {
  const { folder, workspace } = binding;
  if (binding.confine) {
    const targets = strings([args.sessionKey, args.label, args.agentId, args.sessionId]);
    const elsewhere = (targets.length === 0 && tool !== "session_status") || !targets.every(isOwnSession);
    if (aboutAllSessions.has(tool) || (aboutOneSession.has(tool) && elsewhere))
      return { block: "other sessions are out of this run's reach" };
    if (binding.endUser && sharedByUsers.has(tool))
      return { block: "the agent's memory and skills are shared with other users" };
    const leavesHooks =
      (args.runtime ?? "subagent") !== "subagent" ||
      (args.agentId ?? binding.sessionKey.split(":")[1]) !== binding.sessionKey.split(":")[1];
    if (tool === "sessions_spawn" && leavesHooks)
      return { block: "a sub-agent must be of this agent and runtime" };
    if (tool === "sessions_spawn" && args.visible)
      return { block: "a visible sub-agent would get the agent's whole workspace. Leave `visible` out" };
  }
  if (!binding.gate) return { ask: binding.askAbout.includes(tool), where: { folder, workspace } };

  const named = namedPaths(tool, args);
  const paths: Array<string> = [];
  // Only these tools take an address for one. To the others it is a relative path.
  for (const path of named.filter(
    (one) => !isWebAddress(one) || /^(read|ls|write|edit|apply_patch)$/.test(tool),
  )) {
    const real = realPaths(host, folder, path);
    if (real === undefined) return { block: `${path} is outside this run's folder` };
    paths.push(...real);
  }
  const looksOnly =
    tool === "process"
      ? /^(list|poll|log)$/.test(String(args.action))
      : harmless.has(tool) &&
        !named.some((path) => /^https?:/i.test(path)) &&
        !(tool === "session_status" && args.model);
  const workdir = strings(args.workdir)[0] ?? ".";
  // What the Gateway would tidy first is left as written, and so is in no folder.
  const cwd =
    tool !== "exec" ? undefined : /^[~\s]|\s$/.test(workdir) ? workdir : host.realPath(folder, workdir);
  return {
    ask: !looksOnly || binding.askAbout.includes(tool),
    where: { folder, workspace, cwd, paths: paths.length > 0 ? paths : undefined },
  };
}

/** It never throws, because the Gateway goes on without a hook on a reply that fails. */
export function mayDeliver(host: Host, folder: string, path: string): boolean {
  try {
    return /^(https?|data):/i.test(path) || realPaths(host, folder, path) !== undefined;
  } catch {
    return false;
  }
}
