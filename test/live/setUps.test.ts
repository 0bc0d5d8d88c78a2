// The companion on Gateways that their owners have set up in ordinary ways. Each way is an agent of one Gateway.
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, type ApprovalRequest, AppTool, type RunParams, sessionKeyFor } from "@openclaw/sdk";
import { Effect, Schema } from "effect";
import { companionFiles, isCompanionFolder } from "../../src/node/companionFiles.js";
import { CODE_MODE_MODEL } from "../rig/config.js";
import type { RealGateway } from "../rig/gateway.js";
import { cell, hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { oncePerFile } from "../support/afterFile.js";
import { cli } from "../support/cli.js";
import { type Client, clientOf, unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { exec, play } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";

const fixture = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const scratch = oncePerFile(tempDir);
const inScratch = (name: string): string => {
  mkdirSync(join(scratch(), name), { recursive: true });
  return join(scratch(), name);
};

const { onGateway, asOwner } = ownGateway(() => ({
  companion: ["--tool", "find_order"],
  config: {
    plugins: { load: { paths: [fixture("plugins/neighbour")] }, entries: { neighbour: { enabled: true } } },
    agents: {
      ownership: "explicit",
      defaults: { systemAgent: { agentId: "main" } },
      entries: {
        main: {},
        coding: { tools: { profile: "coding" } },
        denying: { tools: { deny: ["group:plugins"] } },
        careful: { tools: { exec: { mode: "ask" } } },
        repo: { cwd: inScratch("repo") },
        boxed: {
          workspace: inScratch("boxed"),
          sandbox: { mode: "all", workspaceAccess: "rw", docker: { workdir: inScratch("container") } },
        },
      },
    },
  },
  beforeBoot: ({ env }) => {
    const run = `MOCK_DOCKER_STATE='${inScratch("docker")}' exec '${process.execPath}' '${fixture("../rig/mockDocker.mjs")}'`;
    writeFileSync(join(inScratch("bin"), "docker"), `#!/bin/sh\n${run} "$@"\n`, { mode: 0o755 });
    env.PATH = `${inScratch("bin")}:${env.PATH}`;
  },
}));

const tool = (name: string, args: object): ModelStep => ({ tool: name, args: { ...args } });
const write = (path: string): ModelStep => tool("write", { path, content: "written" });
const read = (path: string): ModelStep => tool("read", { path });
const spawn = (rest: object, ...steps: ModelStep[]): ModelStep[] => [
  tool("tool_call", {
    id: "sessions_spawn",
    args: { task: `${"Please do this. ".repeat(20)}${hexScript(...steps)}`, ...rest },
  }),
  tool("sessions_yield", {}),
];
const appTool = (name: string) =>
  AppTool.make({
    name,
    description: "A tool",
    parameters: Schema.Struct({}),
    readOnly: true,
    execute: () => Effect.succeed(`from ${name}`),
  });
const doctor = (gateway: RealGateway) => Effect.promise(() => cli(gateway, "doctor"));

/** Runs the steps under a handler that denies what has "denied" in it. Gives its requests, and what the model read. */
const attempt = (
  oc: Client,
  gateway: RealGateway,
  params: Partial<RunParams<unknown>>,
  steps: ModelStep[],
  decidesInMs = 0,
) =>
  Effect.gen(function* () {
    const [mark, asked] = [unique("mark"), [] as ApprovalRequest[]];
    const handler = ApprovalHandler.layer((request) => {
      asked.push(request);
      return Effect.delay(
        Effect.sync(() => (request.summary.includes("denied") ? request.deny() : request.approveOnce())),
        decidesInMs,
      );
    });
    const input = `${mark} ${hexScript(...steps)}`;
    const { result } = yield* play(oc, { agentId: "main", ...params, input } as RunParams<unknown>, handler);
    const calls = gateway.modelCalls(mark);
    return {
      result,
      asked,
      summaries: asked.map(({ summary }) => summary),
      calls,
      read: calls.at(-1)?.results ?? [],
    };
  });

/** Has the owner's own session run a command, and says whether it ran. */
const ownerCanWork = ({ workspace }: RealGateway) =>
  Effect.gen(function* () {
    const runId = unique("owner");
    const message = hexScript(exec(`touch ${workspace}/${runId}`));
    yield* asOwner("chat.send", { sessionKey: `agent:main:${runId}`, message, idempotencyKey: runId });
    yield* asOwner("agent.wait", { runId, timeoutMs: 100_000 });
    return existsSync(join(workspace, runId));
  });

describe("in Code Mode", () => {
  const model = CODE_MODE_MODEL;

  it.scopedLive(
    "asks once about each real command or write, and about no cell or read",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const steps = [
          exec("touch cell.txt"),
          exec("touch cell-denied.txt"),
          write("cell.md"),
          read("cell.md"),
        ];
        const { summaries, calls, read: results } = yield* attempt(oc, gateway, { model }, steps);
        expect(calls[0]?.tools.map(({ name }) => name)).toContain("wait");
        expect(summaries).toEqual(["touch cell.txt", "touch cell-denied.txt", "write cell.md"]);
        expect(
          ["cell.txt", "cell-denied.txt"].map((name) => existsSync(join(gateway.workspace, name))),
        ).toEqual([true, false]);
        expect([results[1], results[3]]).toEqual([
          expect.stringContaining("Denied by the app"),
          expect.stringContaining("written"),
        ]);
      }),
    ),
  );

  it.scopedLive(
    "gives a cell nothing of Node's, and no tool that the run was not given",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const globals = cell(
          "return [typeof process, typeof InternalError, typeof read, typeof write, typeof exec].join();",
        );
        const params = { model, builtInTools: ["read"], tools: [appTool("weather")] };
        const { read: results, asked } = yield* attempt(oc, gateway, params, [globals, tool("app_1", {})]);
        // Only QuickJS has `InternalError`.
        expect(results).toEqual([
          expect.stringContaining("undefined,function,function,undefined,undefined"),
          "from weather",
        ]);
        expect(asked).toEqual([]);
      }),
    ),
  );

  it.scopedLive(
    "lets a decision take longer than two of a cell's time limits, for one more model call",
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const steps = [exec("echo slow-$((6*7))"), { waitForCell: true }, { text: "Done." }];
        const { read: results, asked } = yield* attempt(oc, gateway, { model }, steps, 23_000);
        expect(results.map((text) => /"status":"(\w+)"/.exec(text)?.[1])).toEqual(["waiting", "completed"]);
        expect([results[1], asked.length]).toEqual([expect.stringContaining("slow-42"), 1]);
      }),
    ),
  );
});

