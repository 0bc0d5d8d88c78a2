// What the SDK and the companion decide about a sandbox. `test/live/sandbox.test.ts` shows that a real one holds.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, type RunParams, Runs, sessionKeyFor } from "@openclaw/sdk";
import { type FakeGateway, providerConformance, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Stream } from "effect";
import { keyVariables } from "../../src/companion/gatewayKeys.js";
import { mayReach, targetOf } from "../../src/companion/network.js";
import { tempDir } from "../support/tempDir.js";

type FakeOptions = Omit<FakeGateway.Options, "respond">;

const approveAll = ApprovalHandler.policy({ allowKinds: ["tool"] });
const sandboxedOnly = ApprovalHandler.policy({ allowSandboxed: true, denyCommandPrefixes: ["git push"] });
const endUser = { sessionKey: sessionKeyFor("ada") };
const ls = Step.exec("ls", { output: "listed" });

/** Runs these steps, and gives the result with the output of each call that ran. */
const run = (steps: Step[], params: Partial<RunParams>, fake: FakeOptions = {}, handler = approveAll) =>
  Effect.gen(function* () {
    const handle = yield* (yield* Runs).create({ input: "Go", ...params });
    const result = yield* handle.wait();
    const events = yield* Stream.runCollect(handle.events());
    const outputs = [...events].flatMap(({ type, data }) =>
      type === "tool.call.completed" ? [data.output] : [],
    );
    return { ...result, outputs };
  }).pipe(
    Effect.scoped,
    Effect.provide([
      handler,
      TestOpenClaw.layer(() => [...steps, Step.say("Done.")], {
        gateway: { companion: true, ...fake },
        client: { scopes: ["admin"] },
      }),
    ]),
  );

it.live("allows sandboxed commands, but no other command or tool, and none that a rule denies", () =>
  Effect.gen(function* () {
    const steps = [ls, Step.exec("git push"), Step.tool("image_generate")];
    const boxed = yield* run(steps, { sandbox: true }, {}, sandboxedOnly);
    expect([boxed.outputs, boxed.denials.length]).toEqual([["listed"], 2]);
    expect((yield* run([ls], {}, {}, sandboxedOnly)).outputs).toEqual([]);
  }),
);

it.live.each([
  [{ sandbox: true }, { companion: false }, "sandbox", /lacks the companion/],
  [{ network: "none" }, { companion: false }, "networkPolicy", /lacks the companion/],
  [
    { environment: Environment.scratch({ env: { A: "b" } }) },
    { companion: false },
    "secrets",
    /lacks the companion/,
  ],
  [{ sandbox: true }, { sandbox: false }, "sandbox", /lacks bubblewrap/],
  [{ sandbox: true, permissionMode: "workspace" }, {}, "sandbox", /reviewer/],
  [
    { sandbox: true, environment: Environment.node({ cwd: "/a", nodeId: "b" }) },
    {},
    "sandbox",
    /node provider/,
  ],
] as const)("refuses a run whose policy cannot be enforced (%#)", ([params, fake, feature, why]) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(run([ls], params, fake));
    expect(error).toMatchObject({ _tag: "Unsupported", feature, message: expect.stringMatching(why) });
  }),
);

it.live.each([
  [{ network: ["https://example.com/"] }, /no scheme or path/],
  [{ network: ["*"] }, /expected a host/],
  [{ network: "none", sandbox: false }, /only a sandbox/],
  [{ sandbox: false, environment: Environment.scratch({ sandbox: true }) }, /differ/],
  [{ environment: Environment.scratch({ env: { "A B": "c" } }) }, /only letters, digits/],
  [{ environment: Environment.scratch({ env: { A: "x".repeat(100_001) } }) }, /longer than 100000/],
] as const)("names what is wrong with a policy (%#)", ([params, why]) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(run([ls], params));
    expect(error).toMatchObject({ _tag: "InvalidInput", message: expect.stringMatching(why) });
  }),
);

it.live.each([{ companion: false }, { sandbox: false }])(
  "refuses only an end user's command where the default cannot be enforced: %j",
  (fake) =>
    Effect.gen(function* () {
      const refused = yield* run([ls], endUser, fake);
      expect([refused.status, refused.outputs]).toEqual(["completed", []]);
      expect(JSON.stringify(refused.denials)).toContain("sandbox: false");
      expect((yield* run([ls], { ...endUser, sandbox: false }, fake)).outputs).toEqual(["listed"]);
    }),
);

