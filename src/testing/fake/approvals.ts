import { toMillis } from "effect/Duration";
import * as Effect from "effect/Effect";
import type { MethodHandlers } from "./MethodHandlers.js";
import type { Connection } from "./state/Connection.js";
import { invalid } from "./state/RefusedCall.js";
import type { Approval, Ask, Kind, Verdict } from "./state/records.js";
import type { ToolCall } from "./state/ToolCall.js";
import type { World } from "./state/World.js";

const reviews = (client: Connection, { starter }: Pick<Approval, "starter">): boolean =>
  client.may("approvals") && client.actsFor(starter);

const isAsked = (client: Connection, approval: Pick<Approval, "starter" | "kind">): boolean =>
  reviews(client, approval) &&
  (client.caps.has("approvals") || client.caps.has(`${approval.kind}-approvals`));

/** The shape that `approval.*` and `session.approval` use. It has no run id. */
const snapshot = ({
  id,
  kind,
  presentation,
  decisions,
  session,
  createdAtMs,
  expiresAtMs,
  verdict,
}: Approval) => ({
  id,
  status: "pending",
  presentation: { kind, ...presentation, agentId: session.agentId, allowedDecisions: decisions },
  urlPath: `/approve/${encodeURIComponent(id)}`,
  createdAtMs,
  expiresAtMs,
  ...verdict,
});

const requested = ({ kind, id, request, createdAtMs, expiresAtMs }: Approval): object => ({
  approvalKind: kind,
  id,
  request,
  createdAtMs,
  expiresAtMs,
});

function publishToSession(world: World, approval: Approval): void {
  const sessionKey = approval.session.key;
  world.publish(
    "session.approval",
    (client) => client.subscriptions.get(sessionKey) === true && reviews(client, approval),
    () => ({
      sessionKey,
      sourceSessionKey: sessionKey,
      updatedAtMs: world.now(),
      phase: approval.verdict ? "terminal" : "pending",
      approval: snapshot(approval),
    }),
  );
}

/** Gives a pending approval its verdict. False if it already had one. */
export function decide(world: World, approval: Approval, verdict: Verdict, by?: Connection): boolean {
  if (!world.pendingApprovals.delete(approval)) return false;
  const { id, kind, request, runId, subject, onVerdict } = approval;
  const { decision = "deny" } = verdict;
  approval.verdict = { ...verdict, resolvedAtMs: world.now() };
  approval.onVerdict = undefined;
  if (by) world.records.decisions.push({ runId, subject, decision });
  publishToSession(world, approval);
  world.publish(
    `${kind}.approval.resolved`,
    (client) => isAsked(client, approval),
    () => ({ id, decision, resolvedBy: by?.name ?? null, ts: world.now(), request }),
  );
  onVerdict?.(verdict);
  return true;
}

/** Asks the starter's device, with the run's time limit paused. Gives nothing if nobody is there to ask. */
export const askApproval = (
  call: ToolCall,
  ask: Ask,
): Effect.Effect<(Verdict & { id: string }) | undefined> =>
  Effect.async((resume) => {
    const { run, id: toolCallId } = call;
    const { world, session, id: runId } = run;
    const starter = run.input.sender;
    const { kind } = ask;
    if (![...world.connections].some((client) => isAsked(client, { starter, kind }))) {
      resume(Effect.succeed(undefined));
      return;
    }
    const id = kind === "plugin" ? `plugin:${world.newId()}` : world.newId();
    const tellRun = (phase: string) => {
      if (kind === "exec") run.emit("lifecycle", { phase, approvalId: id, toolCallId });
    };
    const resumeTimeLimit = run.pauseTimeLimit();
    const cancelExpiry = world.after(ask.expiresIn, () =>
      decide(world, approval, { status: "expired", reason: "timeout" }),
    );
    const withdraw = () => decide(world, approval, { status: "cancelled", reason: "run-aborted" });
    const approval: Approval = {
      ...ask,
      id,
      runId,
      session,
      starter,
      request: { ...ask.request, agentId: session.agentId, sessionKey: session.key, runId, toolCallId },
      createdAtMs: world.now(),
      expiresAtMs: world.now() + toMillis(ask.expiresIn),
      onVerdict: (verdict) => {
        cancelExpiry();
        resumeTimeLimit();
        run.onEnd.delete(withdraw);
        tellRun("approval-resolved");
        resume(Effect.succeed({ ...verdict, id }));
      },
    };
    run.onEnd.add(withdraw);
    world.approvals.set(id, approval);
    world.pendingApprovals.add(approval);
    publishToSession(world, approval);
    world.publish(
      `${kind}.approval.requested`,
      (client) => isAsked(client, approval),
      () => requested(approval),
    );
    tellRun("waiting-approval");
  });

const pendingFor = (world: World, caller: Connection): Array<Approval> =>
  [...world.pendingApprovals].filter((approval) => reviews(caller, approval));

export const approvalReplay = (world: World, sessionKey: string, caller: Connection): object => ({
  sessionKey,
  updatedAtMs: world.now(),
  approvals: pendingFor(world, caller)
    .filter(({ session }) => session.key === sessionKey)
    .map(snapshot),
  truncated: false,
});

const verdictOf = (decision: string): Verdict => ({
  status: decision === "deny" ? "denied" : "allowed",
  reason: "user",
  decision,
});

export function approvalHandlers(world: World): MethodHandlers {
  function find(id: string, caller: Connection): Approval {
    const approval = world.approvals.get(id);
    if (approval && reviews(caller, approval)) return approval;
    throw invalid("approval not found", { reason: "APPROVAL_NOT_FOUND" });
  }
  const withSource = (approval: Approval): object => ({
    ...snapshot(approval),
    source: approval.verdict && { agentId: approval.session.agentId, sessionKey: approval.session.key },
  });
  const list = (kind: Kind) => (_: unknown, caller: Connection) =>
    pendingFor(world, caller)
      .filter((approval) => approval.kind === kind)
      .map(requested);
  function resolveOneKind({ id, decision }: { id: string; decision: string }, caller: Connection): object {
    const approval = find(id, caller);
    if (!approval.decisions.includes(decision)) throw invalid(`${decision} is unavailable for this approval`);
    decide(world, approval, verdictOf(decision), caller);
    if (approval.verdict?.decision === decision) return { ok: true };
    throw invalid("approval already resolved", { reason: "APPROVAL_ALREADY_RESOLVED" });
  }

  return {
    "approval.get": ({ id }, caller) => ({ approval: withSource(find(id, caller)) }),

    // Its params are not checked first: an answer that is malformed in any way denies the request.
    "approval.resolve": ({ id, kind, decision, ...extra }, caller) => {
      const approval = find(id, caller);
      const wellFormed =
        kind === approval.kind && approval.decisions.includes(decision) && !Object.keys(extra).length;
      const verdict = wellFormed
        ? verdictOf(decision)
        : { ...verdictOf("deny"), reason: "malformed-verdict" };
      return { applied: decide(world, approval, verdict, caller), approval: withSource(approval) };
    },

    "exec.approval.list": list("exec"),
    "plugin.approval.list": list("plugin"),
    "exec.approval.resolve": resolveOneKind,
    "plugin.approval.resolve": resolveOneKind,
  };
}
