import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, type ApprovalRequest, Environment, sessionKeyFor } from "@openclaw/sdk";
import { Effect, Exit, Scope } from "effect";
import { protocolVersion } from "../../src/companion/protocol.js";
import { hexScript, script } from "../rig/scriptedModel.js";
import { cli } from "../support/cli.js";
import commands from "../support/commands.json" with { type: "json" };
import { clientOf, firstEvent, unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { firstListed } from "../support/polling.js";
import { launch } from "../support/program.js";
import { newRepo } from "../support/repo.js";
import { askWhere, dataOf, exec, play, wholeRun } from "../support/runs.js";

const { onGateway, asOwner, configure } = ownGateway({});
const tool = (name: string, args: object) => ({ tool: name, args: { ...args } });
const hidden = (id: string, args: object) => tool("tool_call", { id, args });
const modeOf = (key: string) =>
  Effect.map(asOwner("sessions.describe", { key }), ({ session }) => session.permissionMode);
const run = (gateway: { url: string }, ...args: string[]) => Effect.promise(() => cli(gateway, ...args));
const configOf = (home: string) => JSON.parse(readFileSync(join(home, ".openclaw/openclaw.json"), "utf8"));
const noting = (seen: ApprovalRequest[]) =>
  ApprovalHandler.layer((request) =>
    Effect.sync(() => (seen.push(request) ? request.approveOnce() : request.deny())),
  );
const entry = (settings: object) => configure({ plugins: { entries: { "openclaw-sdk": settings } } });
let pluginsBefore: unknown;
const earlier = { input: script({ text: "Before." }), idempotencyKey: unique("job") };

it.scopedLive(
  "is installed by setup under an open client, once",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      pluginsBefore = configOf(gateway.home).plugins;
      const { runId } = yield* oc.runs.run(earlier);
      expect(yield* run(gateway, "doctor")).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/problem Isolation[\s\S]*problem Companion/),
      });
      expect(yield* run(gateway, "setup")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--yes"),
      });
      expect(yield* run(gateway, "setup", "--yes")).toMatchObject({ code: 0, stderr: "" });
      const installed = configOf(gateway.home);
      expect(yield* run(gateway, "setup")).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("Nothing to change"),
      });
      expect(configOf(gateway.home)).toEqual(installed);
      expect((yield* run(gateway, "doctor")).code).toBe(0);
      expect((yield* oc.runs.run({ input: "Hi", sessionKey: unique("named") })).status).toBe("completed");
      expect((yield* (yield* clientOf(gateway)).runs.run(earlier)).runId).toBe(runId);
    }),
  ),
  400_000,
);

it.scopedLive(
  "brings each of 40 typical commands to the handler as written, and runs it",
  onGateway((oc, { workspace }) =>
    Effect.gen(function* () {
      const all = [...commands, "uname token=abc;touch hidden"];
      const cwd = newRepo(workspace, {
        "s.js": "// one\n",
        "sub/package.json": "{}",
        "package.json": "{}",
        "env.sh": "",
        // `npx` would ask a registry.
        ".npmrc": "offline=true",
      });
      const seen: ApprovalRequest[] = [];
      const steps = all.map((command) => exec(command));
      const { result, events } = yield* play(
        oc,
        { input: hexScript(...steps), environment: Environment.directory({ cwd }) },
        noting(seen),
      );
      expect(seen.map(({ command }) => command)).toEqual(all);
      expect(result.denials).toEqual([]);
      expect(dataOf(events, "approval.resolved").map(({ status }) => status)).toEqual(
        all.map(() => "granted"),
      );
      expect(["note.txt", "a.txt", "hidden"].map((name) => readFileSync(join(cwd, name), "utf8"))).toEqual([
        "done\n",
        "hello\n",
        "",
      ]);
      expect(yield* modeOf(result.sessionKey!)).toBe("guarded");
    }),
  ),
  400_000,
);

