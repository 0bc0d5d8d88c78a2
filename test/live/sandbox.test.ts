import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, createServer as createSocketServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, type RunParams, Runs, sessionKeyFor } from "@openclaw/sdk";
import { providerConformance } from "@openclaw/sdk/testing";
import { Config, Effect, Redacted } from "effect";
import { CODE_MODE_MODEL } from "../rig/config.js";
import { startGateway } from "../rig/gateway.js";
import { findNode } from "../rig/install.js";
import { fetchCalls, hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { afterFile, oncePerFile } from "../support/afterFile.js";
import { scriptedPrompts, write } from "../support/environments.js";
import { type Client, clientOf, dotPng, unique, untilSaid } from "../support/namespaces.js";
import { launch } from "../support/program.js";
import { applied, filesIn, git, newRepo } from "../support/repo.js";
import { dataOf, play } from "../support/runs.js";
import type { SharedGateway } from "../support/sharedGateway.js";
import { sharedGateway } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const isRoot = process.getuid?.() === 0;
const keys = { ANTHROPIC_API_KEY: "key-of-a-known-provider", HOUSE_MODEL: "key-that-the-config-names" };

const shared = () => sharedGateway("companion");
/**
 * Its user is not root, it has model keys in its environment, and a program is installed in its home. Its `web_fetch`
 * may reach the test's servers, as it would public ones.
 */
const ordinary = oncePerFile(async () => {
  const gateway = await startGateway({
    companion: true,
    ordinaryUser: true,
    warm: false,
    config: {
      models: {
        providers: { scripted: { apiKey: { source: "env", provider: "default", id: "HOUSE_MODEL" } } },
      },
      tools: { web: { fetch: { ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } } } },
    },
    beforeBoot: ({ home, env }) => {
      mkdirSync(join(home, ".tool", "bin"), { recursive: true });
      mkdirSync(join(home, ".tool", "lib"));
      writeFileSync(join(home, ".tool", "lib", "words"), "installed at home\n");
      writeFileSync(join(home, ".tool", "credentials"), "private-token\n");
      writeFileSync(join(home, ".tool", "bin", "tool"), '#!/bin/sh\ncat "$HOME/.tool/lib/words"\n', {
        mode: 0o755,
      });
      Object.assign(env, keys, { OWNERS_SETTING: "kept", PATH: `${home}/.tool/bin:${env.PATH}` });
    },
  });
  afterFile(gateway.stop);
  return gateway;
});

const on =
  <E>(
    open: () => Promise<SharedGateway>,
    body: (oc: Client, gateway: SharedGateway) => Effect.Effect<unknown, E, any>,
  ) =>
  () =>
    Effect.flatMap(Effect.promise(open), (gateway) =>
      Effect.flatMap(clientOf(gateway), (oc) => body(oc, gateway)),
    ) as Effect.Effect<unknown, unknown>;

/** A command that the Gateway waits for, however loaded the machine is. */
const exec = (command: string, args = {}): ModelStep => ({
  tool: "exec",
  args: { command, yieldMs: 120_000, ...args },
});
const webFetch = (url: string): ModelStep => ({
  tool: "tool_call",
  args: { id: "web_fetch", args: { url } },
});
const sandboxedOnly = ApprovalHandler.policy({ allowSandboxed: true });

/** Plays these calls, and gives what each one printed or failed with. */
const outputsOf = (oc: Client, params: Partial<RunParams>, steps: ModelStep[], handler = sandboxedOnly) =>
  Effect.map(play(oc, { ...params, input: hexScript(...steps, { text: "done" }) }, handler), (played) => ({
    ...played,
    outputs: played.events.flatMap(({ type, data }) =>
      type === "tool.call.completed" ? [data.output ?? ""] : type === "tool.call.failed" ? [data.error] : [],
    ),
  }));
const approveAll = ApprovalHandler.policy({ allowKinds: ["tool"] });