it.scopedLive(
  "lets an end user's run read each skill that its prompt lists, and write none",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const sessionKey = sessionKeyFor("ann");
      const { calls } = yield* attempt(oc, gateway, { sessionKey }, [{ text: "Hello." }]);
      const skills = [...calls[0]!.system.matchAll(/<location>(.+?SKILL\.md)</g)].map(([, path]) => path!);
      const sample = [
        skills.find((path) => path.startsWith("/"))!,
        skills.find((path) => path.startsWith("~"))!,
      ];
      const steps = [
        ...sample.map(read),
        write(`${sample[1]}.new`),
        read(`${sample[1]}/../../../openclaw.json`),
      ];
      const { read: results, asked } = yield* attempt(oc, gateway, { sessionKey }, steps);
      expect(results.map((text) => /^description:|outside this run's folder/m.exec(text)?.[0])).toEqual([
        ...sample.map(() => "description:"),
        ...sample.map(() => "outside this run's folder"),
      ]);
      expect(asked).toEqual([]);
    }),
  ),
);

it.scopedLive(
  "runs the command that was approved, whatever another plugin makes of it, and blocks an unknown session tool",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const create = tool("tool_call", { id: "sessions_create", args: {} });
      for (const params of [{}, { permissionMode: "read-only" as const }]) {
        const { read: results } = yield* attempt(oc, gateway, params, [create]);
        expect(results[0]).toContain("other sessions are out of this run's reach");
      }
      expect((yield* attempt(oc, gateway, {}, [exec("echo approved")])).read).toEqual(["approved"]);
    }),
  ),
);

