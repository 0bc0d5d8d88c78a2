import { Effect, Either, Fiber, Schedule, Stream } from "effect";
import { wording } from "../../src/companion/protocol.js";
import { backoff } from "../../src/gateway/backoff.js";
import {
  ApprovalHandler,
  isTerminal,
  type OpenClawEvent,
  QuestionHandler,
  type Run,
} from "../../src/index.js";
import { type FakeGateway, Step } from "../../src/testing/index.js";
import { all } from "../support/polling.js";
import { preparedKind, projectKind } from "../support/target.js";
import { fakeFor } from "./fakeFor.js";
import {
  type Blow,
  type Dice,
  diceOf,
  faultOf,
  forOpenGateway,
  type PlannedRun,
  scheduleOf,
  stormMs,
} from "./schedule.js";
import { clientOn, inVirtualTime } from "./virtualTime.js";

/** What really happened to a run, as seen from inside the fake. */
export interface Truth {
  /** It got to its last step, under its own id or another, but not as a crash's successor. */
  finished: boolean;
  /** The companion cut one of its calls short, because the Gateway was shutting down. */
  drained?: boolean;
  /** The Gateway's own word for its ending. */
  status?: string;
}

function stepsOf({ rounds, pace, ending, answer }: PlannedRun, truth: Truth): Step[] {
  const say = (text: string) => Step.say(text, { chunks: 5, delay: pace });
  const note = (action: (run: Parameters<Step["play"]>[0]) => void): Step => ({
    name: "note",
    play: (run) => Effect.sync(() => run.input.provenance ?? action(run)),
  });
  return [
    note(({ id, onEnd, session }) =>
      onEnd.add((status) => {
        const rows = session.rows.filter((row) => row.__openclaw.runId === id);
        Object.assign(truth, { status, drained: JSON.stringify(rows).includes(wording.restarting) });
      }),
    ),
    ...rounds.flatMap(({ text, tool, command, takesMs: duration }) => [
      ...(text ? [say(text)] : []),
      {
        read: Step.tool("read", { duration }),
        exec: Step.exec(command, { output: command, duration }),
        background: Step.exec(command, { background: true }),
        ask: Step.ask("Go on?"),
      }[tool],
    ]),
    // A model call takes time. Without any, a task would date from the same instant as the next run.
    Step.wait(1),
    say(answer),
    note(() => Object.assign(truth, { finished: ending !== "hang" })),
    ...{ answer: [], fail: [Step.fail()], hang: [Step.hang()] }[ending],
  ];
}

/** A Gateway that drains with nobody there to answer its runs' requests outlasts the default schedule. */
export const reconnect = Schedule.andThen(Schedule.once, backoff);

export const strike = (fake: FakeGateway.FakeGateway, { at, kind, lastsMs }: Blow) =>
  Effect.gen(function* () {
    yield* Effect.sleep(at);
    if (kind === "half-open") return fake.goHalfOpen();
    if (kind === "drop") return fake.dropSockets();
    if (kind !== "outage")
      return fake.restart({ crash: kind === "crash", downFor: lastsMs, resumeAfter: lastsMs % 2000 });
    fake.refuseConnections();
    fake.dropSockets();
    yield* Effect.sleep(lastsMs);
    fake.acceptConnections();
  });

/** Reads a run as a flaky consumer would: a few events, a pause, then on from the last cursor. */
const readInFits = (run: Run, { below }: Dice) =>
  Effect.gen(function* () {
    const seen: OpenClawEvent[] = [];
    while (!seen.some(isTerminal)) {
      seen.push(...(yield* all(Stream.take(run.events({ after: seen.at(-1)?.id }), 1 + below(12)))));
      yield* Effect.sleep(below(200));
    }
    return seen;
  });

const observe = (run: Run, cancelAfter: number | undefined, dice: Dice) =>
  Effect.all(
    {
      ref: Effect.succeed(run.ref),
      events: all(run.events()),
      resumed: readInFits(run, dice),
      cancel:
        cancelAfter === undefined ? Effect.void : Effect.either(Effect.delay(run.cancel(), cancelAfter)),
    },
    { concurrency: "unbounded" },
  );

