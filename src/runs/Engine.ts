import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import type * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import type { OpenClawEvent } from "../domain/Event.js";
import type {
  GatewayError,
  JournalUnavailable,
  NotFound,
  OutcomeUnknown,
  StartError,
} from "../domain/errors.js";
import { runIdFor } from "../domain/ids.js";
import type { RunRef } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { DurableJournal, type DurableJournalService, type Narrate } from "../events/DurableJournal.js";
import type { MemoryJournal } from "../events/Journal.js";
import { type ConnectionService, listenScoped } from "../gateway/Connection.js";
import { noRun } from "../gateway/notFound.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { ActiveRun } from "./ActiveRun.js";
import type { EnvironmentDriver } from "./EnvironmentDriver.js";
import { decodeRef, isSameSession, sessionOfRun } from "./find.js";
import { driveFound, driveNew } from "./lifecycle.js";
import { toolCallsOf } from "./limits/enforce.js";
import type { Spending } from "./limits/Meter.js";
import { clientClosed, RunRecord } from "./RunRecord.js";
import type { HandlerSet } from "./requests/Handlers.js";
import type { Conclusion } from "./result.js";
import { isRepeatable, isWorthRetrying } from "./retry.js";
import { makeSite, type Site } from "./Site.js";
import { sessionFor } from "./start/confine.js";
import type { Plan } from "./start/params.js";
import { checkStoredPrompt, keyReused } from "./start/send.js";
import { Story } from "./story/Story.js";
import { traced } from "./telemetry.js";

export type FindError = GatewayError | NotFound;

/** A journal that is slow to answer must not hold up a run: the Gateway can answer too. */
const recallMs = 2_000;

/** Holds this client's runs. Each has one fiber, which belongs to the client and not to any caller. */
export class Engine {
  readonly #records = new Map<string, RunRecord>();
  #closed = false;

  private constructor(
    /** The shared connection's. */
    readonly site: Site,
    private readonly journal: MemoryJournal,
    private readonly provided: DurableJournalService | undefined,
    private readonly fibers: Scope.Scope,
  ) {}