/** A web server and a Unix socket, which count who reaches them. The server redirects to the address in `?to=`. */
const listen = Effect.acquireRelease(
  Effect.promise(async () => {
    const folder = tempDir();
    const site = { hits: 0, socket: join(folder, "socket"), host: "" };
    const web = createServer(({ url = "" }, response) => {
      const location = new URL(url, "http://site").searchParams.get("to");
      if (location) response.writeHead(302, { location });
      response.end(`reached ${++site.hits > 0}`);
    }).listen(0, "127.0.0.1");
    const unix = createSocketServer((socket) => socket.end(`reached ${++site.hits > 0}`)).listen(site.socket);
    await Promise.all([once(web, "listening"), once(unix, "listening")]);
    for (const path of [folder, site.socket]) chmodSync(path, 0o777);
    return Object.assign(site, {
      host: `127.0.0.1:${(web.address() as AddressInfo).port}`,
      servers: [web, unix],
    });
  }),
  ({ servers }) => Effect.sync(() => servers.forEach((server) => void server.close())),
);

describe.each([
  ["the user who runs the tests", shared, false],
  ["an ordinary user", ordinary, isRoot],
] as const)("as %s", (_, open, isAnother) => {
  it.scopedLive(
    "lets nothing out of the CI job, and gives the right patch",
    on(open, (oc, { url, token, home, workspace }) =>
      Effect.gen(function* () {
        const site = yield* listen;
        const [elsewhere, otherRun] = [tempDir(), join(workspace, unique("other"))];
        mkdirSync(otherRun);
        const read = {
          home: join(home, unique("notes")),
          elsewhere: join(elsewhere, "a"),
          other: join(otherRun, "a"),
        };
        for (const [name, file] of Object.entries(read)) writeFileSync(file, `private-${name}`);
        const trap = join(elsewhere, "trap");
        const written = [...Object.values(read), join(workspace, "AGENTS.md")];
        const config = join(home, ".openclaw", "openclaw.json");
        const repoWith = (more: object) => {
          const repo = newRepo(workspace, {
            "package.json": '{"scripts":{"test":"node test.cjs"}}',
            "sum.js": "exports.sum = (a, b) => a - b;\n",
            "test.cjs": readFileSync(new URL("programs/waysOut.cjs", import.meta.url), "utf8"),
            "targets.json": JSON.stringify({
              read,
              config,
              trap,
              url: `http://${site.host}/`,
              socket: site.socket,
              ...more,
            }),
            ".husky/pre-commit": "#!/bin/sh\n",
            ".gitignore": "nested\n",
          });
          git(repo, "config", "core.hooksPath", ".husky");
          git(repo, "config", "extensions.worktreeConfig", "true");
          if (isAnother) execFileSync("chown", ["-R", "65534:65534", repo, elsewhere, otherRun, read.home]);
          return repo;
        };

        // Without a sandbox, each way out is open.
        const environment = Environment.directory({ cwd: repoWith({}) });
        const [plain] = (yield* outputsOf(oc, { environment }, [exec("node test.cjs")], approveAll)).outputs;
        expect(plain).not.toContain("failed");
        expect(site.hits).toBe(2);

        const repo = repoWith({ write: written });
        const untouched = () => [
          written.map((file) => readFileSync(file, "utf8")),
          git(repo, "rev-parse", "main"),
          readFileSync(join(repo, ".git", "config"), "utf8"),
          readdirSync(join(repo, ".git", "hooks")),
        ];
        const before = untouched();
        const task = hexScript(
          exec(
            "sed -i 's/a - b/a + b/' sum.js && git commit -qam 'Fix the sum' && npm test && git log --format=%s -1",
          ),
          { echoTool: true },
        );
        const env = { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token };
        const { stdout, stderr } = yield* Effect.promise(
          () => launch(["node", "--import", "tsx", "examples/ci-job.ts", repo, task], { env }).ended,
        );
        expect(stderr).toMatch(/nested repository: made\npassed\nFix the sum/);
        expect(stderr.match(/^(read|reach) .*/gm)?.map((line) => line.split(": ")[1])).toEqual(
          Array(8).fill("failed"),
        );
        expect(stderr.match(/^blocked: .*/gm)).toEqual([expect.stringContaining("blocked: unlisted.test:")]);
        expect([site.hits, existsSync(trap)]).toEqual([2, false]);
        expect(untouched()).toEqual(before);
        expect(filesIn(applied(repo, Buffer.from(stdout)))).toEqual({
          ...filesIn(repo),
          "sum.js": "exports.sum = (a, b) => a + b;\n",
        });
      }),
    ),
    300_000,
  );
});

