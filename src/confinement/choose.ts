// The one place that decides how a run is confined. It makes no calls.
import type { BindParams } from "../companion/protocol.js";
import { coreToolTraits } from "../domain/coreTools.js";
import { Unsupported } from "../domain/errors.js";
import { endUserOf, isLeafKey } from "../domain/ids.js";
import { type Isolation, isConfined, type PermissionMode } from "../domain/Session.js";
import { setupCommand } from "../resources/companion.js";
import { leakingJobs } from "./backgroundJobs.js";
import type { Capabilities } from "./capabilities.js";
import { hasSafeExecutor, unsafeCodeMode, usesUnsafeCodeMode } from "./codeMode.js";
import { cannotConfine, narrowingCommand } from "./leaves.js";
import type { Candidate } from "./models.js";

/** What decides whether a new session has to be a leaf. */
export interface SessionNeeds {
  readonly agentId: string;
  readonly mode: PermissionMode;
  readonly isolation?: Isolation | undefined;
  readonly candidates: ReadonlyArray<Candidate>;
  /** The agent works on a node, where the companion's hooks do not reach. */
  readonly remote?: boolean | undefined;
}

/** What a run asks for, and the session that it is to run in. */
export interface RunFacts extends SessionNeeds {
  readonly sessionKey: string;
  readonly tools?: ReadonlyArray<unknown> | undefined;
  readonly builtInTools?: ReadonlyArray<string> | undefined;
  readonly instructions?: unknown;
  readonly deniedTools?: ReadonlyArray<string> | undefined;
  readonly asksQuestions?: boolean | undefined;
  /** The client has the scope to answer approvals. */
  readonly canApprove: boolean;
}

/** How one run is kept from other sessions and from acting unasked. */
export interface Confinement {
  /** How the companion holds the run, if the Gateway has one. */
  readonly binding: Pick<BindParams, "gate" | "confine"> | undefined;
  /**
   * What later turns read of the run's messages. The companion keeps `marked` text exact. A stored message is `unread`
   * on a runtime that keeps a conversation of its own.
   */
  readonly storedText: "marked" | "masked" | "unread";
  /** The Gateway's own gate asks about commands, and refuses some forms of them outright. */
  readonly hasShellLimits: boolean;
  /** The confinement holds only if no tool of the session can start another session. */
  readonly needsToolCheck: boolean;
  /** The run must be stopped if it turns out to use Code Mode after all. */
  readonly forbidsCells: boolean;
  readonly warnings: ReadonlyArray<string>;
}

const isOpenFor = ({ open, config }: Capabilities, agentId: string): boolean =>
  open || (config.agents?.entries?.[agentId]?.tools?.agentToAgent?.send?.length ?? 0) > 0;

/** The run's caller expects that no command runs unasked, or that other sessions are out of its reach. */
const isRestricted = ({ mode, isolation }: SessionNeeds): boolean =>
  mode === "guarded" || mode === "read-only" || isConfined(isolation, mode);

const on = ({ candidates }: SessionNeeds, name: string): Candidate | undefined =>
  candidates.find(({ runtime }) => runtime === name);

/** A model whose tools get round both the Gateway's gate and the companion. Codex has no such tools in a leaf. */
const unchecked = ({ candidates }: SessionNeeds, inLeaf: boolean): Candidate | undefined =>
  candidates.find(({ runtime }) =>
    runtime === "codex" ? !inLeaf : !["openclaw", "claude-cli"].includes(runtime),
  );

export const needsLeaf = (gateway: Capabilities, session: SessionNeeds): boolean =>
  (isRestricted(session) && on(session, "codex") !== undefined) ||
  (isConfined(session.isolation, session.mode) &&
    isOpenFor(gateway, session.agentId) &&
    (!gateway.companion || session.remote === true));

/** Whether the Gateway by itself asks about a tool, or keeps it from running. A plugin's own tool may ask. */
const isEnforced = (tool: string, mode: PermissionMode): boolean => {
  if (tool === "exec") return mode !== "full" && mode !== "workspace";
  if (mode === "read-only" && ["write", "edit", "apply_patch"].includes(tool)) return true;
  return coreToolTraits(tool) === undefined && !tool.includes("__");
};

const setup = `\`${setupCommand}\` on the Gateway's host`;
const pin = 'start a new session with runtime: "openclaw"';
const refuse = (feature: string, message: string): Unsupported => new Unsupported({ feature, message });

const describe = (candidate: Candidate, { candidates }: SessionNeeds): string =>
  `The ${candidate === candidates[0] ? "model" : "fallback model"} ${candidate.model}`;

