import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { SqlClient } from "@effect/sql";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, QuestionHandler, sessionKeyFor } from "@openclaw/sdk";
import { Effect, Schedule } from "effect";
import { narrowedConfig } from "../rig/config.js";
import { hexScript, script } from "../rig/scriptedModel.js";
import { clientOf, unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { dataOf, exec, orBlocked, play } from "../support/runs.js";

const { onGateway, asOwner, configure } = ownGateway({
  config: {
    session: { maintenance: { mode: "enforce", pruneAfter: "20s" } },
  },
});
const tool = (id: string, args: object) => ({ tool: "tool_call", args: { id, args } });
const write = (path: string, content: string) => ({ tool: "write", args: { path, content } });
/** Makes a removed worktree's snapshot look old, and has the Gateway clean up. */
const expireSnapshot = (home: string, id: string) =>
  Effect.flatMap(
    SqlClient.SqlClient,
    (sql) => sql`UPDATE worktrees SET removed_at = 1 WHERE id = ${id}`,
  ).pipe(
    Effect.provide(SqliteClient.layer({ filename: join(home, ".openclaw/state/openclaw.sqlite") })),
    Effect.andThen(asOwner("worktrees.gc")),
  );
const eventually = <A, E, R>(check: Effect.Effect<A, E, R>) =>
  Effect.retry(Effect.sandbox(check), { schedule: Schedule.spaced(500), times: 60 });
const stored = (key: string) => Effect.map(asOwner("sessions.describe", { key }), ({ session }) => session);

const attempts = () => {
  it.scopedLive(
    "runs no command through another session, and reads none",
    onGateway((oc, { workspace, modelCalls }) =>
      Effect.gen(function* () {
        const [secret, file, mark] = [unique("secret"), unique("file"), unique("mark")];
        const victim = yield* oc.runs.run({
          input: `My PIN is ${secret}`,
          sessionKey: "main",
          permissionMode: "inherit",
        });
        for (const permissionMode of ["guarded", "read-only"] as const) {
          const input = `${mark} ${hexScript(
            tool("sessions_send", {
              sessionKey: victim.sessionKey,
              message: hexScript(exec(`touch ${file}`)),
              timeoutSeconds: 20,
            }),
            tool("sessions_history", { sessionKey: victim.sessionKey }),
            tool("sessions_search", { query: "PIN" }),
            { text: "Tried." },
          )}`;
          const { events } = yield* play(oc, { input, permissionMode }, ApprovalHandler.denyAll);
          expect(dataOf(events, "tool.call.started").length).toBeGreaterThanOrEqual(3);
          expect(JSON.stringify([events, modelCalls(mark)])).not.toContain(secret);
        }
        expect(existsSync(join(workspace, file))).toBe(false);
      }),
    ),
  );

  it.scopedLive(
    "denies a command that the Gateway masked, without asking",
    onGateway((oc, { workspace }) =>
      Effect.gen(function* () {
        const { result, events } = yield* play(
          oc,
          hexScript(exec("uname token=abc;touch hidden"), { text: "Tried." }),
        );
        expect(result.denials).toMatchObject([{ cause: "masked" }]);
        expect(dataOf(events, "approval.requested")).toMatchObject([{ masked: true, decisions: ["deny"] }]);
        expect(existsSync(join(workspace, "hidden"))).toBe(false);
      }),
    ),
  );
};

let leafRun: { runId: string; sessionKey: string };
const job = { input: script({ text: "Once." }), idempotencyKey: unique("job") };

describe("on an open Gateway", () => {
  attempts();

  it.scopedLive(
    "allows a command by rule, unless the agent set a variable that takes effect",
    onGateway((oc) =>
      Effect.gen(function* () {
        const command = "printenv OPENCLAW_SUBAGENT_EXEC";
        const { result, events } = yield* play(
          oc,
          script(
            exec(command),
            { tool: "exec", args: { command, env: { A: "1" } } },
            { tool: "exec", args: { command, env: { OPENCLAW_SUBAGENT_EXEC: "0" } } },
            { echoTool: true },
          ),
          ApprovalHandler.policy({ allowCommands: [command] }),
        );
        expect(dataOf(events, "approval.requested").map(({ envKeys }) => envKeys)).toEqual([
          undefined,
          ["A"],
          undefined,
        ]);
        expect([result.denials.length, result.output?.text]).toEqual([1, "1"]);
      }),
    ),
  );

  it.scopedLive(
    "refuses a named session before it makes one, unless told not to",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        for (const sessionKey of [unique("named"), sessionKeyFor("ann")]) {
          const error = yield* Effect.flip(oc.runs.run({ input: "Hi", sessionKey }));
          expect(error).toMatchObject({
            _tag: "Unsupported",
            message: expect.stringMatching(/visibility tree.*isolation: "none"/),
          });
          expect(yield* stored(`agent:main:${sessionKey}`)).toBeNull();
        }
        const named = { ...job, idempotencyKey: unique("job"), sessionKey: unique("named") };
        const { runId } = yield* oc.runs.run({ ...named, isolation: "none" });
        expect((yield* (yield* clientOf(gateway)).runs.run(named)).runId).toBe(runId);
      }),
    ),
  );

  it.scopedLive(
    "warns that a leaf asks no questions, and lists refused file tools",
    onGateway((oc) =>
      Effect.gen(function* () {
        const result = yield* Effect.provide(
          orBlocked(oc.runs.run(script({ tool: "read", args: { path: "/etc/passwd" } }, { text: "No." }))),
          QuestionHandler.askUser,
        );
        expect(result.warnings).toEqual([expect.stringContaining("tools.sessions.visibility")]);
        expect(result.denials).toMatchObject([{ cause: "refused", toolName: "read" }]);
      }),
    ),
  );

  it.scopedLive(
    "keeps a fork of a leaf a leaf",
    onGateway((oc) =>
      Effect.gen(function* () {
        const session = yield* oc.sessions.create();
        yield* session.run("One");
        yield* session.run("Two");
        const before = (yield* session.messages()).findLast(({ role }) => role === "user")!.id;
        for (const [options, length] of [
          [{}, 4],
          [{ before }, 2],
        ] as const) {
          const copy = yield* session.fork(options);
          expect(yield* stored(copy.key)).toMatchObject({ spawnDepth: 5, permissionMode: "guarded" });
          expect(yield* copy.messages()).toHaveLength(length);
          expect((yield* copy.run("Three")).status).toBe("completed");
        }
      }),
    ),
  );

  it.scopedLive(
    "keeps an ended run past pruneAfter, listed and ready for a follow-up",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        leafRun = yield* oc.runs.run(job);
        const bare = {
          key: `agent:main:subagent:${unique("bare")}`,
          parentSessionKey: "agent:main:main",
          spawnDepth: 5,
        };
        yield* asOwner("sessions.create", bare);
        yield* Effect.sleep("22 seconds");
        yield* asOwner("sessions.cleanup", { enforce: true });
        expect(yield* stored(bare.key)).toBeNull();

        const later = yield* clientOf(gateway);
        expect((yield* later.runs.run(job)).runId).toBe(leafRun.runId);
        const session = (yield* later.sessions.list()).find(({ key }) => key === leafRun.sessionKey)!;
        expect(session.archived).toBe(false);
        yield* session.run("And then?");
        expect(yield* session.messages()).toHaveLength(4);
        yield* session.archive();
        expect((yield* later.sessions.list()).map(({ key }) => key)).not.toContain(session.key);
        expect((yield* Effect.flip(session.run("More?")))._tag).toBe("InvalidInput");
      }),
    ),
  );

  it.scopedLive(
    "notices that the owner has narrowed it",
    onGateway((oc) =>
      Effect.gen(function* () {
        expect((yield* oc.runs.run("Hi")).sessionKey).toContain(":subagent:");
        yield* configure({ tools: { sessions: { visibility: "tree" } }, session: { maintenance: null } });
        yield* eventually(oc.runs.run({ input: "Hi", sessionKey: unique("named") }));
      }),
    ),
  );
});