  static readonly make = Effect.fnUntraced(function* (
    connection: ConnectionService,
    journal: MemoryJournal,
    maxWorkingRuns?: number,
  ) {
    const provided = Option.getOrUndefined(yield* Effect.serviceOption(DurableJournal));
    const site = yield* makeSite(connection, maxWorkingRuns);
    const fibers = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel);
    const engine = new Engine(site, journal, provided, fibers);
    yield* listenScoped(connection, {
      status: ({ state }) => state === "connected" && site.inBackground(engine.followLost),
    });
    yield* Effect.addFinalizer(() => engine.close);
    return engine;
  });

  /** The client's durable journal or, where the two layers were merged side by side, the caller's. */
  get durable(): Effect.Effect<DurableJournalService | undefined> {
    return this.provided
      ? Effect.succeed(this.provided)
      : Effect.map(Effect.serviceOption(DurableJournal), Option.getOrUndefined);
  }

  get records(): ReadonlyArray<RunRecord> {
    return [...this.#records.values()].filter(({ state }) => state !== "lost");
  }

  /** The site that a run is on, which differs from `site` if its environment has a Gateway of its own. */
  siteOf(runId: string): Site {
    return this.#records.get(runId)?.site ?? this.site;
  }

  /** Starts a run, or joins the one that its key names. With `owner`, that scope's closing stops it. */
  start(
    plan: Plan,
    driver: EnvironmentDriver,
    handlers: HandlerSet,
    owner: Scope.Scope | undefined,
  ): Effect.Effect<RunRecord, StartError> {
    return Effect.gen(this, function* () {
      for (let attempt = 0; ; attempt++) {
        const runId = attempt === 0 ? plan.runId : runIdFor(plan.idempotencyKey, attempt);
        const { record, launched } = yield* this.startAttempt({ ...plan, runId }, driver, handlers, owner);
        if (plan.ifFailed !== "retry" || (launched && !record.joined)) return record;
        const result = yield* record.resultIfEnded;
        if (
          result === undefined ||
          result.status === "completed" ||
          record.state === "unused" ||
          !isRepeatable(plan, result, true)
        )
          return record;
      }
    });
  }

  /** The record of a run, which is followed from now on if it was not already. */
  find(input: string | RunRef, handlers?: HandlerSet): Effect.Effect<RunRecord, FindError> {
    return Effect.gen(this, function* () {
      const ref = yield* this.locate(input);
      if (!this.#records.has(ref.runId)) yield* this.recall(ref);
      const record = this.live(ref.runId) ?? (yield* this.watch(ref, false));
      if (handlers) record.active?.handlers.replace(handlers);
      return yield* whenFound(record);
    });
  }

  locate(input: string | RunRef): Effect.Effect<RunRef, FindError> {
    return Effect.gen(this, function* () {
      const { connection } = this.site;
      const { runId, sessionKey } = yield* decodeRef(input);
      const known = this.#records.get(runId)?.ref;
      if (sessionKey === undefined) {
        const stored = known ?? (yield* this.askJournal((durable) => durable.locate(runId)));
        return stored ?? { runId, sessionKey: yield* sessionOfRun(connection, runId) };
      }
      const ref = { runId, sessionKey: yield* canonicalKey(connection, sessionKey) };
      // A caller may rely on the key to keep one user from another's run.
      return known && known.sessionKey !== ref.sessionKey ? yield* noRun(runId) : ref;
    });
  }

  /** Whether this client, or its durable journal, has a run's events. */
  isJournaled({ runId }: RunRef): Effect.Effect<boolean> {
    return this.live(runId)
      ? Effect.succeed(true)
      : Effect.map(
          this.askJournal((durable) => durable.locate(runId)),
          (ref) => ref !== undefined,
        );
  }

  /** Follows an ended run anew, because the journal has lost its first events. */
  retell(ref: RunRef): Effect.Effect<RunRecord, FindError> {
    return Effect.flatMap(this.watch(ref, true), whenFound);
  }

  narrate(ref: RunRef): Narrate {
    return (stored, append) =>
      Effect.suspend(() => {
        const run = this.newRun(ref, { retold: true }, stored);
        run.story.record(append);
        const record = new RunRecord(run);
        const drive = driveFound(run) as Effect.Effect<Conclusion, FindError>;
        return Effect.asVoid(Effect.onExit(drive, (exit) => Effect.sync(() => record.settle(run, exit))));
      });
  }

  /** Stops this client's queued and active runs in a session. */
  stopSession(sessionKey: string): Effect.Effect<void, GatewayError | OutcomeUnknown> {
    // The last in line first, so that none starts when the one before it stops.
    const going = this.records.filter(({ ref, active }) => active && ref.sessionKey === sessionKey).reverse();
    return Effect.forEach(going, (record) => record.cancel, { concurrency: "unbounded", discard: true });
  }

  private live(runId: string): RunRecord | undefined {
    const record = this.#records.get(runId);
    return record?.state === "lost" ? undefined : record;
  }

  private startAttempt(
    plan: Plan,
    driver: EnvironmentDriver,
    handlers: HandlerSet,
    owner: Scope.Scope | undefined,
  ): Effect.Effect<{ readonly record: RunRecord; readonly launched: boolean }, StartError> {
    return Effect.uninterruptibleMask((restore) =>
      Effect.gen(this, function* () {
        const { connection } = this.site;
        const { runId, idempotencyKey } = plan;
        const given = yield* canonicalKey(connection, plan.sessionKey ?? runId, plan.agentId);
        const fingerprint = idempotencyKey && bytesToHex(sha256(`${given}\n${plan.input}`));
        const durable = yield* this.durable;
        if (fingerprint && !this.#records.has(runId))
          yield* restore(this.recall({ runId, sessionKey: given }, plan));
        const ref = {
          runId,
          sessionKey:
            this.live(runId)?.state === "ended" ? given : yield* restore(sessionFor(this.site, plan)),
        };
        for (let known = this.live(runId); known && known.state !== "unused"; known = this.live(runId)) {
          if (!(yield* restore(Effect.orElseSucceed(known.accepted, () => false)))) continue;
          if (known.fingerprint === undefined)
            yield* restore(checkStoredPrompt(connection, known.ref, plan.input));
          else if (known.fingerprint !== fingerprint) return yield* keyReused();
          known.active?.handlers.fill(handlers);
          return { record: known, launched: false };
        }

        // A key's run may have been told before, in a log that is gone.
        const run = this.newRun(ref, { complete: idempotencyKey === undefined });
        run.handlers.replace(handlers);
        let writer: ReturnType<DurableJournalService["record"]> | undefined;
        if (durable)
          run.story.record((event) => {
            if (event.type === "run.created" && !run.joined) writer = durable.record(run.ref);
            writer?.append(event);
          });
        const drive = traced(run, plan, driveNew(run, plan, driver));
        const record = yield* this.launch(run, drive, fingerprint, () => writer?.close());
        if (owner) yield* record.ownBy(owner);
        // Without a key, a caller who never got the run could never find it.
        const unclaimed = owner || idempotencyKey === undefined ? record.abandon : Effect.void;
        yield* Effect.onInterrupt(restore(record.accepted), () => unclaimed);
        return { record, launched: true };
      }),
    );
  }

  private askJournal<A>(
    ask: (durable: DurableJournalService) => Effect.Effect<A, JournalUnavailable>,
  ): Effect.Effect<A | undefined> {
    return Effect.flatMap(this.durable, (durable) =>
      durable
        ? Effect.orElseSucceed(Effect.timeout(ask(durable), recallMs), () => undefined)
        : Effect.succeed(undefined),
    );
  }

  /** Takes an ended run from the durable journal, which has its true text, and has it after the Gateway has not. */
  private recall(ref: RunRef, plan?: Plan): Effect.Effect<void> {
    return Effect.flatMap(
      this.askJournal((durable) => durable.recall(ref.runId)),
      (result) => {
        if (
          result?.startedAt === undefined ||
          !result.sessionKey ||
          !isSameSession(ref, result.sessionKey) ||
          this.#records.has(ref.runId)
        )
          return Effect.void;
        const run = this.newRun({ ...ref, sessionKey: result.sessionKey }, { retold: true });
        run.join();
        const retryable = isWorthRetrying(run, plan, result, { passing: false, promptStored: true });
        const error = result.error && { ...result.error, retryable };
        return this.launch(run, Effect.succeed({ result: present({ ...result, error }), recovered: true }));
      },
    );
  }

  private newRun(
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
    onSpending: (spending: Spending) => void,
  ): Effect.Effect<RunRecord, FindError> {
    return Effect.gen(this, function* () {
      const known = this.live(ref.runId);
      const run = known ? known.active : this.newRun(ref, { retold: false }, undefined, parent);
      if (run) {
        const report = (): void => onSpending({ usage: run.meter.usage, toolCalls: toolCallsOf(run) });
        run.meter.listen(report);
        run.story.listen(({ type }) => type === "tool.call.started" && report());
      }
      const record = known ?? (yield* this.launch(run as ActiveRun, driveFound(run as ActiveRun)));
      return yield* whenFound(record);
    });
  }

  private watch(ref: RunRef, retold: boolean): Effect.Effect<RunRecord> {
    return Effect.suspend(() => {
      const run = this.newRun(ref, { retold });
      const lost = this.#records.get(ref.runId)?.active;
      if (lost?.handlers.current && !lost.stop.cause) run.handlers.replace(lost.handlers.current);
      return this.launch(run, driveFound(run));
    });
  }

  /** Takes up the runs that were going when reconnecting gave up, so that their handlers are called again. */
  private get followLost(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const lost = [...this.#records.values()].filter(({ state }) => state === "lost");
      return Effect.forEach(lost, ({ ref }) => this.watch(ref, false), { discard: true });
    });
  }

  /** Gives a run its fiber, which inherits the caller's span, loggers and clock. */
  private launch(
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

  /** Apart from `launch`, where the closure would keep all that the run held for as long as its events. */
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

const whenFound = (record: RunRecord): Effect.Effect<RunRecord, FindError> =>
  // Following a run can raise none of the errors that only starting one can.
  Effect.flatMap(record.accepted as Effect.Effect<boolean, FindError>, (accepted) =>
    accepted ? Effect.succeed(record) : noRun(record.ref.runId),
  );
