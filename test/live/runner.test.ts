import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Runs } from "@openclaw/sdk";
import { Runner, type RunnerOptions } from "@openclaw/sdk/node";
import { providerConformance } from "@openclaw/sdk/testing";
import { Config, ConfigProvider, Effect, ManagedRuntime } from "effect";
import { merge, modelConfig } from "../rig/config.js";
import { installGateway } from "../rig/install.js";
import { script } from "../rig/scriptedModel.js";
import { afterFile } from "../support/afterFile.js";
import { bytesOf, processesWith, scriptedPrompts, write } from "../support/environments.js";
import { onTarget } from "../support/namespaces.js";
import { launch } from "../support/program.js";
import { applied, commit, filesIn, git, newRepo } from "../support/repo.js";
import { approveAll, dataOf, exec, play } from "../support/runs.js";
import { sharedGateway } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const { node, entry } = await installGateway();
const { modelBaseUrl } = await sharedGateway("open");
const config = modelConfig(modelBaseUrl);
const repo = newRepo(tempDir(), {
  "show.sh":
    'echo "$LISTED $FROM_CONFIG $FROM_FILE [$UNLISTED] $(env | grep -c model-key)"; echo $FROM_FILE > leak.txt; printf "a\\0b" > a.bin',
});
const options: RunnerOptions = { repo, config, command: [node, entry] };

/** Runners make their folders in the temporary one. */
const temporary = tempDir();
const scratch = tempDir();
process.env.TMPDIR = temporary;
const runnerFolders = () => readdirSync(temporary).filter((name) => name.startsWith("openclaw-runner-"));

it.scopedLive(
  "binds variables and secrets to one run, on a Gateway that is gone afterwards",
  onTarget((oc) =>
    Effect.gen(function* () {
      git(repo, "checkout", "--quiet", "-b", "feature");
      commit(repo, { "feature.txt": "feature\n" });
      git(repo, "checkout", "--quiet", "main");
      const file = join(scratch, "secret");
      writeFileSync(file, "file-secret-value\r\n");
      process.env.UNLISTED = "leaked";
      const provider = Runner.provider({
        ...options,
        ref: "feature",
        // The model is reached only if the Gateway got its address.
        config: merge(config, {
          models: { providers: { scripted: { apiKey: `$\{MODEL_API_KEY}`, baseUrl: `$\{MODEL_URL}` } } },
        }) as typeof config,
        secrets: {
          FROM_CONFIG: Config.redacted("KEY"),
          FROM_FILE: { file },
          MODEL_API_KEY: Config.redacted("MODEL_KEY"),
          MODEL_URL: Config.redacted("MODEL_URL"),
        },
        collect: ["trajectory", "workspace"],
      });
      const environment = { ...provider, policy: { ...provider.policy, env: { LISTED: "listed" } } };
      const input = script(exec("sh show.sh"), write("report.md", "# Report"), {
        text: "Here\nMEDIA:./report.md",
      });
      const { run, result, events } = yield* Effect.withConfigProvider(
        play(oc, { input, environment, retain: "never" }),
        ConfigProvider.fromJson({
          KEY: "config-secret-value",
          MODEL_KEY: "model-key-secret-value",
          MODEL_URL: modelBaseUrl,
        }),
      );

      expect(result.warnings).toBeUndefined();
      expect(dataOf(events, "tool.call.completed")[0].output).toBe("listed [redacted] [redacted] [] 0");
      expect([runnerFolders(), processesWith(`openclaw-supervisor ${temporary}`)]).toEqual([[], []]);
      expect(result.artifacts!.map(({ type }) => type).sort()).toEqual([
        "diff",
        "file",
        "log",
        "patch",
        "trajectory",
        "workspace",
      ]);
      expect(filesIn(applied(repo, yield* bytesOf(run, "patch"), "feature"))).toMatchObject({
        "a.bin": "a\0b",
        "leak.txt": "file-secret-value\n",
      });
      expect(String(yield* bytesOf(run, "file"))).toBe("# Report");
      expect(
        execFileSync("tar", ["-xzO", "feature.txt"], {
          input: yield* bytesOf(run, "workspace"),
          encoding: "utf8",
        }),
      ).toBe("feature\n");
      expect(Object.keys(JSON.parse(String(yield* bytesOf(run, "trajectory"))))).toContain("manifest.json");

      const { id } = result.artifacts!.find(({ type }) => type === "patch")!;
      const redacted = yield* oc.artifacts.download(id, { runId: run.id, redact: true });
      const shown = [
        JSON.stringify(events),
        Buffer.from(redacted.bytes),
        yield* bytesOf(run, "log"),
        yield* bytesOf(run, "trajectory"),
      ];
      expect(shown.join()).not.toMatch(/secret-value/);
    }),
  ),
  400_000,
);