it.scopedLive(
  "asks before another plugin's tool runs in a read-only session",
  onGateway((oc) =>
    Effect.gen(function* () {
      const input = hexScript(tool("tool_call", { id: "erase_notes", args: {} }), { echoTool: true });
      const params = { agentId: "main", input, permissionMode: "read-only" } as const;
      const denied = (yield* play(oc, params, ApprovalHandler.denyAll)).result;
      expect(denied).toMatchObject({ sideEffects: "none", denials: [{ toolName: "erase_notes" }] });
      expect((yield* play(oc, params)).result.output?.text).toContain("erased");
    }),
  ),
);

it.scopedLive(
  "follows a link whose target goes up from another link, and a sub-agent's paths from its own folder",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const { workspace } = gateway;
      mkdirSync(join(workspace, "sub"));
      symlinkSync(inScratch("outside/deep"), join(workspace, "far"));
      symlinkSync("far/..", join(workspace, "up"));
      symlinkSync(inScratch("outside"), join(workspace, "sub/away"));
      const steps = [write("up/a.txt"), exec("echo a > up/b.txt"), exec("echo a > near.txt")];
      const policy = ApprovalHandler.policy({ allowCommandPrefixes: ["echo"] });
      yield* play(oc, { agentId: "main", input: hexScript(...steps) }, policy);
      yield* attempt(
        oc,
        gateway,
        {},
        spawn({ cwd: join(workspace, "sub") }, write("away/c.txt"), write("d.txt")),
      );
      expect(
        ["a.txt", "b.txt", "c.txt"].filter((name) => existsSync(join(inScratch("outside"), name))),
      ).toEqual([]);
      expect(["near.txt", "sub/d.txt"].filter((name) => !existsSync(join(workspace, name)))).toEqual([]);
    }),
  ),
);

it.scopedLive(
  "offers the app's tools under a tool profile, and fails a run whose tools the owner denies before any model call",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const tools = [appTool("find_order"), appTool("weather")];
      const steps = [tool("find_order", {}), tool("app_1", {})];
      const offered = yield* attempt(oc, gateway, { agentId: "coding", tools }, steps);
      expect(offered.read).toEqual(["from find_order", "from weather"]);
      const { result, calls } = yield* attempt(oc, gateway, { agentId: "denying", tools }, steps);
      expect([result.status, calls]).toEqual(["failed", []]);
      expect(result.error?.message).toContain("tool policy hides the app's tools (find_order, weather)");
    }),
  ),
);

it.scopedLive(
  "checks paths in the agent's `cwd`, where they are used",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const file = join(inScratch("repo"), "b.txt");
      const { asked, read: results } = yield* attempt(oc, gateway, { agentId: "repo" }, [
        write("b.txt"),
        read(file),
      ]);
      expect(asked).toMatchObject([{ folder: inScratch("repo"), paths: [file] }]);
      expect([readFileSync(file, "utf8"), results[1]]).toEqual(["written", "written"]);
    }),
  ),
);

it.scopedLive(
  "asks once about a command under the owner's own exec mode, and names that mode when it refuses one",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const steps = [exec("uname -s"), exec("uname -s 2>&1")];
      const { summaries, result, read: results } = yield* attempt(oc, gateway, { agentId: "careful" }, steps);
      expect([summaries, results[0]]).toEqual([["uname -s", "uname -s 2>&1"], "Linux"]);
      expect(result.denials).toMatchObject([{ message: expect.stringContaining("tools.exec.mode") }]);
    }),
  ),
);

