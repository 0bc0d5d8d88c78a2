import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type Confinement, chooseConfinement, needsLeaf, type RunFacts } from "../../confinement/choose.js";
import { chooseCommands } from "../../confinement/commands.js";
import { checkTools } from "../../confinement/leaves.js";
import { candidatesOf } from "../../confinement/models.js";
import { shellHint } from "../../domain/additions.js";
import { coreToolTraits } from "../../domain/coreTools.js";
import { type GatewayError, type InvalidInput, type StartError, Unsupported } from "../../domain/errors.js";
import { agentOf, isLeafKey, sessionKeysOfRun } from "../../domain/ids.js";
import { invalid } from "../../domain/input.js";
import type { SessionInfo } from "../../protocol/generated/types.js";
import { setupCommand } from "../../resources/companion.js";
import { canonicalKey, checkSpelling } from "../../resources/sessionKey.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { PreparedEnvironment } from "../EnvironmentDriver.js";
import { bindRun } from "../requests/bind.js";
import type { Site } from "../Site.js";
import type { Plan } from "./params.js";
import type { WireMode } from "./session.js";

const scope = "agent.run";

/** The key of a run's session: the caller's, or else one of the run's own. */
export const sessionFor = Effect.fnUntraced(function* (
  site: Site,
  plan: Plan,
): Effect.fn.Return<string, GatewayError> {
  const key = yield* canonicalKey(site.connection, plan.sessionKey ?? plan.runId, plan.agentId);
  if (plan.sessionKey !== undefined) return key;
  const agentId = agentOf(key) as string;
  const gateway = yield* site.capabilities(scope);
  const candidates = yield* candidatesOf(site, agentId, plan, scope);
  const remote = (plan.environment as { id?: unknown })?.id === "node";
  const facts = {
    agentId,
    candidates,
    remote,
    mode: plan.permissionMode ?? "guarded",
    isolation: plan.isolation,
  };
  const [plain, leaf] = sessionKeysOfRun(agentId, plan.runId);
  const [wanted, other] = needsLeaf(gateway, facts) ? [leaf, plain] : [plain, leaf];
  // An agent without models does not exist.
  if (plan.idempotencyKey === undefined || candidates.length === 0) return wanted;
  // The key may have run when the Gateway was of another kind.
  const { session } = yield* site.connection.call("sessions.describe", { key: other }, { scope });
  return session && (session.status !== undefined || session.hasActiveRun) ? other : wanted;
});

/** Without the companion, nothing can hold such a call, so the result says that it ran. */
const warnOfUnaskedTools = (run: ActiveRun, mode: string): void =>
  run.story.listen(({ type, data }) => {
    if (type !== "tool.call.completed" || data.toolName === "tool_call" || coreToolTraits(data.toolName))
      return;
    if ([...run.story.approvals.values()].some(({ summary }) => summary.toolName === data.toolName)) return;
    run.warn(
      `The tool ${data.toolName} ran unasked and may have changed things, because "${mode}" restrains only the Gateway's shell and file tools. The companion asks your handler first: ${setupCommand}`,
    );
  });

/** A run's confinement, ready to be put into force. */
export interface RunConfinement {
  readonly storedText: Confinement["storedText"];
  /** The companion can make the run's session as it binds it, if that session has no settings of its own. */
  readonly createsSession: boolean;
  /**
   * Confines the run in its session, which has this mode, until the scope closes. Gives the mode that the session then
   * has, and what to add to its first prompt. `create` is given if the session was left for the companion to make.
   */
  readonly prepare: (
    mode: WireMode,
    create: Effect.Effect<unknown, StartError> | undefined,
  ) => Effect.Effect<{ readonly mode: WireMode; readonly note: string }, StartError, Scope.Scope>;
}

/** Chooses a run's confinement, or refuses the run. `info` is the state of its session, if that exists. */
export const confine = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  info: SessionInfo | undefined,
  { remote, commands: policy = plan }: PreparedEnvironment = {},
): Effect.fn.Return<RunConfinement, GatewayError | InvalidInput | Unsupported> {
  const {
    site,
    subject: { sessionKey },
  } = run;
  const agentId = agentOf(sessionKey) as string;
  if (plan.sessionKey !== undefined) yield* checkSpelling(plan.sessionKey);
  const { deniedTools, asksQuestions } = run.handlers.current ?? {};
  if (policy.sandbox === false && (policy.network ?? "open") !== "open")
    return yield* invalid("network", "only a sandbox can enforce it, so leave out sandbox: false");
  const gateway = yield* site.capabilities(scope);
  const facts: RunFacts = {
    ...plan,
    sessionKey,
    agentId,
    remote,
    deniedTools,
    asksQuestions,
    mode: plan.permissionMode ?? (info?.permissionMode === "read-only" ? "read-only" : "guarded"),
    candidates: yield* candidatesOf(site, agentId, plan, scope, info),
    canApprove: site.connection.hasScope("approval.respond"),
  };
  const chosen = chooseConfinement(gateway, facts);
  if (chosen instanceof Unsupported) return yield* chosen;
  const commands = chooseCommands(gateway, facts, policy);
  if (commands instanceof Unsupported) return yield* commands;
  const { sandbox, variables, refusal } = commands;
  const { binding, storedText, warnings, hasShellLimits, needsToolCheck, forbidsCells } = chosen;
  return {
    storedText,
    createsSession: binding?.gate === true && !isLeafKey(sessionKey),
    prepare: Effect.fnUntraced(function* (mode, create) {
      if (needsToolCheck) yield* checkTools(site, sessionKey, scope);
      if (forbidsCells) run.narrator.onCell = () => run.stop.ask("unsafe");
      for (const warning of warnings) run.warn(warning);
      // A session that follows its agent's mode has none that the companion could clear.
      const gate = binding?.gate === true && mode === "guarded";
      // These modes restrain only the Gateway's shell and file tools, and let a plugin's or an MCP server's tools run.
      const restrains = mode === "read-only" || mode === "workspace";
      const unlessApproved = site.connection.hasScope("approval.respond") ? "ask" : "block";
      const otherTools = restrains ? unlessApproved : undefined;
      const keepsText = storedText === "marked";
      // Another session, or a turn that nobody bound, would run its commands outside the sandbox.
      const confine = binding?.confine === true || sandbox?.required === true;
      run.commandRefusal = refusal;
      const choice = { gate, confine, sandbox, variables, keepsText, otherTools } as const;
      const isBound = binding !== undefined && (yield* bindRun(run, plan, choice, create));
      if (restrains && binding === undefined) warnOfUnaskedTools(run, mode);
      if (isBound && gate) return { mode: null, note: "" };
      return { mode, note: mode === "guarded" && hasShellLimits ? shellHint : "" };
    }),
  };
});
