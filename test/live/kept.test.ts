// What the companion keeps for a session, and what is left on the Gateway's host once that session is deleted.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, sessionKeyFor } from "@openclaw/sdk";
import { Effect } from "effect";
import { fetchCalls, script } from "../rig/scriptedModel.js";
import { bytesOf, write } from "../support/environments.js";
import { clientOf, dotPng, unique } from "../support/namespaces.js";
import { applied, filesIn, newRepo } from "../support/repo.js";
import { dataOf, exec, play } from "../support/runs.js";
import { sharedGateway } from "../support/target.js";

const done = { text: "done" };
const gateway = Effect.promise(() => sharedGateway("companion"));

it.scopedLive("gives git's whole patch to the run's starter, and to another process once the worktree is gone", () =>
  Effect.gen(function* () {
    const host = yield* gateway;
    const make = "printf 'a\\0b' > a.bin; seq 1 900000 > large.txt; printf 'caf\\351\\n' > latin1.txt";
    const cwd = newRepo(host.workspace, { "make.sh": make }, "trunk");
    const { run, result, events } = yield* play(yield* clientOf(host), {
      input: script(exec("sh make.sh"), done),
      environment: Environment.worktree({ cwd }),
      retain: "never",
    });
    expect(result.warnings).toBeUndefined();
    expect(dataOf(events, "git.diff").at(-1)!.files).toHaveLength(3);
    const patch = yield* bytesOf(run, "patch");
    const files = filesIn(applied(cwd, patch, "trunk"), "latin1");
    expect(files).toMatchObject({ "a.bin": "a\0b", "latin1.txt": "café\n" });
    expect(files["large.txt"]!.split("\n")).toHaveLength(900_001);

    const later = yield* (yield* clientOf(host)).runs.get(run.ref);
    expect((yield* bytesOf(later, "patch")).equals(patch)).toBe(true);
    expect(String(yield* bytesOf(later, "diff"))).toBe(String(yield* bytesOf(run, "diff")));
  }).pipe(Effect.provide(ApprovalHandler.askUser)),
);

/** The files, archives, git objects and database rows under the Gateway's state that hold `word`. */
function placesWith(home: string, word: string): string[] {
  const search = `
import os, sqlite3, subprocess, sys
word = sys.argv[2].encode()
for folder, folders, files in os.walk(sys.argv[1]):
    if "worktree-sources" in folder and ".git" in folders:
        if word in subprocess.run(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder, capture_output=True).stdout: print(folder)
    for path in (os.path.join(folder, name) for name in files):
        if path.endswith(("/openclaw-agent.sqlite", "/openclaw.sqlite")):
            db = sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=60)
            db.text_factory = bytes
            for (table,) in db.execute("select name from pragma_table_list where type = 'table'").fetchall():
                if any(word in cell for row in db.execute(f'select * from "{table.decode()}"') for cell in row if isinstance(cell, bytes)): print(table.decode())
        elif ".sqlite" not in path and os.path.isfile(path):
            try: word in open(path, "rb").read() and print(path)
            except FileNotFoundError: pass`;
  return execFileSync("python3", ["-c", search, join(home, ".openclaw"), word], { encoding: "utf8" }).split("\n").filter(Boolean);
}

it.scopedLive("shows a picture in every later run, and erases a session with its branches but for what a fork needs", () =>
  Effect.gen(function* () {
    const host = yield* gateway;
    const oc = yield* clientOf(host);
    const word = unique("word").replace("-", "");
    const sessionKey = sessionKeyFor(unique("user"));
    const say = (input: string, more = {}) => play(oc, { sessionKey, input: `${word} ${input}`, ...more });
    const attachments = [
      { fileName: "a.png", mimeType: "image/png", content: Buffer.concat([dotPng, Buffer.from(word)]) },
      { fileName: "a.bin", mimeType: "application/octet-stream", content: Buffer.from(`\0${word}`) },
      { fileName: "a.txt", mimeType: "text/plain", content: word },
    ];
    yield* say(script(write("note.txt", word), done), { attachments });
    for (const turn of ["two", "three", "four", "five", "six"]) {
      yield* say(turn);
      const { prompt } = (yield* Effect.promise(() => fetchCalls(host.modelBaseUrl, word))).at(-1)!;
      expect(prompt.match(/<image>/g), turn).toHaveLength(1);
    }
    const dropped = yield* say("dropped", { attachments });
    yield* oc.sessions.rewind(sessionKey, { before: dropped.run.id });
    yield* say(script({ tool: "sessions_spawn", args: { task: `${word} for a sub-agent` } }, done));
    const fork = yield* oc.sessions.fork(sessionKey);
    const { sessionId } = yield* oc.sessions.resolve(sessionKey);
    const uploads = () => placesWith(host.home, word).filter((place) => place.includes(".openclaw/media/"));
    const archives = join(host.home, ".openclaw/agents/main/sessions");

    expect(yield* oc.sessions.delete(sessionKey)).toEqual({ erased: true });
    expect(uploads().filter((path) => /(png|bin)$/.test(path))).toHaveLength(2);
    yield* fork.delete();
    expect(placesWith(host.home, word)).toEqual([]);
    expect(readdirSync(archives).filter((name) => name.includes(sessionId!))).toEqual([]);
    expect((yield* Effect.flip(oc.runs.wait(dropped.run.ref)))._tag).toBe("NotFound");

    const anew = yield* play(oc, { sessionKey, input: script({ tool: "read", args: { path: "note.txt" } }, { echoTool: true }) });
    expect(anew.result.output?.text).toMatch(/not found|ENOENT/i);
  }).pipe(Effect.provide(ApprovalHandler.askUser)),
);
