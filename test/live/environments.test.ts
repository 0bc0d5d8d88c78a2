import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Environment, type Run, Runs } from "@openclaw/sdk";
import { providerConformance } from "@openclaw/sdk/testing";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { artifactOf, bytesOf, processesWith, scriptedPrompts, write } from "../support/environments.js";
import { clientOf, everyScope, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { applied, commit, filesIn, git, newRepo } from "../support/repo.js";
import { dataOf, exec, play } from "../support/runs.js";
import { target } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const done = { text: "done" };
const commitAll = exec(
  "git -c user.name=Agent -c user.email=agent@example.com commit --quiet --all --message Work",
);
const worktreesOf = (repo: string) => git(repo, "worktree", "list").split("\n").length - 1;

describe("a worktree", () => {
  it.scopedLive(
    "starts from what is checked out, and gives a joiner and a follow-up their patch",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const cwd = newRepo(gateway.workspace, { "a.txt": "main\n" });
        git(cwd, "clone", "--quiet", "--bare", ".", `${cwd}.git`);
        git(cwd, "remote", "add", "origin", `${cwd}.git`);
        git(cwd, "fetch", "--quiet", "origin");
        git(cwd, "checkout", "--quiet", "-b", "feature");
        writeFileSync(join(cwd, "a.txt"), "feature\n");
        git(
          cwd,
          "-c",
          "user.name=Test",
          "-c",
          "user.email=test@example.com",
          "commit",
          "--quiet",
          "--all",
          "--message",
          "Feature",
        );
        const patched = (run: Run<unknown>) =>
          Effect.map(bytesOf(run, "patch"), (patch) => filesIn(applied(cwd, patch, "HEAD")));
        const input = script(exec("cp a.txt b.txt"), done);
        const copied = { "a.txt": "feature\n", "b.txt": "feature\n" };
        for (const retain of ["never", "always"] as const) {
          const params = {
            input,
            environment: Environment.worktree({ cwd }),
            idempotencyKey: unique("job"),
            retain,
          };
          const { run } = yield* play(oc, params);
          expect(yield* patched(run)).toEqual(copied);
          const other = yield* clientOf(gateway);
          expect(yield* patched((yield* play(other, params)).run)).toEqual(copied);
          if (retain === "never") continue;
          const followUp = yield* play(other, {
            sessionKey: run.sessionKey,
            input: script(write("c.txt", "more\n"), done),
          });
          expect(yield* patched(followUp.run)).toEqual({ ...copied, "c.txt": "more\n" });
        }
      }),
    ),
  );

  it.scopedLive(
    "gives a patch that reproduces the work, and leaves the checkout alone",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const before = {
          "edit me.txt": "one\r\ntwo\r\n",
          "old name.txt": "moved\n",
          "gone é.txt": "bye\n",
          "kept.txt": "same",
        };
        const cwd = newRepo(workspace, before);
        const input = script(
          write("edit me.txt", "one\r\n2\r\nthree"),
          write("dir/新しい file.txt", "no final newline"),
          write("empty.txt", ""),
          exec("git mv 'old name.txt' 'nëw name.txt'"),
          exec("rm 'gone é.txt'"),
          done,
        );
        const { run, result, events } = yield* play(oc, {
          input,
          environment: Environment.worktree({ cwd }),
          retain: "never",
        });

        expect(result).toMatchObject({ status: "completed", denials: [] });
        expect(result.warnings).toBeUndefined();
        expect(filesIn(applied(cwd, yield* bytesOf(run, "patch")))).toEqual({
          "edit me.txt": "one\r\n2\r\nthree",
          "dir/新しい file.txt": "no final newline",
          "empty.txt": "",
          "nëw name.txt": "moved\n",
          "kept.txt": "same",
        });
        expect([filesIn(cwd), git(cwd, "status", "--porcelain"), git(cwd, "branch")]).toEqual([
          before,
          "",
          "* main",
        ]);
        expect(existsSync(result.environment!.path!)).toBe(false);
        expect(dataOf(events, "git.branch")).toEqual([
          { branch: result.environment!.branch, baseRef: "main" },
        ]);
        expect(
          dataOf(events, "git.diff")
            .at(-1)
            .files.map(({ status }: any) => status)
            .sort(),
        ).toEqual(["added", "added", "deleted", "modified", "renamed"]);
        expect(result.artifacts!.map(({ type }) => type)).toEqual(["diff", "patch", "workspace"]);
        expect((yield* run.session()).archived).toBe(true);
      }),
    ),
  );

  it.scopedLive(
    "gives a patch against its baseRef, with the agent's commits",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const cwd = newRepo(workspace);
        git(cwd, "checkout", "--quiet", "-b", "feature");
        commit(cwd, { "a.txt": "1\n" });
        git(cwd, "checkout", "--quiet", "main");
        const input = script(
          write("a.txt", "2\n"),
          commitAll,
          write("a.txt", "3\n"),
          commitAll,
          write("a.txt", "4\n"),
          done,
        );
        const { run, result } = yield* play(oc, {
          input,
          environment: Environment.worktree({ cwd, baseRef: "feature" }),
        });

        expect(result).toMatchObject({ denials: [], environment: { retained: true } });
        expect(filesIn(applied(cwd, yield* bytesOf(run, "patch"), "feature"))).toEqual({
          "README.md": "hello\n",
          "a.txt": "4\n",
        });
        expect(filesIn(result.environment!.path!)["a.txt"]).toBe("4\n");
      }),
    ),
  );

  it.scopedLive(
    "names what the patch lacks, and the snapshot that holds it",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const make =
          "printf 'a\\0b' > binary.bin; seq 1 60000 > large.txt; printf 'caf\\351\\n' > latin1.txt; echo ok > small.txt";
        const cwd = newRepo(workspace, { "make.sh": make });
        const params = {
          input: script(exec("sh make.sh"), done),
          environment: Environment.worktree({ cwd }),
          retain: "never",
        } as const;
        const { run, result } = yield* play(oc, params);

        const { snapshotRef } = result.environment!;
        expect((yield* artifactOf(run, "patch")).omittedFiles).toEqual([
          "binary.bin",
          "large.txt",
          "latin1.txt",
        ]);
        expect(result.warnings).toEqual([
          expect.stringContaining(`binary.bin, large.txt, latin1.txt. They are in ${snapshotRef}`),
        ]);
        expect(git(cwd, "show", `${snapshotRef}:binary.bin`)).toBe("a\0b");
        expect(filesIn(applied(cwd, yield* bytesOf(run, "patch")))["small.txt"]).toBe("ok\n");
      }),
    ),
  );

  it.scopedLive(
    "warns that the patch of a directory on its main branch lacks the run's commits",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const cwd = newRepo(workspace);
        const warningsAfter = (command: string) =>
          Effect.map(
            play(oc, { input: script(exec(command), done), environment: Environment.directory({ cwd }) }),
            ({ result }) => result.warnings,
          );
        expect(yield* warningsAfter("ls")).toBeUndefined();
        const commit = "git -c user.name=Agent -c user.email=agent@example.com commit --allow-empty -m Work";
        expect(yield* warningsAfter(commit)).toEqual([
          expect.stringContaining("anything that was committed"),
        ]);
        expect(git(cwd, "log", "-1", "--format=%s").trim()).toBe("Work");
      }),
    ),
  );

  it.scopedLive(
    "warns of changes that the Gateway neither gives nor names",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const cwd = newRepo(
          workspace,
          { "make.sh": "for n in $(seq 1 101); do echo $n > $n.txt; done" },
          "trunk",
        );
        const { result } = yield* play(oc, {
          input: script(exec("sh make.sh"), done),
          environment: Environment.worktree({ cwd }),
          retain: "never",
        });
        expect(result.warnings).toEqual([
          expect.stringContaining("more than the Gateway lists"),
          expect.stringContaining("no main branch"),
        ]);
      }),
    ),
  );

  it.scopedLive(
    "stays apart from nine others, and none leaves a worktree or a process",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const cwd = newRepo(workspace);
        const sleep = `sleep 300.${Date.now()}`;
        const names = Array.from({ length: 10 }, (_, at) => `file-${at}.txt`);
        const played = yield* Effect.forEach(
          names,
          (name) => {
            const input = script(
              write(name, name),
              { tool: "exec", args: { command: sleep, background: true } },
              done,
            );
            return play(oc, { input, environment: Environment.worktree({ cwd }), retain: "never" });
          },
          { concurrency: 10 },
        );

        for (const [at, { run, result }] of played.entries()) {
          expect([result.status, result.denials, result.warnings]).toEqual(["completed", [], undefined]);
          expect(Object.keys(filesIn(applied(cwd, yield* bytesOf(run, "patch")))).sort()).toEqual([
            "README.md",
            names[at],
          ]);
        }
        expect([worktreesOf(cwd), processesWith(sleep)]).toEqual([0, []]);
      }),
    ),
    400_000,
  );
});

