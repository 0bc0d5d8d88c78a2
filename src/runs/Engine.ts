import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import type { OpenClawEvent } from "../domain/Event.js";
import type { GatewayError, NotFound, OutcomeUnknown, StartError } from "../domain/errors.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";
import { Journal } from "../events/Journal.js";
import { Connection } from "../gateway/Connection.js";
import { ActiveRun, type Custody } from "./ActiveRun.js";
import { DurableJournal, type DurableJournalService, type Narrate } from "./DurableJournal.js";
import { driveFound, driveNew } from "./drive.js";
import { decodeRef, sessionOfRun } from "./find.js";
import type { Place } from "./Placement.js";
import type { Plan } from "./params.js";
import { clientClosed, RunRecord } from "./RunRecord.js";
import { makeSite, type Site } from "./Site.js";
import { checkStoredPrompt, keyReused } from "./send.js";
import { canonicalKey } from "./session.js";
import { traced } from "./telemetry.js";
import { noRun } from "./turns.js";

export type FindError = GatewayError | NotFound;

/** Holds this client's runs. Each has one fiber, which belongs to the client and not to any caller. */
export interface EngineService {
  /** The shared connection's. */
  readonly site: Site;
  readonly durable: DurableJournalService | undefined;
  /** Starts a run, or joins the one that its key names. With `owner`, that scope's closing stops it. */
  readonly start: (
    plan: Plan,
    place: Place,
    custody: Custody,
    owner: Scope.Scope | undefined,
  ) => Effect.Effect<RunRecord, StartError>;
  /** The record of a run, which is followed from now on if it was not already. */
  readonly find: (ref: string | RunRef, custody?: Custody) => Effect.Effect<RunRecord, FindError>;
  /** Follows an ended run anew, because the journal has lost its first events. */
  readonly retell: (ref: RunRef) => Effect.Effect<RunRecord, FindError>;
  readonly narrate: (ref: RunRef) => Narrate;
  readonly locate: (ref: string | RunRef) => Effect.Effect<RunRef, FindError>;
  readonly records: () => ReadonlyArray<RunRecord>;
  /** The site that a run is on, which differs from `site` if its environment has a Gateway of its own. */
  readonly siteOf: (runId: string) => Site;
  /** Stops this client's queued and active runs in a session. */
  readonly stopSession: (sessionKey: string) => Effect.Effect<void, GatewayError | OutcomeUnknown>;
}