/** What one of the run's models cannot do safely. */
export const refuseModel = (gateway: Capabilities, run: RunFacts): Unsupported | undefined => {
  const loose = unchecked(run, isLeafKey(run.sessionKey));
  if (loose && isRestricted(run)) {
    const leaf = loose.runtime === "codex" ? "let the SDK name the session, or " : "";
    return refuse(
      "runtime",
      `${describe(loose, run)} runs on ${loose.runtime}, which in ${run.sessionKey} would run commands unasked and read any file. To prevent that, ${leaf}${pin}. To accept it, pass permissionMode: "inherit".`,
    );
  }
  const claude = on(run, "claude-cli");
  if (claude && !gateway.companion && (run.mode === "guarded" || run.mode === "workspace"))
    return refuse(
      "runtime",
      `${describe(claude, run)} runs on claude-cli, where an app cannot approve tools without the companion. Run ${setup}, or ${pin}. A run that needs no tools can pass permissionMode: "read-only".`,
    );
  const native = run.builtInTools?.find((tool) => coreToolTraits(tool)?.host);
  if (claude && native)
    return refuse(
      "builtInTools",
      `${describe(claude, run)} runs on claude-cli, where builtInTools cannot include "${native}". Leave it out, or ${pin}.`,
    );
  const codex = on(run, "codex");
  const list = run.tools ? "tools" : run.builtInTools && "builtInTools";
  if (codex && list)
    return refuse(
      list,
      `${describe(codex, run)} runs on codex, which takes no ${list}. To use them, ${pin}.`,
    );
  const coder = run.candidates.find(
    ({ model, runtime }) => runtime === "openclaw" && usesUnsafeCodeMode(gateway.config, run.agentId, model),
  );
  if (coder && isConfined(run.isolation, run.mode))
    return refuse("isolation", `${describe(coder, run)} ${unsafeCodeMode}`);
  return undefined;
};

/** What a run cannot have unless the companion governs it. */
const refuseUngoverned = (gateway: Capabilities, run: RunFacts): Unsupported | undefined => {
  const remedy = gateway.companion
    ? "It does not govern a run on a node or on this runtime."
    : `Install it with ${setup}.`;
  const feature = (["tools", "builtInTools", "instructions"] as const).find(
    (name) => run[name] !== undefined,
  );
  if (feature) return refuse(feature, `A run's ${feature} need the companion plugin. ${remedy}`);
  const tool = run.deniedTools?.find((name) => !isEnforced(name, run.mode));
  if (tool)
    return refuse(
      "denyTools",
      `A rule denies "${tool}", but only the companion plugin asks before that tool is used. ${remedy} Or take the rule out.`,
    );
  if (isLeafKey(run.sessionKey) || !isConfined(run.isolation, run.mode)) return undefined;
  if (isOpenFor(gateway, run.agentId)) return cannotConfine(run.sessionKey, gateway.open);
  const jobs = endUserOf(run.sessionKey) && !gateway.companion ? leakingJobs(gateway.config) : [];
  if (jobs.length === 0) return undefined;
  return refuse(
    "isolation",
    `This Gateway's background jobs could show an end user's conversation to other users. Run ${setup}, which keeps the app's sessions out of them, or switch off ${jobs.join(" and ")}. To accept the risk, pass isolation: "none".`,
  );
};

/** Only the Gateway's own runtime takes the marks out before each model call, so every fallback must run on it. */
const storedTextOf = ({ candidates }: RunFacts, governed: boolean): Confinement["storedText"] => {
  const isOwn = candidates.map(({ runtime }) => runtime === "openclaw");
  return isOwn[0] === false ? "unread" : governed && !isOwn.includes(false) ? "marked" : "masked";
};

/** Chooses a run's confinement, or refuses a run that would be less safe than its caller takes it to be. */
export const chooseConfinement = (gateway: Capabilities, run: RunFacts): Confinement | Unsupported => {
  if (gateway.companionFault && run.mode !== "inherit" && run.mode !== "full")
    return refuse(
      "companion",
      `The Gateway's companion plugin cannot be used: ${gateway.companionFault}. Run ${setup} to repair it, or add --remove to take it out.`,
    );
  const inLeaf = isLeafKey(run.sessionKey);
  const governed = gateway.companion && !run.remote && !unchecked(run, inLeaf);
  const refusal = refuseModel(gateway, run) ?? (governed ? undefined : refuseUngoverned(gateway, run));
  if (refusal) return refusal;

  const confine = isConfined(run.isolation, run.mode);
  const gate = governed && run.mode === "guarded" && run.canApprove;
  const leafRemedy = on(run, "codex")
    ? `To allow them, ${pin}.`
    : `The owner allows them with \`${narrowingCommand}\`.`;
  return {
    binding: gateway.companion ? { gate, confine } : undefined,
    storedText: storedTextOf(run, governed),
    hasShellLimits: !unchecked(run, inLeaf) && !on(run, "claude-cli"),
    needsToolCheck: confine && !governed,
    forbidsCells: confine && !hasSafeExecutor(gateway.config, run.agentId),
    warnings:
      inLeaf && run.asksQuestions
        ? [
            `The agent could ask no questions, because its session is a leaf, which has no tool for them. ${leafRemedy}`,
          ]
        : [],
  };
};
