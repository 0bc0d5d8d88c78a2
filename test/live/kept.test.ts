// What the companion keeps for a session, and what is left on the Gateway's host once that session is deleted.

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { SqlClient } from "@effect/sql";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, sessionKeyFor } from "@openclaw/sdk";
import { Context, Effect, Exit, Fiber, Layer } from "effect";
import { script, teach } from "../rig/scriptedModel.js";
import { bytesOf, write } from "../support/environments.js";
import { clientOf, dotPng, unique } from "../support/namespaces.js";
import { applied, filesIn, newRepo } from "../support/repo.js";
import { dataOf, exec, play } from "../support/runs.js";
import { sharedGateway } from "../support/target.js";

const done = { text: "done" };
const gateway = Effect.promise(() => sharedGateway("companion"));

it.scopedLive(
  "gives git's whole patch to the run's starter, and to another process once the worktree is gone",
  () =>
    Effect.gen(function* () {
      const host = yield* gateway;
      const make =
        "printf 'a\\0b' > a.bin; seq 1 500000 > large.txt; printf 'caf\\351\\n' > latin1.txt; echo 'get(\"/t?token=***' > api.ts";
      const cwd = newRepo(host.workspace, { "make.sh": make, "api.ts": 'get("/t?token=abc");\n' }, "trunk");
      const params = {
        input: script(exec("sh make.sh"), done),
        environment: Environment.worktree({ cwd }),
        retain: "never",
        idempotencyKey: unique("job"),
      } as const;
      const { run, result, events } = yield* play(yield* clientOf(host), params);
      expect(result.warnings).toEqual([expect.stringContaining("a mask such as *** in api.ts.")]);
      expect(dataOf(events, "git.diff").at(-1)!.files).toHaveLength(4);
      const patch = yield* bytesOf(run, "patch");
      const files = filesIn(applied(cwd, patch, "trunk"), "latin1");
      expect(files).toMatchObject({ "a.bin": "a\0b", "latin1.txt": "café\n" });
      expect(files["large.txt"]!.split("\n")).toHaveLength(500_001);

      const later = yield* (yield* clientOf(host)).runs.get(run.ref);
      expect((yield* bytesOf(later, "patch")).equals(patch)).toBe(true);
      expect(String(yield* bytesOf(later, "diff"))).toBe(String(yield* bytesOf(run, "diff")));
      const joined = yield* play(yield* clientOf(host), params);
      expect(joined.result.warnings).toEqual(expect.arrayContaining([...result.warnings!]));
      expect((yield* bytesOf(joined.run, "patch")).equals(patch)).toBe(true);
    }).pipe(Effect.provide(ApprovalHandler.askUser)),
);

/** The tables of a database that hold `word`. */
const tablesWith = (filename: string, word: string) =>
  Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient;
    const tables = yield* sql<{ name: string }>`SELECT name FROM pragma_table_list WHERE type = 'table'`;
    const holds = (rows: ReadonlyArray<object>) =>
      rows.flatMap(Object.values).some((cell) => String(cell).includes(word));
    return yield* Effect.filter(
      tables.map(({ name }) => name),
      (name) => Effect.map(sql`SELECT * FROM ${sql(name)}`, holds),
    );
  }).pipe(Effect.provide(SqliteClient.layer({ filename, readonly: true, disableWAL: true })));

/** The files that hold `word`. Other tests' files come and go meanwhile, so grep's status says nothing. */
const filesWith = (folder: string, word: string) =>
  spawnSync("grep", ["-rlF", "--exclude=*.sqlite*", word, folder], { encoding: "utf8" })
    .stdout.split("\n")
    .filter(Boolean);

/** A session's archives. Another test's write can still export one that has been emptied. */
const archiveFiles = (state: string, sessionId: string) => {
  const folder = join(state, "agents/main/sessions");
  return readdirSync(folder).filter(
    (name) => name.includes(sessionId) && statSync(join(folder, name)).size > 0,
  );
};

it.scopedLive(
  "erases a session with its branches and sub-agents, but not the uploads that a fork needs",
  () =>
    Effect.gen(function* () {
      const host = yield* gateway;
      const oc = yield* clientOf(host);
      const state = join(host.home, ".openclaw");
      const word = unique("word").replace("-", "");
      const sessionKey = sessionKeyFor(unique("user"));
      const say = (input: string, more = {}) => play(oc, { sessionKey, input: `${word} ${input}`, ...more });
      const attachments = [
        { fileName: "a.png", mimeType: "image/png", content: Buffer.concat([dotPng, Buffer.from(word)]) },
        { fileName: "a.bin", mimeType: "application/octet-stream", content: Buffer.from(`\0${word}`) },
        { fileName: "a.txt", mimeType: "text/plain", content: word },
      ];
      yield* say(script(write("note.txt", word), done), { attachments });
      const dropped = yield* say("dropped", { attachments });
      yield* oc.sessions.rewind(sessionKey, { before: dropped.run.id });
      const { exchanges } = yield* oc.sessions.history(sessionKey);
      expect(exchanges[0]!.prompt.attachments.map(({ fileName }) => fileName)).toEqual([
        "a.png",
        "a.bin",
        "a.txt",
      ]);
      const fork = yield* oc.sessions.fork(sessionKey);
      const last = yield* say(
        script(
          { tool: "tool_call", args: { id: "sessions_spawn", args: { task: `${word} for a sub-agent` } } },
          done,
        ),
      );
      const { childSessionKey } = dataOf(last.events, "task.updated")[0];
      const { sessionId, sessionInfo } = yield* oc.gateway.call("chat.history", { sessionKey });
      const uploads = () => filesWith(join(state, "media"), word).filter((path) => /(png|bin)$/.test(path));
      expect(uploads()).toHaveLength(4);

      expect(yield* oc.sessions.delete(sessionKey)).toEqual({ erased: true });
      expect(uploads()).toHaveLength(2);
      yield* fork.delete();
      const agentDatabase = join(state, "agents/main/agent/openclaw-agent.sqlite");
      expect({
        files: filesWith(state, word),
        tables: yield* tablesWith(agentDatabase, word),
        archives: archiveFiles(state, sessionId!),
        archiveRows: (yield* tablesWith(agentDatabase, childSessionKey)).filter((name) =>
          name.includes("archives"),
        ),
        hasSnapshot: existsSync(sessionInfo!.worktree!.repoRoot!),
      }).toEqual({ files: [], tables: [], archives: [], archiveRows: [], hasSnapshot: false });
      expect((yield* Effect.flip(oc.runs.wait(last.run.ref)))._tag).toBe("NotFound");

      const readNote = script({ tool: "read", args: { path: "note.txt" } }, { echoTool: true });
      expect((yield* play(oc, { sessionKey, input: readNote })).result.output?.text).toMatch(
        /not found|ENOENT/i,
      );
    }).pipe(Effect.provide(ApprovalHandler.askUser)),
);