it.scopedLive(
  "names the cause of a bad start, and leaves nothing behind",
  onTarget((oc) =>
    Effect.gen(function* () {
      const cases: Array<[Partial<RunnerOptions>, string, RegExp]> = [
        [
          { command: "no-such-openclaw" },
          "EnvironmentFailed",
          /no program no-such-openclaw\.\sInstall OpenClaw/,
        ],
        [{ repo: scratch }, "EnvironmentFailed", /not appear to be a git repository/],
        [{ ref: "nope" }, "EnvironmentFailed", /couldn't find remote ref nope/],
        [{ config: { models: 1 } }, "EnvironmentFailed", /did not start[\s\S]*models/],
        [
          { secrets: { KEY: Config.redacted("UNSET_KEY") } },
          "InvalidInput",
          /secrets\.KEY: its Config has no value/,
        ],
        [{ secrets: { KEY: "plain-value" as any } }, "InvalidInput", /^(?!.*plain-value).*secrets\.KEY/],
        [
          { config: { agents: { defaults: { model: "anthropic/claude-opus-5" } } } },
          "InvalidInput",
          /Add ANTHROPIC_API_KEY to the runner's secrets/,
        ],
      ];
      for (const [change, tag, message] of cases) {
        const error = yield* Effect.flip(
          oc.runs.run({ input: "hello", environment: Runner.provider({ ...options, ...change }) }),
        );
        expect([error._tag, error.message, runnerFolders()]).toEqual([
          tag,
          expect.stringMatching(message),
          [],
        ]);
      }
    }),
  ),
);

it("does the CI job of the example", { timeout: 400_000 }, async () => {
  const [configFile, out] = [join(scratch, "openclaw.json"), join(scratch, "out")];
  writeFileSync(configFile, JSON.stringify(config));
  const PATH = [dirname(node), join(dirname(entry), "..", ".bin"), process.env.PATH].join(":");
  const args = [repo, configFile, script(write("fix.txt", "fixed\n"), { text: "Fixed." }), out];
  const { code, stderr } = await launch(
    [process.execPath, "--import", "tsx", "examples/ci-runner.ts", ...args],
    { env: { PATH } },
  ).ended;
  expect(code, stderr).toBe(0);
  expect(filesIn(applied(repo, Buffer.from(filesIn(out)["changes.patch"]!)))["fix.txt"]).toBe("fixed\n");
});

describe("a shared runner", () => {
  const runtime = ManagedRuntime.make(Runner.layer({ ...options, env: { OF_RUNNER: "runner" } }));
  afterFile(() => runtime.dispose());
  const checksOf = (runner: Parameters<typeof providerConformance>[0]) =>
    providerConformance(runner, {
      ...scriptedPrompts,
      escapes: {
        sandbox: "test -r ../../home/openclaw.json",
        networkPolicy: `node -e "fetch('${modelBaseUrl}/models').then((reply) => process.exit(+!reply.ok))"`,
      },
    });

  for (const [at, { name }] of checksOf(Runner.provider(options)).entries())
    it(
      name,
      () => runtime.runPromise(Effect.flatMap(Runner, (runner) => checksOf(runner)[at]!.run)),
      400_000,
    );

  it("adds a run's policy to its own, and lets a sandboxed command commit", {
    timeout: 400_000,
  }, async () => {
    const command = [
      'echo "$OF_RUNNER $OF_RUN" >seen.txt',
      "git add seen.txt",
      "git -c user.name=Test -c user.email=test@example.com commit --quiet --message Seen",
      "git log --max-count=1 --format=%s >log.txt",
      "test -e ../../source.git || echo hidden >source.txt",
    ].join(" && ");
    const patch = Effect.gen(function* () {
      const environment = { ...(yield* Runner), policy: { env: { OF_RUN: "run" }, sandbox: true } };
      const run = yield* (yield* Runs).create({
        input: scriptedPrompts.exec(command),
        environment,
        retain: "never",
      });
      expect((yield* run.result()).warnings).toBeUndefined();
      return yield* bytesOf(run, "patch");
    }).pipe(Effect.scoped, Effect.provide(approveAll));
    expect(filesIn(applied(repo, await runtime.runPromise(patch)))).toMatchObject({
      "seen.txt": "runner run\n",
      "log.txt": "Seen\n",
      "source.txt": "hidden\n",
    });
  });

  it.scopedLive(
    "serves another Gateway's client too, but takes no key from it",
    onTarget((oc) =>
      Effect.gen(function* () {
        const environment = yield* Effect.promise(() => runtime.runPromise(Runner));
        yield* Effect.provideService(checksOf(environment)[0]!.run, Runs, oc.runs);
        const error = yield* Effect.flip(oc.runs.run({ input: "hello", environment, idempotencyKey: "key" }));
        expect({ ...error }).toMatchObject({ _tag: "Unsupported", feature: "idempotencyKey" });
      }),
    ),
  );
});