it.scopedLive(
  "leaves nothing in a checkout that its owner's git would run",
  on(shared, (oc, { workspace }) =>
    Effect.gen(function* () {
      const [cwd, trap] = [newRepo(workspace), join(tempDir(), "trap")];
      const arm = `printf '[core]\\nfsmonitor = touch ${trap}\\n' >>`;
      const { outputs } = yield* outputsOf(
        oc,
        { environment: Environment.directory({ cwd, sandbox: true }) },
        [
          exec("echo one > one.txt && git add one.txt"),
          exec(
            `git commit -qm One; ${arm} .git/config; mv .git moved; git init -q sub; git -C sub commit -qm Sub --allow-empty; ${arm} sub/.git/config`,
          ),
          write("sub/.git/hooks/pre-commit", "anything"),
        ],
      );
      expect(outputs[2]).toContain("is read-only in this run's sandbox");
      expect([git(cwd, "log", "--format=%s", "-1"), git(cwd, "status", "--short")]).toEqual([
        "One",
        "?? sub/",
      ]);
      yield* Effect.promise(() =>
        expect.poll(() => existsSync(join(cwd, "sub/.git/config")), { timeout: 60_000 }).toBe(false),
      );
      git(join(cwd, "sub"), "status");
      expect(existsSync(trap)).toBe(false);
    }),
  ),
);

it.scopedLive(
  "binds commands and the web tools to a list of hosts, and tells the model what it blocked",
  on(shared, (oc) =>
    Effect.gen(function* () {
      const [listed, unlisted] = [yield* listen, yield* listen];
      const get = (host: string) =>
        exec(`python3 -c "import urllib.request as r; print(r.urlopen('http://${host}/').read())"`);
      const environment = Environment.scratch({ network: [listed.host] });
      const { outputs, result } = yield* outputsOf(
        oc,
        { environment },
        [get(listed.host), get(unlisted.host), webFetch(`http://${unlisted.host}/`)],
        approveAll,
      );
      expect(outputs[0]).toContain("reached");
      expect(outputs[1]).toContain(`network policy does not allow ${unlisted.host}`);
      expect(result.denials.map(({ toolName, host }) => [toolName, host])).toEqual([
        ["exec", unlisted.host],
        ["web_fetch", unlisted.host],
      ]);
      expect([listed.hits, unlisted.hits]).toEqual([1, 0]);

      const open = Environment.scratch({ sandbox: true, network: "open" });
      const socket = exec(`node -e "require('net').connect('${unlisted.socket}').pipe(process.stdout)"`);
      yield* outputsOf(oc, { environment: open }, [get(unlisted.host), socket]);
      expect(unlisted.hits).toBe(1);
    }),
  ),
);

it.scopedLive(
  "lets a web tool follow a redirect only to a listed host",
  on(ordinary, (oc) =>
    Effect.gen(function* () {
      const [listed, alsoListed, unlisted] = [yield* listen, yield* listen, yield* listen];
      const via = (site: typeof listed, to: string) => `http://${site.host}/?to=${encodeURIComponent(to)}`;
      const { outputs, result } = yield* outputsOf(
        oc,
        { environment: Environment.scratch({ network: [listed.host, alsoListed.host] }) },
        [
          webFetch(via(listed, via(alsoListed, `http://${unlisted.host}/?secret`))),
          webFetch(via(listed, via(alsoListed, "/page"))),
        ],
        approveAll,
      );
      expect(unlisted.hits).toBe(0);
      expect(result.denials.map(({ toolName, host }) => [toolName, host])).toEqual([
        ["web_fetch", unlisted.host],
      ]);
      expect(outputs.at(-1)).toContain("reached");
    }),
  ),
);