describe("a directory", () => {
  it.scopedLive(
    "is worked in as it is, outside the workspace too, and never cleaned",
    onTarget(
      (oc) =>
        Effect.gen(function* () {
          const cwd = tempDir();
          const { result } = yield* play(oc, {
            input: scriptedPrompts.write("a.txt"),
            environment: Environment.directory({ cwd }),
            retain: "never",
          });
          expect(result.environment).toEqual({ provider: "directory", retained: false, path: cwd });
          expect([filesIn(cwd), result.artifacts, result.warnings]).toEqual([
            { "a.txt": "hello\n" },
            undefined,
            undefined,
          ]);
        }),
      { scopes: everyScope },
    ),
  );
});

describe("a place that cannot be had", () => {
  const cases = (workspace: string) => {
    const repo = newRepo(workspace);
    const plain = join(workspace, unique("plain"));
    mkdirSync(plain);
    writeFileSync(join(plain, "file"), "");
    return {
      repo,
      list: [
        [Environment.directory({ cwd: "some/where" }), "InvalidInput", /not an absolute path/],
        [
          Environment.directory({ cwd: join(workspace, "missing") }),
          "InvalidInput",
          /missing (does not exist|is no folder)/,
        ],
        [Environment.directory({ cwd: join(plain, "file") }), "InvalidInput", /is no folder/],
        [Environment.worktree({ cwd: repo, baseRef: "nope" }), "InvalidInput", /no commit named nope/],
        [
          Environment.worktree({ cwd: repo, branch: "x" } as any),
          "InvalidInput",
          /branch: there is no such option/,
        ],
      ] as Array<[any, string, RegExp]>,
    };
  };

  for (const admin of [false, true]) {
    it.scopedLive(
      `names the cause and leaves nothing behind, ${admin ? "with" : "without"} environment.write`,
      onPrepared(
        (oc, { workspace }) =>
          Effect.gen(function* () {
            const { repo, list } = cases(workspace);
            const node = Environment.node({ nodeId: "abc", cwd: repo });
            // Onboarding makes the workspace a repository, so a folder that is in none lies outside it.
            const noRepo = Environment.worktree({ cwd: tempDir() });
            if (admin)
              list.push(
                [node, "NotFound", /no node "abc"/],
                [noRepo, "InvalidInput", /not in a git repository/],
              );
            else
              list.push(
                [node, "ScopeMissing", /environment\.write/],
                [Environment.directory({ cwd: tempDir() }), "ScopeMissing", /outside the agent's workspace/],
              );
            for (const [environment, tag, message] of list) {
              const sessionKey = unique("refused");
              const error = yield* Effect.flip(oc.runs.run({ input: "hello", environment, sessionKey }));
              expect([error._tag, error.message]).toEqual([tag, expect.stringMatching(message)]);
              expect((yield* Effect.flip(oc.sessions.messages(sessionKey)))._tag).toBe("NotFound");
            }
            expect(worktreesOf(repo)).toBe(0);
          }),
        admin ? { scopes: everyScope } : {},
      ),
    );
  }
});

const { workspace } = await target();
describe.each([
  Environment.directory({ cwd: newRepo(workspace) }),
  Environment.worktree({ cwd: newRepo(workspace) }),
  Environment.scratch(),
])("the $id provider", (provider) => {
  // The further checks need the companion, and `sandbox.test.ts` has them.
  for (const { name, run } of providerConformance(provider, scriptedPrompts).slice(0, 3))
    it.scopedLive(
      name,
      onTarget((oc) => Effect.provideService(run, Runs, oc.runs)),
    );
});
