import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { GatewayError, NotFound } from "../../domain/errors.js";
import type { RunRef, RunResult } from "../../domain/RunResult.js";
import type { ChildSpending, Meter } from "../limits/Meter.js";
import type { LeftGoing } from "../story/leftGoing.js";

/** Finds a sub-agent's run, and reports what it spends. */
export type FindChild = (
  ref: RunRef,
  onSpending: (spending: ChildSpending) => void,
) => Effect.Effect<
  {
    readonly resultIfEnded: Effect.Effect<RunResult | undefined, GatewayError>;
    readonly abandon: Effect.Effect<void>;
    wait(timeoutMs: undefined): Effect.Effect<RunResult, GatewayError>;
  },
  GatewayError | NotFound
>;

/** A sub-agent is not found until its first row is stored. */
const untilFound = Schedule.union(Schedule.exponential("100 millis"), Schedule.spaced("2 seconds"));

/** What a run's sub-agents came to. Each is a run of its own, with its own events. */
export class Children {
  /** By the child's run id. */
  readonly results = new Map<string, RunResult>();
  /** Those that have a result, or whose sessions are gone. */
  readonly read = new Set<string>();
  /** How to stop each run that a tool started and that has not been seen to end. */
  readonly #toolRuns = new Map<string, Effect.Effect<void>>();

  constructor(
    private readonly findChild: FindChild,
    private readonly meter: Meter,
  ) {}

  /** Takes the results of those that have ended, and waits for none. */
  readEnded(work: ReadonlyArray<LeftGoing>): Effect.Effect<void, GatewayError> {
    const readOne = (one: LeftGoing): Effect.Effect<unknown, GatewayError> =>
      this.find(one).pipe(
        Effect.flatMap((child) => child.resultIfEnded),
        Effect.map((result) => result && this.keep(result)),
        Effect.catchTag("NotFound", () => Effect.sync(() => this.read.add(one.runId))),
      );
    return Effect.forEach(
      work.filter(({ kind }) => kind === "subagent"),
      readOne,
      { concurrency: 8, discard: true },
    );
  }

  /** Gives the function that follows a child to its end, so that limits see what it spends while its parent goes on. */
  follower(onEnd: () => void): Effect.Effect<(work: LeftGoing) => void, never, Scope.Scope> {
    return Effect.map(FiberMap.makeRuntime<never, string>(), (fork) => (work) => {
      if (work.kind !== "subagent" || this.results.has(work.runId)) return;
      const follow = Effect.retry(
        Effect.flatMap(this.find(work), (child) => child.wait(undefined)),
        untilFound,
      );
      fork(
        work.runId,
        Effect.map(follow, (result) => [this.keep(result), onEnd()]),
        { onlyIfMissing: true, immediate: false },
      );
    });
  }

  /** Waits for a run that one of the app's tools started, and meanwhile counts what it spends. */
  include(ref: RunRef): Effect.Effect<RunResult, GatewayError | NotFound> {
    return Effect.gen(this, function* () {
      this.meter.markStartedByTool(ref.runId);
      const child = yield* this.findChild(ref, (spending) => this.meter.setChild(ref.runId, spending));
      this.#toolRuns.set(ref.runId, child.abandon);
      const result = yield* child.wait(undefined);
      this.#toolRuns.delete(ref.runId);
      this.meter.setChild(ref.runId, { usage: result.usage });
      return result;
    });
  }

  /** The Gateway does not know that these runs belong to their parent, so its stop of the parent leaves them going. */
  get stopToolRuns(): Effect.Effect<void> {
    return Effect.all([...this.#toolRuns.values()], { concurrency: "unbounded", discard: true });
  }

  private find({ runId, childSessionKey = "" }: LeftGoing): ReturnType<FindChild> {
    return this.findChild({ runId, sessionKey: childSessionKey }, (spending) =>
      this.meter.setChild(runId, spending),
    );
  }

  private keep(result: RunResult): void {
    this.results.set(result.runId, result);
    this.read.add(result.runId);
    this.meter.setChild(result.runId, { usage: result.usage });
  }
}