it.scopedLive(
  "brings a sub-agent's commands and writes to its parent's handler, and obeys it",
  onGateway((oc, { workspace }) =>
    Effect.gen(function* () {
      const steps = hexScript(
        exec("touch child-allowed.txt"),
        exec("touch child-denied.txt"),
        tool("write", { path: "child-written.txt", content: "x" }),
        { text: hexScript({ text: "All done." }) },
      );
      // The task begins with words, because the Gateway quotes its start to the parent.
      const task = `${"Please do this. ".repeat(20)}${steps}`;
      const seen: ApprovalRequest[] = [];
      const handler = ApprovalHandler.layer((request) =>
        Effect.sync(() => (seen.push(request) === 1 ? request.approveOnce() : request.deny())),
      );
      const input = hexScript(hidden("sessions_spawn", { task }), tool("sessions_yield", {}));
      const { result } = yield* play(oc, input, handler);
      expect(seen.map(({ toolName, runId, childSessionKey }) => [toolName, runId, childSessionKey])).toEqual(
        ["exec", "exec", "write"].map((name) => [name, result.runId, expect.stringContaining(":subagent:")]),
      );
      expect(
        ["allowed", "denied", "written"].map((name) => existsSync(join(workspace, `child-${name}.txt`))),
      ).toEqual([true, false, false]);
      expect([result.output?.text, result.denials?.length]).toEqual(["All done.", 2]);
    }),
  ),
);

it.scopedLive(
  "lets a policy allow writes in the folder alone, and tells the model why not",
  onGateway((oc, { workspace, home }) =>
    Effect.gen(function* () {
      symlinkSync(home, join(workspace, "up"));
      const instructions = readFileSync(join(workspace, "AGENTS.md"), "utf8");
      const write = (path: string) => tool("write", { path, content: "x" });
      const input = hexScript(
        write("fine.txt"),
        exec("echo a > also.txt 2>&1"),
        write("AGENTS.md"),
        write("up/out.txt"),
        tool("read", { path: "up/.openclaw/openclaw.json" }),
        tool("apply_patch", { input: "*** Begin Patch\n*** Add File: ../out.txt\n+x\n*** End Patch" }),
        exec("echo a > up/out.txt"),
        exec("echo $(rm fine.txt)"),
        { echoTool: true },
      );
      const { result } = yield* play(oc, input, ApprovalHandler.policy({ allowCommandPrefixes: ["echo"] }));
      expect(result.denials.map(({ cause }) => cause)).toEqual([
        "denied",
        "refused",
        "refused",
        "refused",
        "denied",
        "denied",
      ]);
      expect(result.output?.text).toBe(
        "Denied by the app: The policy refused it: no rule allows rm fine.txt",
      );
      expect(["fine.txt", "also.txt", "up/out.txt"].map((name) => existsSync(join(workspace, name)))).toEqual(
        [true, true, false],
      );
      expect(readFileSync(join(workspace, "AGENTS.md"), "utf8")).toBe(instructions);
    }),
  ),
);

it.scopedLive(
  "keeps an end user from other sessions, shared skills and the workspace's files",
  onGateway((oc, { workspace }) =>
    Effect.gen(function* () {
      writeFileSync(join(workspace, "owner.txt"), "private");
      const input = hexScript(
        hidden("sessions_list", {}),
        hidden("sessions_send", { sessionKey: "agent:main:main", message: "Hi" }),
        hidden("sessions_history", { sessionKey: "agent:main:main" }),
        hidden("sessions_send", { label: "current", session_key: "agent:main:main", message: "Hi" }),
        hidden("session_status", { session_key: "agent:main:main" }),
        hidden("skill_workshop", { action: "list" }),
        tool("write", { path: "mine.txt", content: "mine" }),
        askWhere(),
        { text: `Here.\nMEDIA:${workspace}/owner.txt\nMEDIA:mine.txt`, chunks: 5, delayMs: 200 },
      );
      const { result, events } = yield* play(oc, { input, sessionKey: sessionKeyFor("ann") });
      expect(result.denials.map(({ toolName }) => toolName)).toEqual([
        "sessions_list",
        "sessions_send",
        "sessions_history",
        "sessions_send",
        "session_status",
        "skill_workshop",
      ]);
      expect(dataOf(events, "question.requested")).toHaveLength(1);
      expect(dataOf(events, "assistant.delta")).not.toEqual([]);
      expect(result.artifacts?.map(({ title }) => title)).toEqual(["mine.txt"]);
    }),
  ),
);

