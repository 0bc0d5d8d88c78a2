import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberMap from "effect/FiberMap";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { type BindParams, protocolVersion, wording } from "../../companion/protocol.js";
import { cannotEnforce } from "../../confinement/commands.js";
import type { GatewayError, SessionBusy, StartError } from "../../domain/errors.js";
import { endUserOf } from "../../domain/ids.js";
import { specOf } from "../../handlers/toolSpec.js";
import { companionApproval } from "../../resources/answers.js";
import { anyScope, callCompanion } from "../../resources/companion.js";
import { isBusy, readState } from "../../resources/history.js";
import { hasOpenTask } from "../../resources/tasks.js";
import type { ActiveRun, CompanionBinding } from "../ActiveRun.js";
import type { Plan } from "../start/params.js";
import { sessionBusy } from "../start/send.js";
import { CallingRun } from "./CallingRun.js";
import { runAppTool } from "./runAppTool.js";

const scope = "agent.run";
const whileBusy = Schedule.union(Schedule.exponential("50 millis"), Schedule.spaced("2 seconds"));
/** The run before may have just ended, so a session counts as busy only after this many refusals, or about a second. */
const triesBeforeBusy = 5;

/** A restart loses every binding, also that of a run which had finished while this client was away. */
const stopIfGoing = ({ site: { connection }, ref: { sessionKey }, stop }: ActiveRun): Effect.Effect<void> =>
  Effect.zipWith(
    hasOpenTask(connection, sessionKey, scope),
    readState(connection, sessionKey, scope),
    (hasTask, state) => hasTask || isBusy(state),
  ).pipe(
    Effect.orElseSucceed(() => true),
    Effect.map((isGoing) => (isGoing ? stop.ask("unbound") : undefined)),
  );

/** Gives the run's held calls to its story and its tools, until the scope closes. */
const serveCalls = Effect.fnUntraced(function* (run: ActiveRun) {
  const { connection, link } = run.site;
  const fork = yield* FiberMap.makeRuntime<never, string>();
  const atOnce = yield* Effect.makeSemaphore(8);
  let lost: CompanionBinding | undefined;
  const isBound = (): boolean => run.binding !== undefined && run.binding !== lost;
  const toolRank = (): number | undefined => {
    const { tools, attachedAt } = run.handlers.current ?? {};
    return tools && (attachedAt === undefined ? Number(!run.joined) : 2 + attachedAt);
  };
  const stopIfRestarting = (why = ""): void =>
    void (why.includes(wording.restarting) && run.stop.ask("restarting"));
  // The companion cannot be polled while the Gateway drains, but events still come.
  run.story.listen(({ type, data }) => type === "tool.call.failed" && stopIfRestarting(data.error));
  run.handlers.onChange(link.refresh);
  yield* link.follow({
    offer: () => ({ runId: run.subject.runId, bound: isBound(), toolRank: toolRank() }),
    call: (call) => {
      if (call.kind === "approval") run.requests.tellRequest(companionApproval(connection, call));
      else if (run.handlers.current?.tools)
        fork(call.id, atOnce.withPermits(1)(Effect.provideService(runAppTool(run, call), CallingRun, run)));
    },
    ended: (ending) => {
      run.requests.tellResolved(ending.id, ending);
      // This interrupts the tool, if it is still running.
      fork(ending.id, Effect.void);
      stopIfRestarting(ending.reason);
    },
    lost: () => {
      if (isBound()) link.fork(stopIfGoing(run));
      lost = run.binding;
    },
  });
});

/**
 * Puts the session's mode back at once, where the companion would wait a minute. A run that outlives this client
 * keeps its binding, so that another process can take it over.
 */
