import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import { admit } from "./companion.js";
import { complete, fail, timeOut } from "./endings.js";
import { modelMessages } from "./history.js";
import { settle, storeInput } from "./inputs.js";
import type { Step } from "./state/options.js";
import { Run } from "./state/Run.js";
import type { Input } from "./state/records.js";
import { type Session, splitModel } from "./state/Session.js";
import type { World } from "./state/World.js";

function askForSteps({ world, id, session }: Run, input: Input): Iterable<Step> {
  const { key: sessionKey, agentId, model, cwd } = session;
  const { prompt, attachments } = input;
  const before = modelMessages(session).length;
  const messages = () =>
    input.hidden
      ? modelMessages(session).toSpliced(before, 0, { role: "user", content: prompt })
      : modelMessages(session);
  world.records.prompts.push(prompt);
  return world.options.respond(prompt, { runId: id, sessionKey, agentId, model, cwd, attachments, messages });
}

/** Lifecycle `start`, which comes again for each retry of the model. */
export function announceAttempt(run: Run): void {
  const [provider, model] = splitModel(run.session.model);
  run.emit("lifecycle", { phase: "start", startedAt: run.world.now() });
  run.emit("lifecycle", { phase: "model", provider, model });
}

const isSteer = ({ state, steers }: Input): boolean => state === "queued" && steers === true;

/** The messages that wait to steer a run join it between two of its model calls. */
function takeSteers({ world, session, id }: Run): ReadonlyArray<Input> {
  const taken = session.pending.filter(isSteer);
  session.pending = session.pending.filter((input) => !isSteer(input));
  for (const input of taken) {
    input.state = "taken";
    storeInput(input);
    Object.assign(session.rows.at(-1)?.__openclaw ?? {}, { steerTargetRunId: id });
    settle(world, input.id, { status: "ok" });
  }
  return taken;
}

const play = (run: Run, given: Iterable<Step> | undefined): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { world, session, input } = run;
    if (run.ended) return;
    run.chat({ seq: 1, state: "status", phase: "preparing_context" });
    run.emit("run_status", { phase: "preparing_context" });
    storeInput(input);
    run.startedAt = world.now();
    session.lastRun = { status: "running", startedAt: run.startedAt, abortedLastRun: false };
    announceAttempt(run);
    session.changed({ phase: "start", runId: run.id });
    if (input.timeoutMs) run.startTimeLimit(input.timeoutMs, () => timeOut(run));
    const blocked = admit(run);
    if (blocked) return fail(run, blocked, 400);
    let steps = given ?? askForSteps(run, input);
    while (true) {
      run.stepsLeft = Array.isArray(steps) ? steps.toReversed() : undefined;
      for (const step of steps as Iterable<Step>) {
        run.stepsLeft?.pop();
        const before = session.rows.length;
        yield* step.play(run);
        if (run.ended) return;
        if (session.rows.length > before && session.rows.at(-1)?.role === "toolResult") takeSteers(run);
      }
      if (!session.pending.some(isSteer)) break;
      run.reply.flush();
      run.reply.end();
      steps = askForSteps(run, takeSteers(run).at(-1) as Input);
    }
    complete(run);
  }).pipe(
    // A script that throws must not leave its client waiting.
    Effect.catchAllDefect((defect) => Effect.sync(() => fail(run, Cause.pretty(Cause.die(defect)), 400))),
  );

/** Starts a run in an idle session. Its first event follows the reply to the current request. */
export function startRun(world: World, id: string, input: Input, steps?: Iterable<Step>): Run {
  const run = new Run(world, id, input);
  const { session } = input;
  input.state = "taken";
  input.run = session.active = run;
  session.pending = session.pending.filter((other) => other.id !== input.id);
  world.runs.set(id, run);
  run.onEnd.add(() => advance(world, session));
  const body = play(run, steps);
  run.fiber = world.fork(Effect.zipRight(Effect.yieldNow(), world.slots?.withPermits(1)(body) ?? body));
  return run;
}

/** A queued input runs under a random id. Only a steer that the run had accepted, and never reached, keeps its own. */
function advance(world: World, session: Session): void {
  const next = session.pending.find(({ state }) => state === "queued");
  if (next) startRun(world, next.steers ? next.id : world.newId(), next);
  else if (world.runs.size === 0) world.onDrained?.();
}
