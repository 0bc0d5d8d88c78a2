import { readdirSync } from "node:fs";
import { SqlClient } from "@effect/sql";
import { PgClient } from "@effect/sql-pg";
import { expect, it } from "@effect/vitest";
import { isRetryable } from "@openclaw/sdk";
import { Effect, Fiber, Redacted, Stream } from "effect";
import { startPostgres } from "../rig/postgres.js";
import { script } from "../rig/scriptedModel.js";
import { startTcpProxy } from "../rig/tcpProxy.js";
import { afterFile } from "../support/afterFile.js";
import { replica, slowly, words } from "../support/journalContract.js";
import { unique } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { approveAll, exec } from "../support/runs.js";
import { target } from "../support/target.js";
import { expectWellFormed } from "../support/wellFormed.js";

const postgres = await startPostgres();
afterFile(postgres.stop);
const databaseAt = (url: string) => PgClient.layer({ url: Redacted.make(url) });
const proxied = Effect.acquireRelease(
  Effect.promise(() => startTcpProxy(postgres.newDatabase())),
  ({ stop }) => Effect.sync(stop),
);
const textOf = (oc: Effect.Effect.Success<ReturnType<typeof replica>>, input: string) =>
  Effect.map(Effect.provide(all(oc.runs.stream(input)), approveAll), (events) =>
    expectWellFormed(events).output?.text?.trim(),
  );

const statements = [
  "BEGIN",
  "INSERT INTO openclaw_runs",
  "INSERT INTO openclaw_events",
  "COMMIT",
  "WITH wanted",
];
it.scopedLive.each(
  statements.flatMap((text) => (["cut", "silence"] as const).map((fault) => ({ text, fault }))),
)("ends a stream whole after a $fault at $text", ({ text, fault }) =>
  Effect.gen(function* () {
    const proxy = yield* proxied;
    const oc = yield* replica(databaseAt(proxy.url), { patience: "9 seconds" });
    // Past the first pruning, which has a transaction of its own.
    yield* textOf(oc, "Warm up");
    const sprung = proxy.faultAt(text, fault);
    expect(yield* textOf(oc, slowly)).toBe(words(60));
    yield* Effect.promise(() => sprung);
  }),
);

it.scopedLive("ends ten streams whole across a restart", () =>
  Effect.gen(function* () {
    const oc = yield* replica(databaseAt(postgres.newDatabase()));
    const streams = yield* Effect.fork(
      Effect.replicateEffect(textOf(oc, script({ words: 200, delayMs: 25 })), 10, { concurrency: 10 }),
    );
    yield* textOf(oc, "Under way");
    yield* Effect.promise(() => postgres.halt().then(postgres.boot));
    expect(yield* Fiber.join(streams)).toEqual(Array(10).fill(words(200)));
  }),
);

it.scopedLive("fails a reader when the database answers nothing", () =>
  Effect.gen(function* () {
    const proxy = yield* proxied;
    const oc = yield* replica(databaseAt(proxy.url), { patience: "1 second" });
    const { runId } = yield* Effect.provide(oc.runs.run("Hi"), approveAll);
    proxy.deafen();
    expect(yield* Effect.flip(oc.runs.openEvents(runId))).toMatchObject({
      _tag: "JournalUnavailable",
      retryable: true,
    });
  }),
);

it.scopedLive("runs a command once when the database goes away after it, under a retry", () =>
  Effect.gen(function* () {
    const oc = yield* replica(databaseAt(postgres.newDatabase()), { patience: "500 millis" });
    const mark = unique("ran");
    const error = yield* oc.runs
      .stream(script(exec(`mktemp ${mark}.XXXX`), { words: 400, delayMs: 25 }))
      .pipe(
        Stream.runForEach(({ type }) =>
          type === "tool.call.completed" ? Effect.promise(postgres.halt) : Effect.void,
        ),
        Effect.retry({ times: 2, while: isRetryable }),
        Effect.provide(approveAll),
        Effect.flip,
        Effect.ensuring(Effect.promise(postgres.boot)),
      );
    expect(error).toMatchObject({ _tag: "JournalUnavailable", retryable: false });
    expect(
      readdirSync((yield* Effect.promise(() => target("narrowed"))).workspace).filter((name) =>
        name.startsWith(mark),
      ),
    ).toHaveLength(1);
  }),
);

it.scopedLive("stores other runs beside one that the database refuses, and fails only its reader", () =>
  Effect.gen(function* () {
    const database = databaseAt(postgres.newDatabase());
    const oc = yield* replica(database, { patience: "3 seconds" });
    yield* Effect.provide(
      Effect.flatMap(
        SqlClient.SqlClient,
        (sql) => sql`ALTER TABLE openclaw_events ADD CHECK (event NOT LIKE '%poison%')`,
      ),
      database,
    );
    const [bad, good] = yield* Effect.all(
      [Effect.flip(textOf(oc, script({ text: "poison" }))), textOf(oc, slowly)],
      { concurrency: 2 },
    );
    expect([bad._tag, good, yield* textOf(oc, "Next")]).toEqual(["JournalUnavailable", words(60), "ok"]);
    const nul = yield* Effect.flip(
      Effect.provide(oc.runs.run({ input: "Hi", sessionKey: "a\0b" }), approveAll),
    );
    expect(nul).toMatchObject({ _tag: "InvalidInput", message: expect.stringContaining("NUL") });
  }),
);