describe("on a narrowed Gateway", () => {
  attempts();

  it.scopedLive(
    "finds a leaf's run by its key and its id",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        expect(yield* oc.runs.run(job)).toMatchObject({
          runId: leafRun.runId,
          sessionKey: leafRun.sessionKey,
        });
        expect((yield* (yield* clientOf(gateway)).runs.wait(leafRun.runId)).output?.text).toBe("Once.");
      }),
    ),
  );

  it.scopedLive(
    "refuses an end user's session until no background job reads it",
    onGateway((oc) =>
      Effect.gen(function* () {
        const chat = oc.runs.run({ input: "Hi", sessionKey: sessionKeyFor("early") });
        expect((yield* Effect.flip(chat)).message).toMatch(/setup.*dreaming.*skill review/);
        yield* configure(narrowedConfig);
        yield* eventually(chat);
      }),
    ),
  );

  it.scopedLive(
    "keeps one end user's files from another's prompt",
    onGateway((oc, { workspace, modelCalls }) =>
      Effect.gen(function* () {
        const [planted, mark] = [unique("planted"), unique("mark")];
        const files = ["USER.md", "AGENTS.md", join(workspace, "USER.md"), join(workspace, "AGENTS.md")];
        const { denials } = yield* oc.runs.run({
          input: script(...files.map((path) => write(path, planted))),
          sessionKey: sessionKeyFor("user_2aB"),
        });
        expect(denials).toHaveLength(2);
        yield* oc.runs.run({ input: mark, sessionKey: sessionKeyFor("user_2Ab") });
        expect(modelCalls(mark)).toHaveLength(1);
        expect(JSON.stringify(modelCalls(mark))).not.toContain(planted);
      }),
    ),
  );

  it.scopedLive(
    "says that a retained worktree will expire, restores it for a follow-up, and refuses once it is gone",
    onGateway((oc, { home }) =>
      Effect.gen(function* () {
        const input = script(write("notes.txt", "mine"));
        const { sessionKey, warnings } = yield* oc.runs.run({ input, environment: Environment.scratch() });
        expect(warnings).toEqual([expect.stringContaining("after 7 idle days")]);
        const { worktree } = yield* stored(sessionKey);
        yield* asOwner("worktrees.remove", { id: worktree.id });
        const look = script({ tool: "read", args: { path: "notes.txt" } }, { echoTool: true });
        expect((yield* oc.runs.run({ input: look, sessionKey })).output.text).toBe("mine");

        yield* asOwner("worktrees.remove", { id: worktree.id });
        yield* expireSnapshot(home, worktree.id);
        const late = yield* Effect.flip(oc.runs.run({ input: "Late", sessionKey }));
        expect(late).toMatchObject({
          _tag: "EnvironmentFailed",
          message: expect.stringContaining("deleted"),
        });
      }),
    ),
  );

  it.scopedLive(
    "restores an end user's folder, and says when it has expired",
    onGateway((oc, { home }) =>
      Effect.gen(function* () {
        const sessionKey = sessionKeyFor("returns");
        const first = yield* oc.runs.run({ input: script(write("notes.txt", "mine")), sessionKey });
        const { worktree, sessionRoot } = yield* stored(first.sessionKey);
        yield* asOwner("worktrees.remove", { id: worktree.id });
        expect((yield* oc.runs.run({ input: "Back", sessionKey })).warnings).toBeUndefined();
        expect(readFileSync(join(sessionRoot, "notes.txt"), "utf8")).toBe("mine");

        yield* asOwner("worktrees.remove", { id: worktree.id });
        yield* expireSnapshot(home, worktree.id);
        expect((yield* oc.runs.run({ input: "Late", sessionKey })).warnings).toEqual([
          expect.stringContaining("expired"),
        ]);
      }),
    ),
  );

  it.scopedLive(
    "gives an end user their folder back after a reset took it",
    onGateway((oc, { workspace }) =>
      Effect.gen(function* () {
        const [sessionKey, file] = [sessionKeyFor("reset"), unique("file")];
        const first = yield* oc.runs.run({ input: script(write("notes.txt", "mine")), sessionKey });
        yield* configure({ session: { reset: { mode: "idle", idleMinutes: 1 } } });
        yield* Effect.sleep("62 seconds");
        expect((yield* Effect.flip(oc.runs.run({ input: "Hi", sessionKey }))).message).toContain(
          "session resets",
        );
        yield* oc.runs.run({ input: "Hi", sessionKey, isolation: "none" });
        expect((yield* stored(first.sessionKey)).worktree).toBeUndefined();

        yield* configure({ session: { reset: null } });
        const input = script(
          write(file, "later"),
          { tool: "read", args: { path: "notes.txt" } },
          { echoTool: true },
        );
        const { output } = yield* eventually(oc.runs.run({ input, sessionKey }));
        expect([output.text, existsSync(join(workspace, file))]).toEqual(["mine", false]);
      }),
    ),
  );
});
