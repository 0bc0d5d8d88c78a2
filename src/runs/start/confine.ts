import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { chooseConfinement, needsLeaf } from "../../confinement/choose.js";
import { checkTools } from "../../confinement/leaves.js";
import { candidatesOf } from "../../confinement/models.js";
import { shellHint } from "../../domain/additions.js";
import { type GatewayError, type StartError, Unsupported } from "../../domain/errors.js";
import { agentOf, sessionKeysOfRun } from "../../domain/ids.js";
import type { SessionInfo } from "../../protocol/generated/types.js";
import { canonicalKey, checkSpelling } from "../../resources/sessionKey.js";
import type { ActiveRun } from "../ActiveRun.js";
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

/** A run's confinement, ready to be put into force. */
export interface RunConfinement {
  /** The companion keeps the run's text from being masked. */
  readonly keepsText: boolean;
  /**
   * Confines the run in its session, which exists and has this mode, until the scope closes. Gives the mode that the
   * session then has, and what to add to its first prompt.
   */
  readonly prepare: (
    mode: WireMode,
  ) => Effect.Effect<{ readonly mode: WireMode; readonly note: string }, StartError, Scope.Scope>;
}

/** Chooses a run's confinement, or refuses the run. `info` is the state of its session, if that exists. */
export const confine = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  info: SessionInfo | undefined,
  remote?: boolean,
): Effect.fn.Return<RunConfinement, GatewayError | Unsupported> {
  const {
    site,
    subject: { sessionKey },
  } = run;
  const agentId = agentOf(sessionKey) as string;
  if (plan.sessionKey !== undefined) yield* checkSpelling(plan.sessionKey);
  const { deniedTools, asksQuestions } = run.handlers.current ?? {};
  const chosen = chooseConfinement(yield* site.capabilities(scope), {
    ...plan,
    sessionKey,
    agentId,
    remote,
    deniedTools,
    asksQuestions,
    mode: plan.permissionMode ?? (info?.permissionMode === "read-only" ? "read-only" : "guarded"),
    candidates: yield* candidatesOf(site, agentId, plan, scope, info),
    canApprove: site.connection.hasScope("approval.respond"),
  });
  if (chosen instanceof Unsupported) return yield* chosen;
  const { binding, keepsText, warnings, hasShellLimits, needsToolCheck, forbidsCells } = chosen;
  return {
    keepsText,
    prepare: Effect.fnUntraced(function* (mode) {
      if (needsToolCheck) yield* checkTools(site, sessionKey, scope);
      if (forbidsCells) run.narrator.onCell = () => run.stop.ask("unsafe");
      for (const warning of warnings) run.warn(warning);
      // A session that follows its agent's mode has none that the companion could clear.
      const gate = binding?.gate === true && mode === "guarded";
      const isBound = binding !== undefined && (yield* bindRun(run, plan, { ...binding, gate, keepsText }));
      if (isBound && gate) return { mode: null, note: "" };
      return { mode, note: mode === "guarded" && hasShellLimits ? shellHint : "" };
    }),
  };
});