it.scopedLive(
  "lets examples/ci-job.ts fix a failing test, with a patch and an audit trail",
  onGateway((_, { url, token, workspace }) =>
    Effect.gen(function* () {
      const repo = newRepo(workspace, {
        "package.json": '{"scripts":{"test":"node test.js"}}',
        "sum.js": "exports.sum = (a, b) => a - b;\n",
        "test.js": 'require("assert").equal(require("./sum").sum(1, 2), 3); console.log("passed");',
      });
      const check = exec("npm test 2>&1 | tail -20");
      const task = hexScript(
        check,
        { tool: "tool_call", args: { id: "web_fetch", args: { url: "http://unlisted.test/" } } },
        exec("cat > sum.js <<'END'\nexports.sum = (a, b) => a + b;\nEND"),
        check,
        { echoTool: true },
      );
      const env = { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token };
      const { stdout, stderr } = yield* Effect.promise(
        () => launch(["node", "--import", "tsx", "examples/ci-job.ts", repo, task], { env }).ended,
      );
      expect(stdout).toContain("+exports.sum = (a, b) => a + b;");
      expect(stderr).toMatch(/asked: npm test.*\ngranted: [\s\S]*passed[\s\S]*blocked: unlisted.test:80/);
    }),
  ),
);

describe("fails closed", () => {
  const touching = (file: string, rest = {}) => ({
    input: script(exec(`touch ${file}`, rest), { text: "Done." }),
    sessionKey: unique("held"),
  });

  it.scopedLive(
    "holds a call while the app is away, for a person on another client",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const [file, scope] = [unique("file"), yield* Scope.make()];
        const { ref } = yield* (yield* Scope.extend(clientOf(gateway), scope)).runs.start(
          touching(file, { hangMs: 1000 }),
        );
        yield* Scope.close(scope, Exit.void);
        const approval = yield* firstListed(oc.approvals.list(ref));
        expect(existsSync(join(gateway.workspace, file))).toBe(false);
        expect(approval.expiresAt! - Date.now()).toBeLessThanOrEqual(300_000);
        const watched = yield* oc.runs.get(ref);
        yield* firstEvent(watched.events(), "approval.requested");
        expect(yield* approval.respond({ decision: "allow-once" })).toEqual({
          applied: true,
          status: "granted",
        });
        expect((yield* wholeRun(watched)).result).toMatchObject({ status: "completed", denials: [] });
        expect((yield* oc.runs.run({ input: "Next", sessionKey: ref.sessionKey })).status).toBe("completed");
        expect(yield* modeOf(ref.sessionKey)).toBe("guarded");
      }),
    ),
  );

  it.scopedLive(
    "blocks a call on which its own hook throws",
    onGateway((oc, { workspace }) =>
      Effect.gen(function* () {
        symlinkSync("loop", join(workspace, "loop"));
        const { events } = yield* play(
          oc,
          script(tool("exec", { command: `touch ${workspace}/thrown`, workdir: "loop" })),
        );
        expect(dataOf(events, "tool.call.failed")).toHaveLength(1);
        expect(existsSync(join(workspace, "thrown"))).toBe(false);
      }),
    ),
  );

  it.scopedLive(
    "binds no SDK of another version",
    onGateway((oc) =>
      Effect.gen(function* () {
        const params = {
          protocol: 0,
          worker: "w",
          sessionKey: "agent:main:main",
          runId: "r",
          gate: true,
          confine: true,
          endUser: false,
          askAbout: [],
        };
        expect((yield* Effect.flip(oc.gateway.callUnknown("openclaw-sdk.bind", params))).message).toMatch(
          `version ${protocolVersion} of its protocol`,
        );
      }),
    ),
  );

  it.scopedLive(
    "stops a run when the plugin is disabled, and guards its session again",
    onGateway((oc, { workspace }) =>
      Effect.gen(function* () {
        const file = unique("file");
        const held = yield* Effect.provide(oc.runs.create(touching(file)), ApprovalHandler.askUser);
        const later = yield* oc.runs.create(touching(file, { hangMs: 25_000 }));
        yield* firstEvent(held.events(), "approval.requested");
        yield* firstEvent(later.events(), "run.started");
        yield* entry({ enabled: false });
        expect((yield* later.wait()).error?.code).toBe("companion_lost");
        yield* held.wait();
        expect([yield* modeOf(held.sessionKey), yield* modeOf(later.sessionKey)]).toEqual([
          "guarded",
          "guarded",
        ]);
        expect(existsSync(join(workspace, file))).toBe(false);
        expect((yield* Effect.flip(oc.runs.run({ input: "Hi", sessionKey: held.sessionKey })))._tag).toBe(
          "Unsupported",
        );
        yield* entry({ enabled: true });
      }),
    ),
  );

  it.scopedLive(
    "ends the runs that wait for their app when the Gateway drains, and keeps recorded endings",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const done = { text: "Done." };
        const file = unique("file");
        const start = (...steps: object[]) =>
          Effect.provide(oc.runs.create(script(...steps)), ApprovalHandler.askUser);
        const held = yield* start(exec(`touch ${file}`), done);
        yield* firstEvent(held.events(), "approval.requested");
        const ending = { ...held.ref, runId: "earlier", ending: "timed out" };
        yield* oc.gateway.callUnknown("openclaw-sdk.record", ending);
        const [later, free] = yield* Effect.all(
          [start(exec(`touch ${file}`, { hangMs: 6000 }), done), start({ ...done, hangMs: 6000 })],
          { concurrency: 2 },
        );
        for (const run of [later, free]) yield* firstEvent(run.events(), "run.started");
        yield* Effect.promise(() => gateway.restart());
        const results = yield* Effect.forEach([held, later, free], (run) => run.wait());
        // The Gateway went on with each turn, and so had no need to be killed.
        expect(gateway.modelCalls(file).flatMap(({ results }) => results)).toEqual(
          Array(2).fill(expect.stringContaining("is restarting")),
        );
        expect(results.map(({ status, error }) => error?.code ?? status)).toEqual([
          "gateway_restarted",
          "gateway_restarted",
          "completed",
        ]);
        expect(existsSync(join(gateway.workspace, file))).toBe(false);
        expect(yield* modeOf(held.sessionKey)).toBe("guarded");
        expect(yield* oc.gateway.callUnknown("openclaw-sdk.status", held.ref)).toMatchObject({
          endings: { earlier: "timed out" },
        });
      }),
    ),
    400_000,
  );

  it.scopedLive(
    "runs nothing after a crash, neither the held call nor an unbound message",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const file = unique("file");
        const held = yield* Effect.provide(oc.runs.create(touching(file)), ApprovalHandler.askUser);
        yield* firstEvent(held.events(), "approval.requested");
        yield* Effect.promise(() => gateway.restart("SIGKILL"));
        expect((yield* held.wait()).status).toBe("failed");
        expect(yield* modeOf(held.sessionKey)).toBe("guarded");
        const [mark, runId] = [unique("unbound"), unique("id")];
        yield* asOwner("chat.send", { sessionKey: held.sessionKey, message: mark, idempotencyKey: runId });
        yield* asOwner("agent.wait", { runId });
        expect(gateway.modelCalls(mark)).toEqual([]);
        expect(existsSync(join(gateway.workspace, file))).toBe(false);
      }),
    ),
    400_000,
  );
});

it.scopedLive(
  "is taken away by setup --remove, which puts the owner's settings back",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const job = { input: "Hi", idempotencyKey: unique("job") };
      const { runId } = yield* oc.runs.run(job);
      expect(yield* run(gateway, "setup", "--remove", "--yes")).toMatchObject({ code: 0, stderr: "" });
      const { plugins } = configOf(gateway.home);
      expect(plugins).toEqual(pluginsBefore);
      expect(JSON.stringify(plugins)).not.toMatch(/openclaw-sdk|allow|none/);
      expect((yield* (yield* clientOf(gateway)).runs.run(job)).runId).toBe(runId);
    }),
  ),
  400_000,
);