it.scopedLive("erases sessions without failing the writes to other sessions at that moment", () =>
  Effect.gen(function* () {
    const host = yield* gateway;
    const oc = yield* clientOf(host);
    const state = join(host.home, ".openclaw");
    const filename = join(state, "agents/main/agent/openclaw-agent.sqlite");
    const used = Effect.gen(function* () {
      const sessionKey = `agent:main:${unique("gone")}`;
      yield* oc.runs.run({ sessionKey, input: "Hello." });
      return { sessionKey, id: (yield* oc.gateway.call("chat.history", { sessionKey })).sessionId! };
    });
    const sessions = yield* Effect.replicateEffect(used, 3);
    const writers = yield* Effect.forEach(sessions, () =>
      Effect.forkScoped(
        Effect.forever(oc.gateway.call("sessions.create", { key: `agent:main:${unique("busy")}` })),
      ),
    );
    for (const { sessionKey } of sessions)
      expect(yield* oc.sessions.delete(sessionKey)).toEqual({ erased: true });
    const exits = yield* Effect.forEach(writers, Fiber.interrupt);
    expect(exits.filter((exit) => !Exit.isInterrupted(exit))).toEqual([]);
    const ids = sessions.map(({ id }) => id);
    expect(ids.flatMap((id) => archiveFiles(state, id))).toEqual([]);

    const database = yield* Layer.build(SqliteClient.layer({ filename, disableWAL: true }));
    const sql = Context.get(database, SqlClient.SqlClient);
    const theirs = sql.in("session_id", ids);
    const rows = sql`SELECT length(archive_blob) AS size, session_key FROM session_transcript_archives WHERE ${theirs}`;
    expect(yield* rows).toEqual(ids.map(() => ({ size: 0, session_key: "agent:main:openclaw-sdk.erased" })));
    // A write that was on its way has ended once a later delete has passed through the same queue.
    yield* oc.sessions.delete((yield* used).sessionKey);
    yield* sql`UPDATE session_transcript_archives SET last_publish_attempt_at = 0 WHERE ${theirs}`;
    yield* oc.sessions.delete((yield* used).sessionKey);
    expect(yield* rows).toEqual([]);
    const files = readdirSync(join(state, "agents/main/sessions"));
    expect(files.filter((name) => ids.some((id) => name.includes(id)))).toEqual([]);
  }).pipe(Effect.provide(ApprovalHandler.denyAll)),
);

it.scopedLive("says that a run's usage lacks the model calls of its compaction", () =>
  Effect.gen(function* () {
    const host = yield* gateway;
    const oc = yield* clientOf(host);
    const mark = unique("mark").replace(/\d/g, (digit) => "ghijklmnop"[Number(digit)]!);
    const headings = [
      "Decisions",
      "Open TODOs",
      "Constraints/Rules",
      "Pending user asks",
      "Exact identifiers",
    ];
    const summary = headings.map((heading) => `## ${heading}\nSay the next word.`).join("\n");
    yield* Effect.promise(() => teach(host.modelBaseUrl, mark, { text: summary }));
    const say = (input: string) => oc.runs.run({ sessionKey: sessionKeyFor(mark), input });
    const words = " word".repeat(20_000);
    const first = yield* say(mark + words);
    const full = yield* say(words + script({ text: "The context is nearly full.", cached: 190_000 }));
    const compacted = yield* say("Say the next word.");
    const warning = expect.stringContaining("`usage`, limits and budgets lack them");
    expect(compacted.warnings).toEqual([warning]);
    const { runs } = yield* clientOf(host);
    expect((yield* runs.wait({ runId: compacted.runId, sessionKey: compacted.sessionKey })).warnings).toEqual(
      [warning],
    );
    expect((yield* runs.wait({ runId: full.runId, sessionKey: full.sessionKey })).warnings).toBeUndefined();
    // The summary stands in for the first run only before the model, so that run and its key are still found.
    expect((yield* runs.wait({ runId: first.runId, sessionKey: first.sessionKey })).output).toEqual(
      first.output,
    );
  }).pipe(Effect.provide(ApprovalHandler.askUser)),
);
