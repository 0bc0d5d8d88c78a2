import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import type * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { OpenClawEvent } from "../domain/Event.js";
import type { GatewayError, NotFound, OutcomeUnknown, StartError } from "../domain/errors.js";
import type { RunRef } from "../domain/RunResult.js";
import type { MemoryJournal } from "../events/Journal.js";
import { listenScoped } from "../gateway/Connection.js";
import { noRun } from "../gateway/notFound.js";
import { ActiveRun } from "./ActiveRun.js";
import { driveFound } from "./lifecycle.js";
import { toolCallsOf } from "./limits/enforce.js";
import type { ChildSpending } from "./limits/Meter.js";
import { clientClosed, RunRecord } from "./RunRecord.js";
import type { Conclusion } from "./result.js";
import type { Site } from "./Site.js";
import { Story } from "./story/Story.js";

export type FindError = GatewayError | NotFound;

/** Holds this client's runs. Each has one fiber, which belongs to the client and not to any caller. */
export class Registry {
  readonly #records = new Map<string, RunRecord>();
  #closed = false;

  private constructor(
    private readonly site: Site,
    private readonly journal: MemoryJournal,
    private readonly fibers: Scope.Scope,
  ) {}

  static readonly make = Effect.fnUntraced(function* (site: Site, journal: MemoryJournal) {
    const registry = new Registry(
      site,
      journal,
      yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel),
    );
    yield* listenScoped(site.connection, {
      status: ({ state }) => state === "connected" && site.inBackground(registry.followLost),
    });
    yield* Effect.addFinalizer(() => registry.close);
    return registry;
  });

  /** A run's record, even if the client has lost sight of that run. */
  get(runId: string): RunRecord | undefined {
    return this.#records.get(runId);
  }

  get records(): ReadonlyArray<RunRecord> {
    return [...this.#records.values()].filter(({ state }) => state !== "lost");
  }

  /** The site that a run is on, which differs from `site` if its environment has a Gateway of its own. */
  siteOf(runId: string): Site {
    return this.#records.get(runId)?.site ?? this.site;
  }

  /** Stops this client's queued and active runs in a session. */
  stopSession(sessionKey: string): Effect.Effect<void, GatewayError | OutcomeUnknown> {
    // The last in line first, so that none starts when the one before it stops.
    const going = this.records.filter(({ ref, active }) => active && ref.sessionKey === sessionKey).reverse();
    return Effect.forEach(going, (record) => record.cancel, { concurrency: "unbounded", discard: true });
  }

  /** Drops the runs of a session that has been deleted, and gives their ids. */
  forgetSession(sessionKey: string): ReadonlyArray<string> {
    const records = [...this.#records.values()].filter(({ ref }) => ref.sessionKey === sessionKey);
    for (const record of records) this.forget(record);
    return records.map(({ ref }) => ref.runId);
  }

  live(runId: string): RunRecord | undefined {
    const record = this.#records.get(runId);
    return record?.state === "lost" ? undefined : record;
  }

  newRun(
    ref: RunRef,
    kind: Parameters<MemoryJournal["openLog"]>[0],
    told?: ReadonlyArray<OpenClawEvent>,
    parent?: ActiveRun,
  ): ActiveRun {
    const story = new Story(ref, this.journal, this.journal.openLog(kind), told);
    const run: ActiveRun = new ActiveRun(
      parent?.site ?? this.site,
      story,
      (child, onSpending) => this.findChild(run, child, onSpending),
      (parent ?? this.#records.get(ref.runId)?.active)?.secrets,
    );
    return run;
  }

  private findChild(
    parent: ActiveRun,
    ref: RunRef,
    onSpending: (spending: ChildSpending) => void,
  ): Effect.Effect<RunRecord, FindError> {
    return Effect.gen(this, function* () {
      const known = this.live(ref.runId);
      const run = known ? known.active : this.newRun(ref, { retold: false }, undefined, parent);
      if (run) {
        const report = (): void => onSpending({ usage: run.meter.usage, toolCalls: toolCallsOf(run) });
        run.meter.listen(report);
        run.story.listen(({ type }) => type === "tool.call.started" && report());
        if (known) report();
      }
      const record = known ?? (yield* this.launch(run as ActiveRun, driveFound(run as ActiveRun)));
      return yield* whenFound(record);
    });
  }

  /** Reads or follows a run that began earlier. With `retold`, its events stay out of the client-wide stream. */
  follow(ref: RunRef, retold: boolean): Effect.Effect<RunRecord> {
    return Effect.suspend(() => {
      const run = this.newRun(ref, { retold });
      const lost = this.#records.get(ref.runId)?.active;
      if (lost?.handlers.current && !lost.stop.cause) run.handlers.replace(lost.handlers.current);
      return this.launch(run, driveFound(run, lost !== undefined));
    });
  }

  /** Takes up the runs that were going when reconnecting gave up, so that their handlers are called again. */
  private get followLost(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const lost = [...this.#records.values()].filter(({ state }) => state === "lost");
      return Effect.forEach(lost, ({ ref }) => this.follow(ref, false), { discard: true });
    });
  }

  /** Gives a run its fiber, which inherits the caller's span, loggers and clock. */
  launch(
    run: ActiveRun,
    drive: Effect.Effect<Conclusion, StartError>,
    fingerprint?: string,
    afterwards?: () => void,
  ): Effect.Effect<RunRecord> {
    const record = new RunRecord(run, fingerprint);
    this.remember(record);
    const settle = (exit: Exit.Exit<Conclusion, StartError>): void => {
      record.settle(run, exit);
      const comesBack =
        run.site === this.site &&
        run.turns.everSent &&
        run.handlers.current !== undefined &&
        this.site.connection.status().state === "failed";
      if (record.state === "lost" && !comesBack) this.forget(record);
      afterwards?.();
    };
    return Effect.suspend(() => (this.#closed ? Effect.fail(clientClosed()) : drive)).pipe(
      Effect.interruptible,
      Effect.onExit((exit) => Effect.sync(() => settle(exit))),
      Effect.ignore,
      Effect.forkIn(this.fibers),
      Effect.uninterruptible,
      Effect.as(record),
    );
  }

  /**
   * This is a method of its own because a closure made in `launch` would keep the whole active run in memory for as
   * long as its events.
   */
  private remember(record: RunRecord): void {
    this.#records.set(record.ref.runId, record);
    record.log.onEmpty = () => record.active === undefined && this.forget(record);
  }

  private forget(record: RunRecord): void {
    if (this.#records.get(record.ref.runId) === record) this.#records.delete(record.ref.runId);
  }

  private get close(): Effect.Effect<void> {
    this.#closed = true;
    this.journal.close(clientClosed());
    // The last in line first, so that none starts when the one before it stops.
    return Effect.forEach([...this.records].reverse(), (record) => record.close, {
      concurrency: "unbounded",
      discard: true,
    });
  }
}

export const whenFound = (record: RunRecord): Effect.Effect<RunRecord, FindError> =>
  // Following a run can raise none of the errors that only starting one can.
  Effect.flatMap(record.accepted as Effect.Effect<boolean, FindError>, (accepted) =>
    accepted ? Effect.succeed(record) : noRun(record.ref.runId),
  );