const release = Effect.fnUntraced(function* (run: ActiveRun, exit: Exit.Exit<unknown, unknown>) {
  const ended = yield* Deferred.isDone(run.underWay);
  const goesOn = run.turns.inFlight !== undefined || (ended && exit._tag === "Failure");
  if (goesOn || run.scope !== scope || !run.handlers.current) return;
  const { connection, link } = run.site;
  const params = { ...run.ref, worker: link.worker, ended };
  const byHand = connection.call(
    "sessions.patch",
    { key: params.sessionKey, permissionMode: "guarded" },
    { scope },
  );
  const sent = callCompanion(connection, "release", params, scope).pipe(
    Effect.catchIf(
      (error) => run.binding?.gated === true && error._tag !== "ConnectionFailed",
      () => byHand,
    ),
  );
  const fiber = link.fork(Effect.ignore(sent));
  if (connection.status().state === "connected")
    yield* Effect.interruptible(Effect.timeoutOption(Fiber.await(fiber), "5 seconds"));
});

/**
 * Binds a run to the companion until the scope closes. Returns false if the run is stopped while its session is busy.
 * `create` is given for a session that does not exist yet, and is used only if the companion cannot make that.
 */
export const bindRun = Effect.fnUntraced(function* (
  run: ActiveRun,
  { instructions, builtInTools, limits, ifBusy }: Plan,
  choice: Pick<BindParams, "gate" | "confine" | "sandbox" | "variables" | "otherTools" | "keepsText">,
  create: Effect.Effect<unknown, StartError> | undefined,
): Effect.fn.Return<boolean, StartError, Scope.Scope> {
  const { connection, link } = run.site;
  const { tools, deniedTools = [] } = run.handlers.current ?? {};
  const params: BindParams = {
    ...run.ref,
    ...choice,
    protocol: protocolVersion,
    worker: link.worker,
    endUser: endUserOf(run.ref.sessionKey) !== undefined,
    askAbout: deniedTools,
    tools: tools && (yield* Effect.forEach(tools, specOf)),
    builtInTools,
    instructions: typeof instructions === "string" ? instructions : instructions?.replace,
    replacesPrompt: typeof instructions === "object",
    toolCallLimit: limits?.toolCalls,
  };
  yield* Effect.addFinalizer((exit) => release(run, exit));
  // Before binding, so that every poll that follows the binding names the run.
  yield* serveCalls(run);
  let obstacle: string | undefined;
  const bind = (creates?: true) =>
    Effect.tap(callCompanion(connection, "bind", { ...params, creates }, scope), (reply) => {
      obstacle = reply.obstacle;
      run.story.identify(reply.sessionId);
      if (!reply.bound) return;
      const bootId = connection.hello().server.bootId ?? undefined;
      run.binding = {
        bootId,
        gated: choice.gate,
        emptied: reply.emptied ?? [],
        confined: choice.confine,
        renew,
      };
      run.narrator.nameTools(reply.tools);
    });
  const renew: Effect.Effect<boolean, GatewayError | SessionBusy> = Effect.gen(function* () {
    const pause = yield* Schedule.driver(whileBusy);
    for (let tries = 1; ; tries++) {
      if ((yield* bind()).bound) return true;
      if (tries >= triesBeforeBusy && ifBusy === "fail") return yield* sessionBusy(run.ref.sessionKey);
      if (tries >= triesBeforeBusy) run.story.tell("run.queued", { waitingFor: "session" });
      if (Option.isNone(yield* run.stop.unless(Effect.ignore(pause.next(undefined))))) return false;
    }
  });
  if (create && (yield* bind(true)).sessionId === undefined) yield* create;
  const isBound = run.binding !== undefined || (yield* renew);
  return obstacle ? yield* cannotEnforce({ sandbox: choice.sandbox?.required }, obstacle) : isBound;
});

/** Hears the held calls of a run that another client bound, and serves its tools if this one was given them. */
export const followBound = Effect.fnUntraced(function* (
  run: ActiveRun,
): Effect.fn.Return<void, GatewayError, Scope.Scope> {
  const { connection, link, capabilities } = run.site;
  if (run.binding || !(yield* capabilities(anyScope(connection))).companion) return;
  const serve = Effect.all([
    Effect.addFinalizer((exit) => release(run, exit)),
    serveCalls(run),
    Effect.sync(link.refresh),
  ]);
  // After the transcript, so that a request follows its tool's start. A run that had ended never gets this far.
  yield* Effect.forkScoped(Effect.andThen(Deferred.await(run.underWay), serve));
});