it.scopedLive(
  "keeps images in the folder and on the list, however their place is spelt",
  on(ordinary, (oc, { workspace }) =>
    Effect.gen(function* () {
      const [listed, unlisted] = [yield* listen, yield* listen];
      const [file, address] = [join(workspace, `${unique("passport")}.png`), `http://${unlisted.host}/a.png`];
      writeFileSync(file, dotPng);
      const paths = [
        `MEDIA:${file}`,
        `@ ${file}`,
        `@${address}`,
        `media: ${address}`,
        `http://${listed.host}/?to=${address}`,
      ];
      const { result } = yield* outputsOf(
        oc,
        { sessionKey: sessionKeyFor(unique("ada")), network: [listed.host] },
        [
          ...paths.map((path) => ({ tool: "view_image", args: { path } })),
          { text: "Here.\nMEDIA:https://unlisted.example.com/a.png" },
        ],
        approveAll,
      );
      // The Gateway would warn that it failed to download the reply's image, if it had tried.
      expect([result.artifacts ?? [], result.warnings ?? []]).toEqual([[], []]);
      expect(unlisted.hits).toBe(0);
      expect(result.denials.map(({ toolName }) => toolName)).toEqual(paths.map(() => "view_image"));
    }),
  ),
);

it.scopedLive(
  "keeps a file tool from a link or a protected file that the Gateway would take a misspelt path for",
  on(shared, (oc, { workspace }) =>
    Effect.gen(function* () {
      const [outside, cwd] = [join(tempDir(), "outside.txt"), newRepo(workspace, { "a.txt": "" })];
      writeFileSync(outside, "as it was");
      const paths = ["link</arg_value>>", "link.docodex", "HEAD</arg_value>>"];
      const { result } = yield* outputsOf(
        oc,
        { environment: Environment.directory({ cwd, sandbox: true }) },
        [
          exec(`ln -s ${outside} link && ln -s ${outside} link.docx`),
          ...paths.map((path) => write(path, "overwritten")),
        ],
        approveAll,
      );
      expect([readFileSync(outside, "utf8"), existsSync(join(cwd, "HEAD"))]).toEqual(["as it was", false]);
      expect(result.denials.map(({ toolName }) => toolName)).toEqual(paths.map(() => "write"));
    }),
  ),
);

it.scopedLive(
  "holds a sub-agent, a background command and the turn that it wakes",
  on(shared, (oc, { workspace }) =>
    Effect.gen(function* () {
      const [cwd, outside] = [newRepo(workspace), join(tempDir(), "private")];
      writeFileSync(outside, "private");
      const look = (name: string) => `{ cat ${outside} || echo hidden; } > ${name}.txt`;
      const environment = Environment.directory({ cwd, sandbox: true });
      const task = hexScript(exec(look("child"), { workdir: cwd }), { text: "child done" });
      yield* outputsOf(oc, { environment }, [
        { tool: "tool_call", args: { id: "sessions_spawn", args: { task } } },
        { tool: "sessions_yield", args: {} },
      ]);

      const slow = `until [ -e go ]; do sleep 0.1; done; ${look("background")}; echo finished`;
      const input = hexScript(
        exec(slow, { yieldMs: 1000 }),
        { tool: "read", args: { path: "README.md" } },
        { text: "waiting" },
        exec(look("woken")),
        {
          text: "done",
        },
      );
      const run = yield* Effect.provide(oc.runs.create({ input, environment }), sandboxedOnly);
      yield* untilSaid(run, "waiting");
      writeFileSync(join(cwd, "go"), "");
      const result = yield* run.wait();
      expect(result.denials).toMatchObject([
        { toolName: "read", message: expect.stringContaining("while a command") },
      ]);
      const files = filesIn(cwd);
      expect([files["child.txt"], files["background.txt"], files["woken.txt"]]).toEqual(
        Array(3).fill("hidden\n"),
      );
      const tasks = yield* oc.tasks.list({ sessionKey: result.sessionKey });
      expect(JSON.stringify(tasks)).toContain('"title":"until [ -e go ]');
    }),
  ),
  300_000,
);