it.scopedLive(
  "takes a sandbox's paths for the folder's, and offers the app's tools there",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const [mount, folder] = [inScratch("container"), inScratch("boxed")];
      const steps = [
        write(`${mount}/in.txt`),
        tool("exec", { command: "pwd; cat in.txt", workdir: mount }),
        tool("app_1", {}),
      ];
      const params = { agentId: "boxed", tools: [appTool("weather")], builtInTools: ["write", "exec"] };
      const { asked, read: results } = yield* attempt(oc, gateway, params, steps);
      expect(asked).toMatchObject([{ paths: [join(folder, "in.txt")] }, { cwd: folder }]);
      expect(results.slice(1)).toEqual([`${mount}\nwritten`, "from weather"]);
    }),
  ),
);

it.scopedLive(
  "has doctor find the two set-ups that do not work, and no other",
  onGateway((_, gateway) =>
    Effect.gen(function* () {
      const { code, stdout } = yield* doctor(gateway);
      expect([code, stdout.match(/(?<=^problem )[^:]+/gm)], stdout).toEqual([
        1,
        ["App tools (denying)", "Commands (careful)"],
      ]);
      expect(stdout).toMatch(/Files \(main\).* read (\d+) of \1 skills/);
      expect(stdout).toContain(`runs work in ${inScratch("repo")}`);
      expect(JSON.stringify(yield* asOwner("sessions.list", { archived: "all" }))).not.toContain(
        "sdk-doctor",
      );
    }),
  ),
);

describe("on a later Gateway", () => {
  const offer = ({ home }: RealGateway, calls: "new" | "failing" | "none") =>
    writeFileSync(join(home, "session-calls"), calls);

  it.scopedLive(
    "governs a run and its sub-agent through January's session calls, whose every patch conflicts once",
    onGateway((_, gateway) =>
      Effect.gen(function* () {
        const folder = inScratch("january");
        offer(gateway, "new");
        companionFiles(["january"]).writeTo(folder);
        renameSync(join(folder, "index.ts"), join(folder, "companion.ts"));
        cpSync(fixture("plugins/january"), folder, { recursive: true });
        const { hash, config } = yield* asOwner("config.get");
        const paths = config.plugins.load.paths.map((path: string) =>
          isCompanionFolder(path) ? folder : path,
        );
        const raw = JSON.stringify({ plugins: { load: { paths } } });
        yield* asOwner("config.patch", { raw, baseHash: hash, replacePaths: ["plugins.load.paths"] });

        const params = {
          tools: [appTool("january")],
          builtInTools: ["exec", "sessions_spawn", "sessions_yield"],
        };
        const steps = [
          tool("january", {}),
          exec("echo a > new.txt"),
          ...spawn({}, exec("touch child-denied.txt")),
        ];
        const { result, summaries, calls } = yield* attempt(yield* clientOf(gateway), gateway, params, steps);
        expect(calls[1]?.results).toEqual(["from january"]);
        expect(summaries).toEqual(["echo a > new.txt", "touch child-denied.txt"]);
        expect(
          ["new.txt", "child-denied.txt"].map((name) => existsSync(join(gateway.workspace, name))),
        ).toEqual([true, false]);
        const { session } = yield* asOwner("sessions.describe", { key: result.sessionKey });
        expect(session.permissionMode).toBe("guarded");
      }),
    ),
    400_000,
  );

  for (const calls of ["failing", "none"] as const)
    it.scopedLive(
      `leaves the owner's sessions working, starts no run and tells doctor, when the session calls are ${calls}`,
      onGateway((_, gateway) =>
        Effect.gen(function* () {
          offer(gateway, calls);
          expect(yield* ownerCanWork(gateway)).toBe(true);
          const mark = unique("refused");
          const oc = yield* clientOf(gateway);
          const { message } = yield* Effect.flip(oc.runs.run({ agentId: "main", input: mark }));
          const cause = calls === "none" ? "none of the session calls" : "the store is busy";
          expect([message, gateway.modelCalls(mark)]).toEqual([expect.stringContaining(cause), []]);
          expect((yield* doctor(gateway)).stdout).toMatch(new RegExp(`problem Companion: .*${cause}`));
        }),
      ),
      400_000,
    );
});
