import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { protocolVersion } from "../../companion/protocol.js";
import type { GatewayError, StartError } from "../../domain/errors.js";
import { endUserOf } from "../../domain/ids.js";
import { isConfined } from "../../domain/Session.js";
import { specOf } from "../../handlers/AppTool.js";
import { anyScope, appToolsOf, callCompanion } from "../../resources/companion.js";
import { type History, readState } from "../../resources/history.js";
import type { ActiveRun } from "../ActiveRun.js";
import { checkSafety } from "../start/confine.js";
import type { Plan } from "../start/params.js";
import { sessionBusy } from "../start/send.js";
import type { WireMode } from "../start/session.js";
import { runAppTool } from "./runAppTool.js";

const scope = "agent.run";

/** Gives the run's held calls to its story and its tools, until the scope closes. */
const hearCalls = Effect.fnUntraced(function* (run: ActiveRun, bound: boolean) {
  const tools = yield* FiberMap.make<string>();
  const fork = yield* FiberMap.runtime(tools)<never>();
  const atOnce = yield* Effect.makeSemaphore(8);
  yield* run.site.link.follow(run.subject.runId, {
    bound,
    inherits: () => run.handlers.current?.tools !== undefined,
    call: (call) =>
      call.kind === "approval"
        ? run.requests.hearHeld(call)
        : fork(call.id, atOnce.withPermits(1)(runAppTool(run, call))),
    ended: (ending) => {
      run.requests.tellEnding(ending);
      fork(ending.id, Effect.void);
    },
    lost: () => bound && run.stop.ask("unbound"),
  });
});

/** Puts the session's mode back, by hand if the companion no longer can. */
const release = ({ site: { connection, link }, ref }: ActiveRun, cleared: boolean): Effect.Effect<void> =>
  Effect.suspend(() =>
    connection.status().state !== "connected"
      ? Effect.void
      : callCompanion(connection, "release", { ...ref, worker: link.worker }, scope).pipe(
          Effect.catchIf(
            (error) => cleared && error._tag !== "ConnectionFailed",
            () =>
              connection.call(
                "sessions.patch",
                { key: ref.sessionKey, permissionMode: "guarded" },
                { scope },
              ),
          ),
          Effect.timeout("5 seconds"),
          Effect.interruptible,
          Effect.ignore,
        ),
  );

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
export const bindRun = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  session: { readonly mode: WireMode; readonly existing: History | undefined; readonly remote: boolean },
): Effect.fn.Return<WireMode, StartError, Scope.Scope> {
  const { connection, link, capabilities } = run.site;
  if (!(yield* capabilities(scope)).companion) return session.mode;
  const proven = !session.remote && (yield* hasOwnRuntime(run, plan, session.existing));
  if (!proven) yield* checkSafety(run, plan, false);
  const { tools, deniedTools = [] } = run.handlers.current ?? {};
  const gate =
    proven &&
    session.mode === "guarded" &&
    plan.permissionMode !== "inherit" &&
    connection.hasScope("approval.respond");
  const { instructions, builtInTools } = plan;
  const bind = callCompanion(
    connection,
    "bind",
    {
      ...run.ref,
      protocol: protocolVersion,
      worker: link.worker,
      gate,
      confine: isConfined(plan.isolation, plan.permissionMode),
      endUser: endUserOf(run.ref.sessionKey) !== undefined,
      askAbout: deniedTools,
      tools: tools && (yield* Effect.forEach(tools, specOf)),
      builtInTools,
      instructions: typeof instructions === "string" ? instructions : instructions?.replace,
      replacesPrompt: typeof instructions === "object",
    },
    scope,
  );

  // A run that outlives this client keeps its binding, so that another process can take it over.
  yield* Effect.addFinalizer(() =>
    run.turns.inFlight === undefined ? release(run, gate && run.bound) : Effect.void,
  );
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 2_000)) {
    const reply = yield* bind;
    if (reply.bound) {
      run.markBound(gate);
      run.narrator.nameTools(reply.tools);
      yield* hearCalls(run, true);
      return gate ? null : session.mode;
    }
    if (plan.ifBusy === "fail" && pauseMs > 500) return yield* sessionBusy(run.ref.sessionKey);
    if (pauseMs > 500) run.story.tell("run.queued", { waitingFor: "session" });
    if (Option.isNone(yield* run.stop.unless(Effect.sleep(pauseMs)))) return session.mode;
  }
});

/** Hears the held calls of a run that another client bound, and takes its tools over if this one was given them. */
export const followBound = Effect.fnUntraced(function* (
  run: ActiveRun,
): Effect.fn.Return<void, GatewayError, Scope.Scope> {
  const { connection, link, capabilities } = run.site;
  if (run.bound || !(yield* capabilities(anyScope(connection))).companion) return;
  run.narrator.nameTools((yield* appToolsOf(connection, run.ref.sessionKey)).tools);
  const takeOver = (): void => {
    if (run.handlers.current?.takesOver)
      run.site.inBackground(callCompanion(connection, "claim", { ...run.ref, worker: link.worker }, scope));
  };
  yield* Effect.addFinalizer(() =>
    run.turns.inFlight === undefined && run.handlers.current && run.scope === scope
      ? release(run, false)
      : Effect.void,
  );
  // After the transcript, so that a request follows its tool's start.
  yield* Effect.forkScoped(
    Effect.gen(function* () {
      yield* Deferred.await(run.underWay);
      yield* hearCalls(run, false);
      run.handlers.onChange(() => [takeOver(), link.refresh()]);
      takeOver();
    }),
  );
});
