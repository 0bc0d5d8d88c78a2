import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { ConfigProvider, Effect, Layer, Logger, LogLevel } from "effect";
import { gatewaySettings } from "../../../src/node/gatewaySettings.js";
import { ownConfig } from "../../../src/node/local/config.js";
import { startGateway } from "../../../src/node/local/gatewayProcess.js";
import { testedVersion } from "../../../src/node/local/program.js";
import { bindVariables } from "../../../src/node/local/variables.js";
import { manifest } from "../../package/apps.js";
import { PINNED_VERSION } from "../../rig/install.js";
import { outputOf } from "../../support/program.js";
import { tempDir } from "../../support/tempDir.js";

const command = [process.execPath, "test/node/local/stubGateway.mjs"] as const;
const model = "anthropic/claude-opus-5";
const on = (primary: unknown, rest = {}) => ({ agents: { defaults: { model: primary } }, ...rest });
const bound = (config: Record<string, unknown>, values: Record<string, string>): any =>
  Effect.runSync(bindVariables(config, values, (name) => `Set ${name}`));
const reference = (id: string) => ({ source: "env", provider: "default", id });
const placeholder = (name: string) => `$\{${name}}`;

it("has the tested version as its optional peer", () =>
  expect([manifest.peerDependencies.openclaw, manifest.peerDependenciesMeta.openclaw, testedVersion]).toEqual(
    [PINNED_VERSION, { optional: true }, PINNED_VERSION],
  ));

describe("the Gateway's variables", () => {
  it("are the keys of the models in use, under names for which it fetches no plugin", () => {
    const { config, env } = bound(on({ primary: model, fallbacks: ["Google/gemini"] }), {
      ANTHROPIC_API_KEY: "a",
      ANTHROPIC_BASE_URL: "http://127.0.0.1:1",
      GOOGLE_API_KEY: "g",
      OPENAI_API_KEY: "not in use",
      HTTPS_PROXY: "http://127.0.0.1:2",
    });
    expect(env).toEqual({
      OPENCLAW_SDK_SECRET_ANTHROPIC_API_KEY: "a",
      OPENCLAW_SDK_SECRET_GOOGLE_API_KEY: "g",
      HTTPS_PROXY: "http://127.0.0.1:2",
    });
    const agentRuntime = { id: "openclaw" };
    expect(config.models.providers).toEqual({
      anthropic: {
        agentRuntime,
        apiKey: reference("OPENCLAW_SDK_SECRET_ANTHROPIC_API_KEY"),
        baseUrl: "http://127.0.0.1:1",
      },
      google: { agentRuntime, apiKey: reference("OPENCLAW_SDK_SECRET_GOOGLE_API_KEY") },
    });
  });

  it("include those that the config names, in either form", () => {
    const untouched = [`$${placeholder("ESCAPED")}`, placeholder("HOME"), placeholder("OWN")];
    const mine = { apiKey: placeholder("MODEL_API_KEY"), headers: { key: reference("OTHER") }, untouched };
    const { config, env } = bound(
      on("mine/m", { models: { providers: { mine } }, env: { vars: { OWN: "1" } } }),
      {
        MODEL_API_KEY: "m",
        OTHER: "o",
        ESCAPED: "e",
      },
    );
    expect(env).toEqual({ OPENCLAW_SDK_SECRET_MODEL_API_KEY: "m", OPENCLAW_SDK_SECRET_OTHER: "o" });
    expect(config.models.providers.mine).toMatchObject({
      apiKey: placeholder("OPENCLAW_SDK_SECRET_MODEL_API_KEY"),
      headers: { key: reference("OPENCLAW_SDK_SECRET_OTHER") },
      untouched,
    });
  });

  it("leave out the usual key where the config has its own", () => {
    const config = on(model, { models: { providers: { anthropic: { apiKey: "own" } } } });
    expect(bound(config, { ANTHROPIC_API_KEY: "a" })).toMatchObject({ config, secrets: [] });
  });
});

