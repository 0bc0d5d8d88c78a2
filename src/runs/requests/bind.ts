import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { type BindParams, protocolVersion } from "../../companion/protocol.js";
import type { GatewayError, StartError } from "../../domain/errors.js";
import { endUserOf } from "../../domain/ids.js";
import { specOf } from "../../handlers/AppTool.js";
import { anyScope, appToolsOf, callCompanion } from "../../resources/companion.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { Plan } from "../start/params.js";
import { sessionBusy } from "../start/send.js";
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

/** Binds a run to the companion until the scope closes. Returns false if the run is stopped while its session is busy. */
export const bindRun = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  { gate, confine }: Pick<BindParams, "gate" | "confine">,
): Effect.fn.Return<boolean, StartError, Scope.Scope> {
  const { connection, link } = run.site;
  const { tools, deniedTools = [] } = run.handlers.current ?? {};
  const { instructions, builtInTools } = plan;
  const bind = callCompanion(
    connection,
    "bind",
    {
      ...run.ref,
      protocol: protocolVersion,
      worker: link.worker,
      gate,
      confine,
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
      return true;
    }
    if (plan.ifBusy === "fail" && pauseMs > 500) return yield* sessionBusy(run.ref.sessionKey);
    if (pauseMs > 500) run.story.tell("run.queued", { waitingFor: "session" });
    if (Option.isNone(yield* run.stop.unless(Effect.sleep(pauseMs)))) return false;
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
