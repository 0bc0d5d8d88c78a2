import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { Effect } from "effect";
import { afterAll, beforeAll, expect, it } from "vitest";
import { applyConfig, localGateway } from "../../src/cli/localGateway.js";
import { clearedRecords } from "../../src/companion/records.js";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { openWire } from "../rig/wire.js";
import { cli } from "../support/cli.js";

let gateway: RealGateway;
let folder: string;
let written: Record<string, string>;

const read = (name: string) => readFileSync(join(folder, name), "utf8");
const files = () => Object.fromEntries(Object.keys(written).map((name) => [name, read(name)]));
const asOwner = async (method: string, params?: object) => {
  const wire = await openWire(gateway);
  return wire.ok(method, params).finally(wire.close);
};
const running = async (): Promise<string[]> =>
  (await asOwner("plugins.list", {})).plugins
    .filter(({ runtime }: any) => runtime.state === "active")
    .map(({ id }: any) => id)
    .sort();

/** The owner keeps a config with comments and includes outside the state folder, and has a plugin of their own. */
function moveConfig({ home, env }: { home: string; env: Record<string, string> }) {
  folder = join(home, "my config");
  const own = join(home, "own-plugin");
  for (const path of [folder, own]) mkdirSync(path);
  writeFileSync(join(own, "index.js"), 'export default { id: "own", register() {} };');
  writeFileSync(
    join(own, "package.json"),
    '{"name":"own","type":"module","openclaw":{"extensions":["./index.js"]}}',
  );
  writeFileSync(
    join(own, "openclaw.plugin.json"),
    '{"id":"own","activation":{"onStartup":true},"configSchema":{"type":"object"}}',
  );
  const { plugins, tools, ...rest } = JSON.parse(readFileSync(join(home, ".openclaw/openclaw.json"), "utf8"));
  written = {
    "openclaw.json": `// Mine.\n{\n  plugins: { $include: './plugins.json5' }, // See there.\n  tools: {\n    profile: 'full',\n  },${JSON.stringify(rest, null, 2).slice(1)}\n`,
    "plugins.json5": `{\r\n\t/* Written at home. */\r\n\tentries: {\r\n\t\town: { enabled: true },\r\n\t},\r\n\tload: {\r\n\t\tpaths: [\r\n\t\t\t'\${HOME}/own-plugin' // Keep this.\r\n\t\t]\r\n\t}\r\n}\r\n`,
  };
  for (const [name, text] of Object.entries(written))
    writeFileSync(join(folder, name), text, { mode: 0o640 });
  env.OPENCLAW_CONFIG_PATH = join(folder, "openclaw.json");
}

beforeAll(async () => {
  gateway = await startGateway({ warm: false, beforeBoot: moveConfig });
}, 600_000);
afterAll(() => gateway?.stop());

it("says what it would change and why, and changes nothing without a terminal", async () => {
  expect(await cli(gateway, "setup")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/plugins\.load\.paths[\s\S]*Code Mode[\s\S]*whole Gateway[\s\S]*quickjs/),
    stderr: expect.stringContaining("--yes"),
  });
  expect([files(), existsSync(join(folder, "openclaw-sdk"))]).toEqual([written, false]);
});

it("keeps every line of the owner's, and --remove gives the same files back", async () => {
  const before = await running();
  expect(before).toContain("own");
  expect(await cli(gateway, "setup", "--yes", "--keep-settings")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Not done: set tools.codeMode"),
  });
  expect(read("openclaw.json")).toBe(written["openclaw.json"]);
  expect(await cli(gateway, "setup", "--yes", "--tool", "lookup")).toMatchObject({ code: 0, stderr: "" });
  expect(await running()).toEqual([...before, "openclaw-sdk"].sort());
  expect((await asOwner("config.get")).config.tools.codeMode).toEqual({
    enabled: "auto",
    executor: "quickjs",
  });
  expect(
    readdirSync(join(folder, "openclaw-sdk")).filter((name) => name.startsWith("companion-")),
  ).toHaveLength(1);
  for (const [name, text] of Object.entries(written)) {
    expect(read(name).split("\n")).toEqual(expect.arrayContaining(text.split("\n")));
    expect(statSync(join(folder, name)).mode & 0o777).toBe(0o640);
  }

  const { key } = await asOwner("sessions.create", { key: "agent:main:cleared" });
  await cli(gateway, "setup", "--remove", "--yes");
  // This is what a crash leaves: a session without its mode, and the companion's note of it.
  clearedRecords(gateway.env.OPENCLAW_STATE_DIR).write({ version: 1, sessionKey: key });
  expect(await cli(gateway, "setup", "--remove", "--yes")).toMatchObject({ code: 0, stderr: "" });
  expect((await asOwner("sessions.describe", { key })).session.permissionMode).toBe("guarded");
  expect([files(), existsSync(join(folder, "openclaw-sdk")), await running()]).toEqual([
    written,
    false,
    before,
  ]);
}, 600_000);

it("puts the files back if the Gateway rejects a change", async () => {
  const attempt = Effect.flatMap(localGateway, (local) => {
    local.files.set(["plugins", "noSuchSetting"], true);
    return applyConfig(local, "removed");
  });
  const layer = NodeOpenClaw.layer({
    url: gateway.url,
    token: gateway.token,
    scopes: ["admin"],
    stateDir: join(gateway.home, "sdk-state"),
  });
  const { message } = await Effect.runPromise(Effect.flip(Effect.provide(attempt, layer)));
  expect([message, files()]).toEqual([expect.stringMatching(/rejected[\s\S]*noSuchSetting/), written]);
}, 300_000);

it("starts no other plugin on a Gateway that had all of them off", async () => {
  written["plugins.json5"] =
    `{ enabled: false, allow: ['own' /* for later */], load: { paths: ['\${HOME}/own-plugin'] } }`;
  writeFileSync(join(folder, "plugins.json5"), written["plugins.json5"]);
  await expect.poll(running, { timeout: 120_000, interval: 1000 }).toEqual([]);
  expect(await cli(gateway, "setup", "--yes")).toMatchObject({ code: 0, stderr: "" });
  expect(await running()).toEqual(["openclaw-sdk"]);
  expect(await cli(gateway, "setup", "--remove", "--yes")).toMatchObject({ code: 0, stderr: "" });
  expect([files(), await running()]).toEqual([written, []]);
}, 600_000);
