// The hooks that let a run in, shape its prompt, and keep the Gateway's background jobs away from it.
import type { Binding } from "./Bindings.js";
import { isTrial, trialOutcomes, trialTool } from "./checkupReport.js";
import type { Plugin } from "./Plugin.js";
import type { PluginApi, RunContext, RunEvent } from "./pluginApi.js";
import { foreignImageIn } from "./promptImages.js";
import { pluginId, wording } from "./protocol.js";
import { describeSandbox } from "./sandboxRules.js";

const isByGateway = ({ trigger, inputProvenance }: RunContext): boolean =>
  trigger === "heartbeat" ||
  inputProvenance?.kind === "inter_session" ||
  inputProvenance?.kind === "internal_system";

function promptOf(binding: Binding, own: string): object {
  const { instructions, replacesPrompt, tools, builtInTools, sessionKey, sandbox } = binding;
  // A sub-agent needs the Gateway's words on how to report back.
  const replaces = replacesPrompt && own === sessionKey;
  const hasCommands = (tools ?? builtInTools) === undefined || builtInTools?.includes("exec");
  const note = sandbox && !sandbox.refusal && hasCommands && !replaces ? describeSandbox(sandbox) : undefined;
  return {
    [replaces ? "systemPrompt" : "appendSystemContext"]:
      note && instructions ? `${note}\n\n${instructions}` : (note ?? instructions),
    toolsAllow: (tools ?? builtInTools) && [
      ...(builtInTools ?? []),
      ...(tools ?? []).map(({ shownAs }) => shownAs),
    ],
  };
}

/** Why a run may not start, in the words that replace its message. */
function refusalOf(plugin: Plugin, event: RunEvent, context: RunContext): string | undefined {
  const { sessionKey, runId } = context;
  if (sessionKey === undefined) return undefined;
  if (isTrial(sessionKey))
    return trialOutcomes[plugin.passedTrials.delete(sessionKey) ? "offered" : "hidden"];
  const binding = plugin.companion.bindingOf(sessionKey, runId);
  if (binding === "unbound") return wording.unbound;
  if (binding === undefined)
    return plugin.jobs.worksOnAppSession(event, context)
      ? "This conversation belongs to an app, and is left out of the Gateway's background work"
      : undefined;
  const image =
    (binding.sandbox || (binding.endUser && binding.confine)) &&
    foreignImageIn(
      plugin.host,
      binding,
      plugin.api.runtime.state.resolveStateDir(process.env),
      event.prompt ?? "",
    );
  if (image)
    return `The prompt names the image ${image}, which is outside this run's folder. Attach it instead`;
  if (sessionKey !== binding.sessionKey) return undefined;
  if (binding.confine && plugin.host.placeOf(sessionKey).folder !== binding.folder)
    return "The Gateway reset this session as the run began, which took its folder away. Start the run again";
  const missing = plugin.missingTools.get(binding) ?? [];
  if (missing.length > 0)
    return `The Gateway's tool policy hides the app's tools (${missing.join(", ")}). \`npx openclaw-sdk doctor\` names the setting`;
  return binding.endUser && binding.confine && event.prompt?.includes("<active_memory_plugin>")
    ? "The Active Memory plugin put the owner's memory into an end user's prompt. Switch it off for this agent"
    : undefined;
}

export function registerRunHooks(api: PluginApi, plugin: Plugin): void {
  const { companion, host, jobs } = plugin;

  // The Gateway builds a run's tools next, and the factory of tools cannot wait for a read.
  api.on("before_model_resolve", (_, { sessionKey }) => plugin.loadOnce(sessionKey));
  api.on("subagent_spawned", ({ childSessionKey }, { requesterSessionKey }) => {
    if (childSessionKey && requesterSessionKey) host.sessions.noteSpawn(childSessionKey, requesterSessionKey);
  });

  api.registerHook(
    "agent:bootstrap",
    async ({ context }) => {
      await plugin.loadOnce(context.sessionKey);
      const binding = plugin.bindingOfSession(context.sessionKey);
      if (binding?.tools) context.bootstrapFiles = [];
      else if (binding?.endUser && binding.confine)
        context.bootstrapFiles = context.bootstrapFiles?.filter(
          ({ name }) => !/^(memory|user)\.md$/i.test(name),
        );
    },
    { name: `${pluginId}-bootstrap` },
  );

  api.on("message_received", ({ messageId, content = "" }, { sessionKey }) => {
    if (sessionKey && messageId) companion.bindings.received(sessionKey, messageId, content);
  });
  api.on("before_prompt_build", async ({ prompt }, context) => {
    const { sessionKey, runId } = context;
    if (!sessionKey || !runId) return undefined;
    await plugin.load(sessionKey);
    const binding = companion.admit(sessionKey, runId, isByGateway(context), prompt);
    if (binding === undefined) return undefined;
    jobs.noteRun(runId, binding);
    if (binding.confine && sessionKey !== binding.sessionKey)
      await jobs.markPrivate(sessionKey).catch(plugin.warn(`mark the session ${sessionKey} as private`));
    return promptOf(binding, sessionKey);
  });
  // `toolsAllow` only narrows, so the owner's tool policy can still leave the app's tools out.
  api.on(
    "before_prompt_build",
    (_, { sessionKey, runId, toolAuthority }) => {
      if (sessionKey && isTrial(sessionKey) && toolAuthority?.allows(trialTool))
        plugin.passedTrials.add(sessionKey);
      const binding = plugin.bindingOfSession(sessionKey);
      if (!binding?.tools || !toolAuthority || runId !== binding.runId || plugin.missingTools.has(binding))
        return;
      const missing = binding.tools.filter(({ shownAs }) => !toolAuthority.allows(shownAs));
      plugin.missingTools.set(
        binding,
        missing.map(({ name }) => name),
      );
    },
    { requiresToolAuthority: true },
  );
  // The Gateway skips a prompt hook that fails. This one fails closed, so it checks that the other has run.
  api.on("before_agent_run", async (event, context) => {
    await plugin.loadOnce(context.sessionKey);
    const message = refusalOf(plugin, event, context);
    return message ? { outcome: "block", reason: "refused", message } : { outcome: "pass" };
  });
  api.on("agent_end", ({ messages = [] }, { sessionKey, runId }) => {
    const messageIds = messages.flatMap((message) => message?.idempotencyKey?.replace(/:user$/, "") ?? []);
    if (sessionKey && runId) companion.ended(sessionKey, runId, messageIds);
  });

  // Dreaming runs inside this hook of the memory plugin, when a scheduled job's turn comes.
  api.on(
    "before_agent_reply",
    () => jobs.markAll().catch(plugin.warn("mark the apps' sessions as private")),
    {
      priority: Number.MAX_SAFE_INTEGER,
      eligibleTriggers: ["cron", "heartbeat"],
    },
  );
  // A reset drops the mark.
  api.on("session_start", async ({ sessionKey }) => {
    if (sessionKey && jobs.isPrivate(sessionKey)) await jobs.markPrivate(sessionKey);
  });
  // On a reset, the `session-memory` hook saves the conversation in the shared workspace, unless it is given this.
  // Hooks on a whole kind of event run before those on one action.
  api.registerHook(
    ["command", "session"],
    ({ action, sessionKey, context }) => {
      if (/^(new|reset|auto-reset)$/.test(action) && jobs.isPrivate(sessionKey))
        context.previousSessionMemory = { status: "available", content: null, originClass: "untrusted" };
    },
    { name: `${pluginId}-reset` },
  );
  api.on("session_end", ({ reason, sessionKey }) => {
    if (reason === "deleted" && sessionKey) host.forget(sessionKey);
  });
}