describe("the Gateway's config", () => {
  const place = { state: "/state", companion: "/companion", port: 1, token: "t" };

  it.each([{}, { tools: { codeMode: true } }, { agents: { defaults: { sandbox: { mode: "all" } } } }])(
    "lacks nothing that setup would add to %j",
    (given) => expect(gatewaySettings.flatMap(({ changes }) => changes(ownConfig(given, place)))).toEqual([]),
  );

  it("keeps the caller's choices, but not a way in from outside", () => {
    const chosen = { agents: { defaults: { maxConcurrent: 2, heartbeat: { every: "1h" } } } };
    const gateway = { bind: "lan", auth: { mode: "none", allowTailscale: true } };
    const config: any = ownConfig({ ...chosen, gateway, tools: { codeMode: false } }, place);
    expect(config).toMatchObject({ ...chosen, tools: { codeMode: { enabled: false } } });
    expect([config.gateway.bind, config.gateway.auth]).toEqual(["loopback", { mode: "token", token: "t" }]);
  });

  it("has the settings that setup --print shows", { timeout: 120_000 }, async () => {
    const { plugins: _, ...settings } = JSON.parse(
      await outputOf(["node", "--import", "tsx", "src/cli/main.ts", "setup", "--print"]),
    );
    expect(gatewaySettings.flatMap(({ changes }) => changes(settings))).toEqual([]);
    expect(ownConfig({}, place)).toMatchObject(settings);
  });
});

describe("a start that cannot work", () => {
  const file = join(tempDir(), "file");
  writeFileSync(file, "");

  it.live.each<[object, string, RegExp]>([
    [{ model: undefined }, "InvalidInput", /Invalid model/],
    [{ model: "claude-opus-5" }, "InvalidInput", /a provider and a model/],
    [{ model: "antropic/x" }, "InvalidInput", /no provider "antropic"\. Use one of anthropic/],
    [{ model: "openai/x" }, "InvalidInput", /openai needs a key\. Set the variable OPENAI_API_KEY/],
    [{ config: { a: placeholder("UNSET") } }, "InvalidInput", /refers to UNSET.*Set the variable UNSET/],
    [{ url: "ws://127.0.0.1:1" }, "InvalidInput", /url: there is no such option/],
    [{ scopes: ["all"] }, "InvalidInput", /Invalid scopes/],
    [{ stateDir: join(file, "state") }, "InvalidInput", /stateDir: cannot use .*ENOTDIR/],
    [{ command: "no-such-openclaw" }, "EnvironmentFailed", /npm install openclaw@2026\.9\.6/],
    [{ config: { crash: true } }, "EnvironmentFailed", /did not start[\s\S]*It was given \[redacted\]/],
  ])("names its cause: %j", ([change, tag, message]) =>
    Effect.gen(function* () {
      const error = yield* Layer.build(NodeOpenClaw.layerLocal({ model, command, ...change })).pipe(
        Effect.scoped,
        Effect.withConfigProvider(
          ConfigProvider.fromJson({ ANTHROPIC_API_KEY: "the-key\n", OPENAI_API_KEY: " " }),
        ),
        Effect.flip,
      );
      expect([error._tag, error.message]).toEqual([tag, expect.stringMatching(message)]);
    }),
  );
});

it.live(
  "starts a Gateway again after a crash, and stops it with the scope",
  () =>
    Effect.gen(function* () {
      const [home, state] = [join(tempDir(), "home"), tempDir()];
      const last = yield* Effect.gen(function* () {
        const { url } = yield* startGateway({
          config: {},
          env: {},
          secrets: [],
          hidden: [],
          command,
          home,
          state,
        });
        const ask = Effect.tryPromise(
          async (): Promise<any> => (await fetch(url.replace("ws", "http"))).json(),
        );
        const first = yield* ask;
        expect(
          Object.keys(first.env)
            .filter((name) => !/^(OPENCLAW_|PWD$|OLDPWD$|SHLVL$|_$|__CF)/.test(name))
            .sort(),
        ).toEqual(["HOME", "PATH"]);
        process.kill(first.pid, "SIGKILL");
        const second = yield* ask.pipe(
          Effect.filterOrFail(({ pid }) => pid !== first.pid),
          Effect.delay("50 millis"),
          Effect.eventually,
        );
        expect(second.config).toEqual(first.config);
        return second;
      }).pipe(Effect.scoped, Logger.withMinimumLogLevel(LogLevel.Error));
      expect(() => process.kill(last.pid, 0)).toThrow("ESRCH");
      expect([existsSync(home), readdirSync(state)]).toEqual([false, []]);
    }),
  120_000,
);