it.live("binds an end user's commands by default, and the web tools only when asked", () =>
  Effect.gen(function* () {
    const steps = [Step.exec("curl example.com", { reaches: ["example.com"] }), Step.tool("web_search")];
    const refused = (params: object) =>
      Effect.map(run(steps, { ...endUser, ...params }), ({ denials }) =>
        denials.map(({ toolName }) => toolName),
      );
    expect(yield* refused({})).toEqual(["exec"]);
    expect(yield* refused({ sandbox: true })).toEqual(["exec", "web_search"]);
    expect(yield* refused({ network: "open" })).toEqual([]);
  }),
);

it.live("lists each blocked host, and counts its command as one that ran", () =>
  Effect.gen(function* () {
    const fetch = (url: string) => Step.tool("web_fetch", { args: { url } });
    const { denials, sideEffects } = yield* run(
      [
        Step.exec("npm ci", { reaches: ["cdn.example.com", "other.example:80"] }),
        fetch("https://CDN.example.com./a"),
        fetch("https://cdn.example.com@other.example/"),
        fetch("other.example"),
      ],
      { environment: Environment.scratch(), network: [" *.Example.com "] },
    );
    expect(denials.map(({ host }) => host)).toEqual(["other.example:80", "other.example:443", undefined]);
    expect(sideEffects).toBe("possible");
  }),
);

it.live("keeps the other tools inside, also in a mode that asks nobody", () =>
  Effect.gen(function* () {
    const calls = [
      ["read", { path: "/etc/hostname" }],
      ["write", { path: "AGENTS.md" }],
      ["edit", { path: "lib/.git/config" }],
      ["exec", { command: "ls", elevated: true }],
      ["terminal", {}],
      ["sessions_send", { sessionKey: "agent:main:main" }],
      ["write", { path: "notes.md" }],
    ] as const;
    const steps = calls.map(([name, args]) => Step.tool(name, { args }));
    const { denials, outputs } = yield* run(steps, { sandbox: true, permissionMode: "full" });
    expect([denials.length, outputs]).toEqual([6, ["ok"]]);
  }),
);

it.live("reads a secret from a file, and masks it", () =>
  Effect.gen(function* () {
    const file = join(tempDir(), "secret");
    writeFileSync(file, "a-long-secret-value\n");
    const environment = Environment.scratch({ secrets: { DEPLOY: { file } } });
    const { outputs } = yield* run([Step.exec("printenv DEPLOY")], { environment });
    expect(outputs).toEqual([expect.stringMatching(/redacted/i)]);
  }),
);

it.live("has the fake pass the checks of what a provider enforces", () => {
  const escapes = { sandbox: "ls /home", networkPolicy: "curl example.com" };
  const prompts = { write: () => "", stall: "", exec: (command: string) => command, escapes };
  const respond = (input: string) => [
    Step.exec(input, {
      leavesFolder: input === escapes.sandbox,
      reaches: input.startsWith("curl") ? ["example.com"] : [],
    }),
    Step.say("Done."),
  ];
  const checks = providerConformance(Environment.scratch(), prompts).slice(3);
  expect(checks).toHaveLength(3);
  return Effect.forEach(checks, (check) => check.run).pipe(
    Effect.provide(TestOpenClaw.layer(respond, { gateway: { companion: true } })),
  );
});

it.each([
  ["example.com", "http://example.com:81/", true],
  ["example.com", "https://www.example.com/", false],
  ["*.example.com", "https://example.com/", false],
  ["*.example.com", "https://notexample.com/", false],
  ["example.com:443", "https://example.com/", true],
  ["example.com:443", "http://example.com/", false],
  ["[::1]:80", "http://[::1]/", true],
])("with %s listed, %s may be reached: %s", (entry, url, may) => {
  expect(mayReach([entry], targetOf(url) as string)).toBe(may);
});

it("tells the Gateway's keys from its other variables", () => {
  const keys = {
    ACME_API_KEY: "a",
    ACME_API_KEY_2: "b",
    NAMED: "c",
    IN_HEADER: "12345678",
    OPENCLAW_GATEWAY_TOKEN: "d",
  };
  const others = { SHOP_API_KEY: "e", SHORT: "1", OPENCLAW_STATE_DIR: "/state" };
  const own = { apiKey: { source: "env", id: "NAMED" }, headers: { Authorization: "Bearer 12345678" } };
  const found = keyVariables({ ...keys, ...others }, { models: { providers: { own } } }, ["ACME_API_KEY"]);
  expect(found).toEqual(Object.keys(keys));
});