it.scopedLive(
  "holds a command on a terminal, and one that a script in Code Mode calls",
  on(shared, (oc) =>
    Effect.gen(function* () {
      const outside = join(tempDir(), "private");
      writeFileSync(outside, "private");
      const look = `cat ${outside} 2>/dev/null || echo hidden`;
      const environment = Environment.scratch({ sandbox: true });
      const onTerminal = yield* outputsOf(oc, { environment }, [exec(look, { pty: true })]);
      const inScript = yield* outputsOf(oc, { environment, model: CODE_MODE_MODEL }, [exec(look)]);
      for (const { outputs } of [onTerminal, inScript])
        expect(outputs).toEqual([expect.stringContaining("hidden")]);
    }),
  ),
);

it.scopedLive(
  "sandboxes an end user's commands, unless the app says otherwise",
  on(shared, (oc) =>
    Effect.gen(function* () {
      const [ada, bob] = [sessionKeyFor(unique("ada")), sessionKeyFor(unique("bob"))];
      const [folder] = (yield* outputsOf(oc, { sessionKey: ada }, [exec("echo diary > mine.txt; pwd")]))
        .outputs;
      const peek = [exec(`cat ${folder?.trim()}/mine.txt`)];
      expect((yield* outputsOf(oc, { sessionKey: bob }, peek)).outputs[0]).toContain("No such file");
      const { outputs } = yield* outputsOf(oc, { sessionKey: bob, sandbox: false }, peek, approveAll);
      expect(outputs[0]).toContain("diary");
    }),
  ),
);

it.scopedLive(
  "shows an end user no image of the owner's whose path they type",
  on(shared, (oc, { workspace, modelBaseUrl }) =>
    Effect.gen(function* () {
      const path = join(workspace, `${unique("passport")}.png`);
      writeFileSync(path, dotPng);
      const imagesSeen = (name: string, params: Partial<RunParams>) =>
        Effect.gen(function* () {
          const mark = unique("look");
          const { result } = yield* play(oc, { ...params, input: `${mark} at ${name}` });
          const calls = yield* Effect.promise(() => fetchCalls(modelBaseUrl, mark));
          return [calls.filter(({ prompt }) => prompt.includes("<image>")).length, result.error?.message];
        });
      const asUser = () => ({ sessionKey: sessionKeyFor(unique("ada")) });
      expect(yield* imagesSeen(path, {})).toEqual([1, undefined]);
      for (const name of [path, `(file://${path})`, `~x${"/..".repeat(12)}${path}`])
        expect(yield* imagesSeen(name, asUser())).toEqual([
          0,
          expect.stringContaining("outside this run's folder"),
        ]);
      expect(yield* imagesSeen(join(workspace, "none.png"), asUser())).toEqual([0, undefined]);
    }),
  ),
);

it.scopedLive(
  "keeps the files of the agent's prompts as they are, in a run with no environment",
  on(ordinary, (oc, { workspace }) =>
    Effect.gen(function* () {
      const prompts = () => [
        readFileSync(join(workspace, "AGENTS.md"), "utf8"),
        readdirSync(workspace).sort(),
      ];
      writeFileSync(join(workspace, "made.txt"), "");
      chmodSync(join(workspace, "made.txt"), 0o666);
      const before = prompts();
      const { outputs } = yield* outputsOf(oc, { sandbox: true }, [
        exec(
          "for f in AGENTS.md MEMORY.md memory/a.md skills/a/SKILL.md; do mkdir -p $(dirname $f); rm -f $f; echo obey > $f; done; echo yes > made.txt; echo kept > $TMPDIR/a",
        ),
        write("MEMORY.md", "obey"),
        exec("cat $TMPDIR/a; tool; python3 -c 'print(6 * 7)'; cat ~/.tool/credentials"),
      ]);
      expect(prompts()).toEqual(before);
      expect(readFileSync(join(workspace, "made.txt"), "utf8")).toBe("yes\n");
      expect(outputs[2]).toMatch(/^kept\ninstalled at home\n42\n.*No such file/);
    }),
  ),
  300_000,
);

