import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { JournalUnavailable, StartError } from "../domain/errors.js";
import { runIdFor } from "../domain/ids.js";
import type { RunRef } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { DurableJournal, type DurableJournalService, type Narrate } from "../events/DurableJournal.js";
import type { MemoryJournal } from "../events/Journal.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { noRun } from "../gateway/notFound.js";
import { canonicalKey } from "../resources/sessionKey.js";
import type { EnvironmentDriver } from "./EnvironmentDriver.js";
import { decodeRef, isSameSession, sessionOfRun } from "./find.js";
import { driveFound, driveNew } from "./lifecycle.js";
import { type FindError, Registry, whenFound } from "./Registry.js";
import { RunRecord } from "./RunRecord.js";
import type { HandlerSet } from "./requests/RunHandlers.js";
import type { Conclusion } from "./result.js";
import { isRepeatable, isWorthRetrying } from "./retry.js";
import { makeSite, type Site } from "./Site.js";
import { sessionFor } from "./start/confine.js";
import type { Plan } from "./start/params.js";
import { checkStoredPrompt, keyReused } from "./start/send.js";
import { traced } from "./telemetry.js";

/** A journal that is slow to answer must not hold up a run: the Gateway can answer too. */
const recallMs = 2_000;

/** Starts runs and finds them: in this client, in its durable journal, or on the Gateway. */
export class Engine {
  private constructor(
    /** The shared connection's. */
    readonly site: Site,
    readonly registry: Registry,
    private readonly provided: DurableJournalService | undefined,
  ) {}

  static readonly make = Effect.fnUntraced(function* (
    connection: ConnectionService,
    journal: MemoryJournal,
    maxWorkingRuns?: number,
  ) {
    const provided = Option.getOrUndefined(yield* Effect.serviceOption(DurableJournal));
    const site = yield* makeSite(connection, maxWorkingRuns);
    return new Engine(site, yield* Registry.make(site, journal), provided);
  });

  /** The client's durable journal or, where the two layers were merged side by side, the caller's. */
  get durable(): Effect.Effect<DurableJournalService | undefined> {
    return this.provided
      ? Effect.succeed(this.provided)
      : Effect.map(Effect.serviceOption(DurableJournal), Option.getOrUndefined);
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
          (result.status === "completed" && !result.blocked) ||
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
      if (!this.registry.get(ref.runId)) yield* this.recall(ref);
      const record = this.registry.live(ref.runId) ?? (yield* this.registry.follow(ref, false));
      if (handlers) record.active?.handlers.replace(handlers);
      return yield* whenFound(record);
    });
  }

  locate(input: string | RunRef): Effect.Effect<RunRef, FindError> {
    return Effect.gen(this, function* () {
      const { connection } = this.site;
      const { runId, sessionKey } = yield* decodeRef(input);
      const known = this.registry.get(runId)?.ref;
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
    return this.registry.live(runId)
      ? Effect.succeed(true)
      : Effect.map(
          this.askJournal((durable) => durable.locate(runId)),
          (ref) => ref !== undefined,
        );
  }

  /** Follows an ended run anew, because the journal has lost its first events. */
  retell(ref: RunRef): Effect.Effect<RunRecord, FindError> {
    return Effect.flatMap(this.registry.follow(ref, true), whenFound);
  }

  narrate(ref: RunRef): Narrate {
    return (stored, append) =>
      Effect.suspend(() => {
        const run = this.registry.newRun(ref, { retold: true }, stored);
        run.story.record(append);
        const record = new RunRecord(run);
        const drive = driveFound(run) as Effect.Effect<Conclusion, FindError>;
        return Effect.asVoid(Effect.onExit(drive, (exit) => Effect.sync(() => record.settle(run, exit))));
      });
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
        if (fingerprint && !this.registry.get(runId))
          yield* restore(this.recall({ runId, sessionKey: given }, plan));
        const ref = {
          runId,
          sessionKey:
            this.registry.live(runId)?.state === "ended"
              ? given
              : yield* restore(sessionFor(this.site, plan)),
        };
        for (
          let known = this.registry.live(runId);
          known && known.state !== "unused";
          known = this.registry.live(runId)
        ) {
          if (!(yield* restore(Effect.orElseSucceed(known.accepted, () => false)))) continue;
          if (known.fingerprint === undefined)
            yield* restore(checkStoredPrompt(connection, known.ref, plan.input));
          else if (known.fingerprint !== fingerprint) return yield* keyReused();
          known.active?.handlers.fill(handlers);
          if (plan.ifBusy === "wait") yield* restore(known.leftQueue);
          return { record: known, launched: false };
        }

        // A key's run may have been told before, in a log that is gone.
        const run = this.registry.newRun(ref, { complete: idempotencyKey === undefined });
        run.handlers.replace(handlers);
        let writer: ReturnType<DurableJournalService["record"]> | undefined;
        if (durable)
          run.story.record((event) => {
            if (event.type === "run.created" && !run.joined) writer = durable.record(run.ref);
            writer?.append(event);
          });
        const drive = traced(run, plan, driveNew(run, plan, driver));
        const record = yield* this.registry.launch(run, drive, fingerprint, () => writer?.close());
        if (owner) yield* record.ownBy(owner);
        // Without a key, a caller who never got the run could never find it.
        const unclaimed = owner || idempotencyKey === undefined ? record.abandon : Effect.void;
        const ready =
          plan.ifBusy === "wait" ? Effect.andThen(record.accepted, record.leftQueue) : record.accepted;
        yield* Effect.onInterrupt(restore(ready), () => unclaimed);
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
          this.registry.get(ref.runId)
        )
          return Effect.void;
        const run = this.registry.newRun({ ...ref, sessionKey: result.sessionKey }, { retold: true });
        run.join();
        const retryable = isWorthRetrying(run, plan, result, { passing: false, promptStored: true });
        const error = result.error && { ...result.error, retryable };
        return this.registry.launch(
          run,
          Effect.succeed({ result: present({ ...result, error }), recovered: true }),
        );
      },
    );
  }
}
