import type { SqlClient } from "@effect/sql";
import { expect, it } from "@effect/vitest";
import { generateIdentity, OpenClaw } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { SqlJournal, type SqlJournalOptions } from "@openclaw/sdk/sql";
import { Effect, Exit, Fiber, Layer, Scope, Stream } from "effect";
import { script } from "../rig/scriptedModel.js";
import { firstEvent, unique } from "./namespaces.js";
import { all } from "./polling.js";
import { approveAll, exec, play, wholeRun } from "./runs.js";
import { target } from "./target.js";
import { tempDir } from "./tempDir.js";
import { expectWellFormed } from "./wellFormed.js";

export type Database = Layer.Layer<SqlClient.SqlClient, unknown>;

const identity = generateIdentity();

/** One process of a backend, which `stop` shuts down. */
export const replica = (database: Database | undefined, options?: SqlJournalOptions) =>
  Effect.gen(function* () {
    const { url, token } = yield* Effect.promise(() => target("narrowed"));
    const scope = yield* Effect.acquireRelease(Scope.make(), (scope) => Scope.close(scope, Exit.void));
    const journal = database ? Layer.provide(SqlJournal.layer(options), database) : Layer.empty;
    const layer = Layer.provide(NodeOpenClaw.layer({ url, token, identity, stateDir: tempDir() }), journal);
    const oc = yield* Effect.provide(OpenClaw, yield* Layer.buildWithScope(layer, scope));
    return { ...oc, stop: Scope.close(scope, Exit.void) };
  });

export const words = (count: number) => Array.from({ length: count }, (_, at) => `w${at}`).join(" ");
export const slowly = script({ words: 60, delayMs: 25 });
const failureOf = <E extends { _tag: string }>(call: Effect.Effect<unknown, E>) =>
  Effect.map(Effect.flip(call), ({ _tag }) => _tag);

/** What every journal does. Without a database, it is the one in memory. */
export function journalContract(newDatabase: () => Database | undefined) {
  it.scopedLive("gives a live, a late and a resumed reader the same events", () =>
    Effect.gen(function* () {
      const oc = yield* replica(newDatabase());
      const text = "Ünïcode 🌊, 'quotes', \\u0000 and\nlines";
      const { run, events, result } = yield* play(oc, script(exec("ls"), { text, chunks: 3, delayMs: 90 }));
      expect(result.output?.text).toBe(text);
      expect(yield* all(oc.runs.events(run.id))).toEqual(events);
      for (const [at, { id }] of events.entries())
        expect(yield* all(oc.runs.events(run.ref, { after: id }))).toEqual(events.slice(at + 1));
    }),
  );

  it.scopedLive("refuses a bad cursor or run before the first event", () =>
    Effect.gen(function* () {
      const oc = yield* replica(newDatabase());
      const { run, events } = yield* play(oc, "hello");
      const foreign = "1.0123456789ab.1";
      const beyond = events[0]!.id.replace(/\d+$/, "99999999999");
      const open = (after: string) => oc.runs.openEvents(run.id, { after });
      const strangers = [
        "run-nobody",
        { runId: "run-nobody", sessionKey: run.sessionKey },
        { runId: run.id, sessionKey: "other" },
      ];
      expect(yield* Effect.forEach(["junk", foreign, beyond], (after) => failureOf(open(after)))).toEqual([
        "InvalidInput",
        "CursorExpired",
        "CursorExpired",
      ]);
      for (const ref of strangers) expect(yield* failureOf(oc.runs.openEvents(ref))).toBe("NotFound");
      expect(yield* all(run.events({ after: foreign, onExpired: "restart" }))).toEqual(events);
    }),
  );

  it.scopedLive("keeps runs that go on at once apart", () =>
    Effect.gen(function* () {
      const oc = yield* replica(newDatabase());
      const texts = ["a", "b", "c", "d"].map(unique);
      const played = yield* Effect.forEach(
        texts,
        (text) => play(oc, script({ text, chunks: 4, delayMs: 80 })),
        { concurrency: 4 },
      );
      expect(played.map(({ result }) => result.output?.text)).toEqual(texts);
    }),
  );

  it.scopedLive("rebuilds a run that it has never seen", () =>
    Effect.gen(function* () {
      const { run } = yield* play(yield* replica(undefined), script({ text: "From elsewhere." }));
      const oc = yield* replica(newDatabase());
      const [first, second] = yield* Effect.replicateEffect(all(oc.runs.events(run.id)), 2, {
        concurrency: 2,
      });
      expect(expectWellFormed(first!).output?.text).toBe("From elsewhere.");
      expect(second).toEqual(first);
    }),
  );
}

