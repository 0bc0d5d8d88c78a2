import * as Predicate from "effect/Predicate";
import { blockedHostLine, blockedHostsIn } from "../../companion/network.js";
import { isReadOnlyTool } from "../../domain/coreTools.js";
import type { Denial, RunResult } from "../../domain/RunResult.js";
import { denialPhrases, isNoSuchTool, unwrapError } from "../../gateway/phrases.js";
import { setupCommand } from "../../resources/companion.js";
import type { Story, ToldApproval, ToldTool } from "./Story.js";

/** The tool through which an agent reaches the tools that are not offered directly. */
const dispatcher = "tool_call";

const argument = ({ started: { args } }: ToldTool, name: string): string | undefined =>
  Predicate.hasProperty(args, name) && typeof args[name] === "string" ? args[name] : undefined;

/** What to do about a denial. A command arrives as an approval of kind `tool` only when the companion asked. */
const adviceOn = (approval: ToldApproval | undefined): string =>
  approval?.summary.kind === "tool"
    ? "The Gateway applies its own exec policy (tools.exec.mode) after the handler. `npx openclaw-sdk doctor` has the fix."
    : `The companion lets the handler decide such commands: ${setupCommand}`;

const denialOf = (tool: ToldTool, approval: ToldApproval | undefined): Denial | undefined => {
  const message = unwrapError(tool.error ?? "");
  const status = approval?.status;
  if (status === "cancelled") return undefined;
  const cause =
    approval?.summary.masked && status === "denied"
      ? "masked"
      : status === "denied" || status === "expired"
        ? status
        : denialPhrases.find(([words]) => words.test(message))?.[1];
  if (cause === undefined) return undefined;
  const { toolName, toolCallId } = tool.started;
  const command = approval?.summary.command ?? argument(tool, "command");
  return {
    cause,
    message: message.includes("SYSTEM_RUN_DENIED") ? `${message}\n${adviceOn(approval)}` : message,
    toolName,
    toolCallId,
    command,
    approvalId: approval?.summary.id,
    reason: approval?.reason,
    host: blockedHostsIn(message)[0],
  };
};

/** A command that was kept from a host has still run. */
const hostDenialsOf = (tool: ToldTool): ReadonlyArray<Denial> =>
  (tool.blockedHosts ?? []).map((host) => ({
    cause: "refused",
    message: blockedHostLine(host),
    toolName: tool.started.toolName,
    toolCallId: tool.started.toolCallId,
    command: argument(tool, "command"),
    host,
  }));

/** What a run was kept from doing, and whether it may have changed anything. */
export const effectsOf = (
  story: Story,
  children: ReadonlyMap<string, RunResult>,
): Pick<RunResult, "denials" | "sideEffects"> & { readonly lastCallDenied: boolean } => {
  const approvals = new Map(
    [...story.approvals.values()].map((told) => [
      told.summary.childSessionKey ? undefined : told.summary.toolCallId,
      told,
    ]),
  );
  const parents = new Set([...story.tools.values()].map(({ started }) => started.parentToolCallId));
  const denials: Array<Denial> = [];
  let wrote = false;
  let lastCallDenied = false;
  for (const [id, tool] of story.tools) {
    const dispatches = tool.started.toolName === dispatcher;
    // The call that it made is counted in its place.
    if (dispatches && parents.has(id)) continue;
    if (isNoSuchTool(tool.started.toolName, tool.error)) continue;
    const child = children.get(story.work.get(id)?.runId ?? "");
    if (child) {
      denials.push(...child.denials);
      lastCallDenied = child.blocked === true;
    }
    wrote ||= child?.sideEffects === "possible";
    // The sub-agent's own result is counted in place of the call that spawned it.
    if (child || tool.started.toolName === "sessions_yield") continue;
    const approval = approvals.get(id);
    const denial = denialOf(tool, approval);
    denials.push(...(denial ? [denial] : hostDenialsOf(tool)));
    lastCallDenied = denial !== undefined;
    // An approval's outcome can be lost in a gap, but a tool that succeeded was allowed.
    const succeeded = !tool.open && tool.error === undefined;
    const ran =
      denial === undefined && (approval === undefined || approval.status === "granted" || succeeded);
    const name = (dispatches ? argument(tool, "id") : undefined) ?? tool.started.toolName;
    wrote ||= ran && !(tool.started.readOnly ?? isReadOnlyTool(name));
  }
  return { denials, sideEffects: wrote ? "possible" : "none", lastCallDenied };
};
