import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { GatewayError, StartError } from "../../domain/errors.js";
import { isConfined } from "../../domain/Session.js";
import { type History, readState } from "../../resources/history.js";
import type { ActiveRun } from "../ActiveRun.js";
import { bindRun } from "../requests/bind.js";
import { checkSafety } from "./confine.js";
import type { Plan } from "./params.js";
import type { WireMode } from "./session.js";

const scope = "agent.run";

/** The hooks are proven only on the Gateway's own runtime. */
const hasOwnRuntime = Effect.fnUntraced(function* (
  { site, subject }: ActiveRun,
  plan: Plan,
  existing: History | undefined,
): Effect.fn.Return<boolean, GatewayError> {
  const { runtimes } = yield* site.capabilities(scope);
  const choice = `${subject.agentId} ${plan.model}`;
  if (existing === undefined && !runtimes.has(choice)) {
    const { info } = yield* readState(site.connection, subject.sessionKey, scope);
    runtimes.set(choice, info.agentRuntime?.id ?? "openclaw");
  }
  return (existing ? (existing.info.agentRuntime?.id ?? "openclaw") : runtimes.get(choice)) === "openclaw";
});

/** Binds a run to the companion, if there is one, until the scope closes. Gives the mode that its session then has. */
export const bindIfAny = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  session: { readonly mode: WireMode; readonly existing: History | undefined; readonly remote: boolean },
): Effect.fn.Return<WireMode, StartError, Scope.Scope> {
  const { connection, capabilities } = run.site;
  if (!(yield* capabilities(scope)).companion) return session.mode;
  const proven = !session.remote && (yield* hasOwnRuntime(run, plan, session.existing));
  if (!proven) yield* checkSafety(run, plan, false);
  const gate =
    proven &&
    session.mode === "guarded" &&
    plan.permissionMode !== "inherit" &&
    connection.hasScope("approval.respond");
  const bound = yield* bindRun(run, plan, { gate, confine: isConfined(plan.isolation, plan.permissionMode) });
  return bound && gate ? null : session.mode;
});