/** After a run was stopped in the middle of its text, the session's next prompt quotes that text. */
const asWritten = (prompt: string): string => prompt.replace(/\n\n\(Your last answer was stopped\..*$/, "");

const simulate = (seed: number) =>
  Effect.gen(function* () {
    const dice = diceOf(seed);
    // A narrowed Gateway differs from an open one in most of what a schedule does, so the two take turns.
    const kind = seed % 2 === 0 ? projectKind() : preparedKind();
    const schedule = kind === "open" ? forOpenGateway(scheduleOf(dice)) : scheduleOf(dice);
    const truths = new Map(schedule.runs.map(({ prompt }): [string, Truth] => [prompt, { finished: false }]));
    const fake = yield* fakeFor(kind, {
      tickInterval: "15 seconds",
      respond: (sent) => {
        const prompt = asWritten(sent);
        return stepsOf(schedule.runs.find((run) => run.prompt === prompt)!, truths.get(prompt)!);
      },
    });
    const clients = yield* Effect.replicateEffect(clientOn(fake, { reconnect }), 2);
    const clock = yield* Effect.clock;
    const began = clock.unsafeCurrentTimeMillis();
    fake.intercept(({ direction, frame }) => {
      const at = clock.unsafeCurrentTimeMillis() - began;
      const rolled = at < stormMs ? faultOf(dice, schedule) : undefined;
      // No client signs in twice on one socket, and the Gateway refuses one that does.
      const fault = rolled === "double" && frame.method === "connect" ? undefined : rolled;
      if (process.env.FAULT_TRACE) console.log(at, direction, fault ?? "", JSON.stringify(frame));
      return fault;
    });
    const blows = yield* Effect.forkAll(schedule.blows.map((blow) => strike(fake, blow)));

    /** One entry for each time that a handler was given a request. */
    const handled: string[] = [];
    const answering = <A>(client: number, id: string, answer: A) =>
      Effect.suspend(() => {
        handled.push(`${client} ${id}`);
        return Effect.as(Effect.sleep(dice.pick(0, dice.below(500))), answer);
      });
    const start = (plan: PlannedRun, client: number, at: number, cancelAfter?: number) => {
      const { prompt: input, sessionKey, timeout, twinAt } = plan;
      const idempotencyKey = twinAt === undefined ? undefined : input;
      return clients[client]!.runs.start({ input, sessionKey, timeout, idempotencyKey }).pipe(
        Effect.provide([
          ApprovalHandler.layer((request) => answering(client, request.id, request.approveOnce())),
          QuestionHandler.layer((request) =>
            answering(client, request.id, request.answer({ answer: "Yes" })),
          ),
        ]),
        Effect.flatMap((run) => observe(run, cancelAfter, dice)),
        Effect.delay(at),
      );
    };
    const runs = yield* Effect.forEach(
      schedule.runs,
      (plan) => {
        const views = [start(plan, plan.client, plan.startAt, plan.cancelAfter)];
        if (plan.twinAt !== undefined) views.push(start(plan, 1 - plan.client, plan.twinAt));
        const truth = truths.get(plan.prompt)!;
        return Effect.map(Effect.all(views, { concurrency: 2 }), (views) => ({ plan, truth, views }));
      },
      { concurrency: "unbounded" },
    );
    yield* Fiber.join(blows);
    // Time for a lost stop to be sent again, and for a successor that nobody stopped to show itself.
    yield* Effect.sleep("150 seconds");

    const newcomer = yield* clientOn(fake);
    const retold = yield* Effect.forEach(runs, ({ views }) =>
      Effect.map(Effect.either(all(newcomer.runs.events(views[0]!.ref))), Either.getOrUndefined),
    );
    const tasks = fake.runningCommands();
    const [prompts, commands] = [fake.prompts.map(asWritten), fake.commands];
    return { schedule, runs, retold, handled, prompts, commands, tasks, active: fake.activeRuns() };
  }).pipe(Effect.scoped);

/** Plays a seed's schedule, and gives all that was seen. */
export const play = (seed: number) => inVirtualTime(simulate(seed), seed);
export type Played = Awaited<ReturnType<typeof play>>;