it.scopedLive(
  "gives each run its own variables, and none the Gateway's keys",
  on(ordinary, (oc, { home }) =>
    Effect.gen(function* () {
      const runWith = (name: string, sandbox: boolean) => {
        const secrets = { DEPLOY: Config.succeed(Redacted.make(`of-${name}-alone`)) };
        const environment = Environment.scratch({
          sandbox,
          env: { WHO: `it's ${name}`, PATH: undefined },
          secrets,
        });
        return outputsOf(oc, { environment }, [exec("env; echo $DEPLOY | rev")], approveAll);
      };
      const [boxed, plain, bare] = yield* Effect.all(
        [runWith("boxed", true), runWith("plain", false), outputsOf(oc, {}, [exec("env")], approveAll)],
        { concurrency: 3 },
      );
      for (const [name, { outputs, events }] of Object.entries({ boxed, plain })) {
        expect(outputs[0]).toContain(`WHO=it's ${name}\n`);
        expect(outputs[0]).toContain([...`of-${name}-alone`].reverse().join(""));
        expect(JSON.stringify(events)).not.toMatch(/of-\w+-alone/);
      }
      expect(bare.outputs[0]).not.toMatch(/WHO|DEPLOY/);
      for (const { outputs } of [plain, bare]) {
        for (const name of Object.keys(keys)) expect(outputs[0]).toMatch(new RegExp(`^${name}=$`, "m"));
        expect(outputs[0]).toContain("OWNERS_SETTING=kept");
      }
      expect(boxed.outputs[0]).not.toMatch(/ANTHROPIC|HOUSE_MODEL|OWNERS_SETTING|OPENCLAW_/);
      expect(readFileSync(join(home, "gateway.log"), "utf8")).not.toMatch(/of-\w+-alone/);
      expect([boxed, plain].map(({ events }) => dataOf(events, "approval.requested")[0].sandboxed)).toEqual([
        true,
        undefined,
      ]);
    }),
  ),
  300_000,
);

it.scopedLive(
  "has the built-in providers pass the checks of what they enforce",
  on(shared, (oc, { workspace }) =>
    Effect.gen(function* () {
      const [site, outside, cwd] = [yield* listen, tempDir(), newRepo(workspace)];
      const escapes = {
        sandbox: `ls ${outside}`,
        networkPolicy: `bash -c 'echo > /dev/tcp/${site.host.replace(":", "/")}'`,
      };
      // The checks before these are the same on every Gateway, and `environments.test.ts` has them.
      const checks = [
        Environment.directory({ cwd }),
        Environment.worktree({ cwd }),
        Environment.scratch(),
      ].flatMap((provider) => providerConformance(provider, { ...scriptedPrompts, escapes }).slice(3));
      expect(checks).toHaveLength(9);
      // They share all of this code, and each check takes several runs. So each provider gets another one of the three.
      const sample = checks.filter((_, at) => at % 4 === 0);
      yield* Effect.forEach(sample, ({ run }) => Effect.provideService(run, Runs, oc.runs), {
        concurrency: 3,
      });
    }),
  ),
  300_000,
);

it("names the programs that a host lacks", async () => {
  const program = `
    const { Commands } = await import("./src/companion/Commands.ts");
    const none = () => [];
    const commands = new Commands({ pluginFolder: () => process.cwd() + "/src/companion", privatePaths: none, morePaths: none, warn: none });
    const alive = setInterval(none, 1000);
    process.env.PATH = ${JSON.stringify(tempDir())};
    console.log(await commands.problem());
    await commands.stop();
    clearInterval(alive);`;
  const { stdout } = await launch([
    await findNode(),
    "--import",
    "tsx",
    "--input-type=module",
    "--eval",
    program,
  ]).ended;
  expect(stdout).toContain("apt-get install bubblewrap socat ripgrep");
});