/** What a journal on a database does besides. */
export function durableContract(newDatabase: () => Database) {
  it.scopedLive("serves a run from any replica, during it and after a restart", () =>
    Effect.gen(function* () {
      const database = newDatabase();
      const [one, other] = yield* Effect.all([replica(database), replica(database)], { concurrency: 2 });
      const run = yield* Effect.provide(
        one.runs.start({ input: slowly, sessionKey: unique("named") }),
        approveAll,
      );
      yield* firstEvent(run.events(), "run.created");
      const [{ events }, elsewhere] = yield* Effect.all([wholeRun(run), all(other.runs.events(run.id))], {
        concurrency: 2,
      });
      expect(elsewhere).toEqual(events);
      yield* Effect.all([one.stop, other.stop]);
      expect(yield* all((yield* replica(database)).runs.events(run.id, { after: events[2]!.id }))).toEqual(
        events.slice(3),
      );
    }),
  );

  it.scopedLive("carries on with the run of a replica that has shut down", () =>
    Effect.gen(function* () {
      const database = newDatabase();
      const [one, other] = [yield* replica(database), yield* replica(database)];
      const run = yield* Effect.provide(one.runs.start(slowly), approveAll);
      const early = yield* all(Stream.takeUntil(run.events(), ({ type }) => type === "assistant.delta"));
      const later = yield* Effect.fork(all(other.runs.events(run.id, { after: early.at(-1)!.id })));
      yield* one.stop;
      expect(expectWellFormed([...early, ...(yield* Fiber.join(later))]).output?.text?.trim()).toBe(
        words(60),
      );
    }),
  );

  it.scopedLive("fences off a writer that lost its run", () =>
    Effect.gen(function* () {
      const database = newDatabase();
      const one = yield* replica(database);
      // To a replica whose clock is ahead, every lease has run out.
      const clock = yield* Effect.clock;
      const ahead = Object.assign(Object.create(clock), {
        unsafeCurrentTimeMillis: () => Date.now() + 60_000,
      });
      const other = yield* Effect.withClock(replica(database), ahead);
      const run = yield* Effect.provide(one.runs.start(slowly), approveAll);
      yield* firstEvent(run.events(), "assistant.delta");
      const [{ events, result }, elsewhere] = yield* Effect.all(
        [wholeRun(run), all(other.runs.events(run.id))],
        { concurrency: 2 },
      );
      expect(elsewhere).toEqual(events);
      expect(result.output?.text?.trim()).toBe(words(60));
      expect(events.map(({ ts }) => ts > Date.now()).join()).toMatch(/^(false,)+(true,)*true$/);
    }),
  );

  it.scopedLive("prunes an old run, whose cursors then expire", () =>
    Effect.gen(function* () {
      const oc = yield* replica(newDatabase(), { keepFor: "500 millis" });
      const { run, events } = yield* play(oc, script({ text: "Soon gone." }));
      const resume = Effect.delay(all(run.events({ after: events[0]!.id })), 100);
      expect(yield* failureOf(Effect.forever(resume))).toBe("CursorExpired");
      expect((yield* wholeRun(run)).result.output?.text).toBe("Soon gone.");
    }),
  );

  it.scopedLive("tells anew a key whose first use was cancelled before it was sent", () =>
    Effect.gen(function* () {
      const database = newDatabase();
      const oc = yield* replica(database);
      const params = {
        input: script({ text: "Second time." }),
        sessionKey: unique("busy"),
        idempotencyKey: unique("key"),
      };
      const busy = yield* oc.runs.start({ input: script({ hangMs: 60_000 }), sessionKey: params.sessionKey });
      const queued = yield* Effect.scoped(
        Effect.tap(oc.runs.create(params), (run) => firstEvent(run.events(), "run.queued")),
      );
      expect((yield* wholeRun(queued)).result.status).toBe("cancelled");
      yield* busy.cancel();
      expect((yield* play(yield* replica(database), params)).result.output?.text).toBe("Second time.");
    }).pipe(Effect.provide(approveAll)),
  );
}
