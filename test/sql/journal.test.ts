import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SqlClient } from "@effect/sql";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { describe, expect, it } from "@effect/vitest";
import { Runs, Transcript } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { OpenClaw } from "@openclaw/sdk/promise";
import { SqlJournal } from "@openclaw/sdk/sql";
import { Effect, Layer } from "effect";
import { script } from "../rig/scriptedModel.js";
import { durableContract, journalContract, replica } from "../support/journalContract.js";
import { onPrepared, onTarget, unique } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { dataOf, exec, play } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";
import { expectWellFormed } from "../support/wellFormed.js";

const newDatabase = () => SqliteClient.layer({ filename: join(tempDir(), "journal.db") });

describe.concurrent("the journal in memory", () => journalContract(() => undefined));

describe("the journal on SQLite", () => {
  journalContract(newDatabase);
  durableContract(newDatabase);

  const restored = Effect.gen(function* () {
    const database = newDatabase();
    const statements = readFileSync(new URL("../fixtures/journal-v1.sql", import.meta.url), "utf8")
      .split(";\n")
      .filter(Boolean);
    const execute = (statement: string) =>
      Effect.provide(
        Effect.flatMap(SqlClient.SqlClient, (sql) => sql.unsafe(statement)),
        database,
      );
    yield* Effect.forEach(statements, execute);
    // The fixture's run would be pruned by now.
    yield* execute(`UPDATE openclaw_runs SET lease_until = ${Date.now()}`);
    return { database, execute };
  });

  it.scopedLive("opens version 1 of its tables and cursors", () =>
    Effect.gen(function* () {
      const oc = yield* replica((yield* restored).database);
      const { runId, cursor } = JSON.parse(
        readFileSync(new URL("../fixtures/cursor-v1.json", import.meta.url), "utf8"),
      );
      const events = yield* all(oc.runs.events(runId));
      expect(expectWellFormed(events).output?.text).toBe("Stored by version 1.");
      expect(yield* all(oc.runs.events(runId, { after: cursor }))).toEqual(events.slice(3));
    }),
  );

  it.scopedLive(
    "finishes a run that version 1 left in the middle of its answer",
    onPrepared((oc) =>
      Effect.gen(function* () {
        // The Gateway gets a run like the fixture's, and the fixture that run's random ids.
        const input = script(exec("touch a"), { text: "Stored by version 1." });
        const { result, events: live } = yield* play(oc, { input });
        const { toolCallId } = dataOf(live, "tool.call.started")[0]!;
        const { database, execute } = yield* restored;
        const stored = "run-a7ec052192550001f9b4f5498fd33d1a";
        yield* execute("DELETE FROM openclaw_events WHERE seq > 8");
        yield* execute(
          `UPDATE openclaw_events SET event = replace(replace(event, '${stored}', '${result.runId}'), 'call_84', '${toolCallId}')`,
        );
        yield* execute(
          `UPDATE openclaw_runs SET ended = 0, run_id = '${result.runId}', session_key = '${result.sessionKey}'`,
        );

        const events = yield* all((yield* replica(database)).runs.events(result.runId));
        expectWellFormed(events);
        expect(events[0]?.id).toBe("1.534a1277aabb.1");
        const { messages, toolCalls } = events.reduce(Transcript.reduce, Transcript.empty);
        expect(messages.map(({ text }) => text)).toEqual(["Stored by version 1."]);
        expect(toolCalls).toHaveLength(1);
      }),
    ),
  );

  it.scopedLive("refuses the tables of a newer version", () =>
    Effect.gen(function* () {
      const { database, execute } = yield* restored;
      yield* execute("INSERT INTO openclaw_migrations (migration_id, name) VALUES (99, 'later')");
      expect(String(yield* Effect.flip(replica(database)))).toMatch(/JournalUnavailable: .*newer version/);
    }),
  );
});

it.scopedLive(
  "stores runs when it is merged with the client, not provided to it",
  onTarget((_, { url, token }) =>
    Effect.gen(function* () {
      const database = newDatabase();
      const layer = Layer.merge(
        NodeOpenClaw.layer({ url, token, stateDir: tempDir() }),
        Layer.provide(SqlJournal.layer(), database),
      );
      const events = yield* Effect.provide(
        Effect.flatMap(Runs, (runs) => all(runs.stream("Hi"))),
        layer,
      );
      const other = yield* replica(database);
      expect(yield* all(other.runs.events(events[0]!.runId!, { after: events[0]!.id }))).toEqual(
        events.slice(1),
      );
    }),
  ),
);

it.scopedLive(
  "keeps the Promise client's runs for another process, until their session is deleted",
  onPrepared((_, { url, token }) =>
    Effect.gen(function* () {
      const database = newDatabase();
      const options = {
        url,
        token,
        stateDir: tempDir(),
        journal: SqlJournal.on(database),
        onApproval: () => new Promise<never>(() => {}),
      };
      const stored = Effect.flatMap(
        SqlClient.SqlClient,
        (sql) => sql`SELECT event FROM openclaw_events`,
      ).pipe(
        Effect.map((rows) => JSON.stringify(rows)),
        Effect.provide(database),
      );
      const [gone, kept] = [unique("gone"), unique("kept")];
      const runId = yield* Effect.promise(async () => {
        const oc = await OpenClaw.connect(options);
        await oc.runs.run({ sessionKey: kept, input: kept });
        return (await oc.runs.run({ sessionKey: gone, input: gone }).finally(oc.close)).runId;
      });
      expect(yield* stored).toContain(gone);
      yield* Effect.promise(async () => {
        const oc = await OpenClaw.connect(options);
        // Only the journal knows which session this id belongs to.
        expect((await oc.runs.wait(runId)).status).toBe("completed");
        await oc.runs.run({ sessionKey: gone, input: gone });
        await oc.sessions.delete(gone.toUpperCase());
        await expect(oc.runs.wait(runId).finally(oc.close)).rejects.toMatchObject({ _tag: "NotFound" });
      });
      expect(yield* stored).toContain(kept);
      expect(yield* stored).not.toContain(gone);
    }),
  ),
);