const make = Effect.gen(function* () {
  const connection = yield* Connection;
  const journal = yield* Journal;
  const durable = Option.getOrUndefined(yield* Effect.serviceOption(DurableJournal));
  const site = yield* makeSite(connection);
  const fibers = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel);
  const records = new Map<string, RunRecord>();
  let closed = false;

  yield* Effect.addFinalizer(() => {
    closed = true;
    journal.close(clientClosed());
    const owned = [...records.values()].filter((record) => record.owned);
    return Effect.forEach(owned, (record) => record.abandon, { concurrency: "unbounded", discard: true });
  });

  const forget = (record: RunRecord): void => {
    if (records.get(record.ref.runId) === record) records.delete(record.ref.runId);
  };

  /** Apart from `launch`, where the closure would keep all that the run held for as long as its events. */
  const remember = (record: RunRecord): void => {
    records.set(record.ref.runId, record);
    record.log.onEmpty = () => record.active === undefined && forget(record);
  };

  /** Gives a run its fiber, which inherits the caller's span, loggers and clock. */
  const launch = (
    record: RunRecord,
    run: ActiveRun,
    drive: Effect.Effect<RunResult, StartError>,
    afterwards?: () => void,
  ): Effect.Effect<RunRecord> => {
    remember(record);
    return Effect.suspend(() => (closed ? Effect.fail(clientClosed()) : drive)).pipe(
      Effect.interruptible,
      Effect.onExit((exit) =>
        Effect.sync(() => {
          record.settle(run, exit);
          if (record.lost) forget(record);
          afterwards?.();
        }),
      ),
      Effect.ignore,
      Effect.forkIn(fibers),
      Effect.uninterruptible,
      Effect.as(record),
    );
  };

  const launchNew = (plan: Plan, ref: RunRef, place: Place, custody: Custody, fingerprint?: string) => {
    // A key's run may have been told before, in a log that is gone.
    const log = journal.openLog({ complete: plan.idempotencyKey === undefined });
    const run = new ActiveRun(ref, site, journal, log);
    run.takeCustody(custody);
    let writer: ReturnType<DurableJournalService["record"]> | undefined;
    if (durable) {
      run.sink = (event) => {
        if (event.type === "run.created" && !run.joined) writer = durable.record(run.ref);
        writer?.append(event);
      };
    }
    const drive = traced(run, plan, driveNew(run, plan, place));
    return launch(new RunRecord(run, log, fingerprint), run, drive, () => writer?.close());
  };

  const start: EngineService["start"] = (plan, place, custody, owner) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const { runId, idempotencyKey } = plan;
        const sessionKey = yield* canonicalKey(connection, plan.sessionKey ?? runId, plan.agentId);
        const fingerprint = idempotencyKey && bytesToHex(sha256(`${sessionKey}\n${plan.input}`));
        for (let known = records.get(runId); known; known = records.get(runId)) {
          const found = yield* restore(Effect.orElseSucceed(Deferred.await(known.accepted), () => false));
          if (!found) continue;
          if (known.fingerprint === undefined)
            yield* restore(checkStoredPrompt(connection, known.ref, plan.input));
          else if (known.fingerprint !== fingerprint) return yield* keyReused();
          if (known.active && !known.active.custody) known.active.takeCustody(custody);
          return known;
        }
        const record = yield* launchNew(plan, { runId, sessionKey }, place, custody, fingerprint);
        if (owner) {
          record.owned = true;
          yield* Scope.addFinalizer(owner, record.abandon);
        }
        // Without a key, a caller who never got the run could never find it.
        const unclaimed = owner || idempotencyKey === undefined ? record.abandon : Effect.void;
        yield* Effect.onInterrupt(restore(Deferred.await(record.accepted)), () => unclaimed);
        return record;
      }),
    );

  const locate: EngineService["locate"] = (input) =>
    Effect.gen(function* () {
      const { runId, sessionKey } = yield* decodeRef(input);
      const known = records.get(runId)?.ref;
      if (sessionKey === undefined) {
        const stored =
          known ?? (durable && (yield* Effect.orElseSucceed(durable.locate(runId), () => undefined)));
        return stored ?? { runId, sessionKey: yield* sessionOfRun(connection, runId) };
      }
      const ref = { runId, sessionKey: yield* canonicalKey(connection, sessionKey) };
      // A caller may rely on the key to keep one user from another's run.
      return known && known.sessionKey !== ref.sessionKey ? yield* noRun(runId) : ref;
    });

  const watch = (ref: RunRef, retold: boolean): Effect.Effect<RunRecord> =>
    Effect.suspend(() => {
      const log = journal.openLog({ retold });
      const run = new ActiveRun(ref, site, journal, log);
      return launch(new RunRecord(run, log), run, driveFound(run));
    });

  const whenFound = (record: RunRecord): Effect.Effect<RunRecord, FindError> =>
    // Following a run can raise none of the errors that only starting one can.
    (Deferred.await(record.accepted) as Effect.Effect<boolean, FindError>).pipe(
      Effect.flatMap((accepted) => (accepted ? Effect.succeed(record) : noRun(record.ref.runId))),
    );

  return Engine.of({
    site,
    durable,
    start,
    locate,
    find: (input, custody) =>
      Effect.gen(function* () {
        const ref = yield* locate(input);
        const record = records.get(ref.runId) ?? (yield* watch(ref, false));
        if (custody)
          record.active?.takeCustody({ ...custody, output: custody.output ?? record.active.custody?.output });
        return yield* whenFound(record);
      }),
    retell: (ref) => Effect.flatMap(watch(ref, true), whenFound),
    narrate: (ref) => (stored: ReadonlyArray<OpenClawEvent>, append) =>
      Effect.suspend(() => {
        const log = journal.openLog({ retold: true });
        const run = new ActiveRun(ref, site, journal, log, stored);
        run.sink = append;
        const record = new RunRecord(run, log);
        const drive = driveFound(run) as Effect.Effect<RunResult, FindError>;
        return Effect.asVoid(Effect.onExit(drive, (exit) => Effect.sync(() => record.settle(run, exit))));
      }),
    records: () => [...records.values()],
    siteOf: (runId) => records.get(runId)?.site ?? site,
    stopSession: (sessionKey) =>
      Effect.forEach(
        // The last in line first, so that none starts when the one before it stops.
        [...records.values()].filter(({ ref, active }) => active && ref.sessionKey === sessionKey).reverse(),
        (record) => record.stop("cancelled"),
        { concurrency: "unbounded", discard: true },
      ),
  });
});

export class Engine extends Context.Tag("@openclaw/sdk/Engine")<Engine, EngineService>() {
  static readonly layer: Layer.Layer<Engine, never, Connection | Journal> = Layer.scoped(Engine, make);
}
