// An app that installed the tarball, and starts a real Gateway of its own.
import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, inject, it } from "vitest";
import { installGateway } from "../rig/install.js";
import { script } from "../rig/scriptedModel.js";
import { processesWith } from "../support/environments.js";
import { launch, root } from "../support/program.js";
import { tempDir } from "../support/tempDir.js";
import { install, newApp, pinned } from "./apps.js";

const { node, entry } = await installGateway();
const [cwd, stateDir, temporary] = [newApp(), join(tempDir(), "my state"), tempDir()];
const key = "the-key-of-the-model";

beforeAll(async () => {
  await install(cwd, inject("tarball"), ...pinned("effect", "zod"));
  copyFileSync(join(root, "test/package/local/app.mjs"), join(cwd, "app.mjs"));
}, 300_000);

/** Starts the app in a network that has only loopback and the scripted model. */
function startApp(runs: object[], { on = node, env = {}, file = "app.mjs" } = {}) {
  const withModel = [
    "test/rig/offline.sh",
    process.execPath,
    "--import",
    "tsx",
    "test/package/local/withModel.ts",
  ];
  return launch([...withModel, cwd, on, file, JSON.stringify({ stateDir, runs })], {
    env: { ANTHROPIC_API_KEY: key, APP_TMPDIR: temporary, ...env },
  });
}
const complaintOf = async (...args: Parameters<typeof startApp>) => (await startApp(...args).ended).stderr;
const exec = (command: string) => ({ tool: "exec", args: { command } });
const homes = () => readdirSync(temporary).filter((name) => name.startsWith("openclaw-local-"));

it("names the next step for a missing key, a missing package and an old Node", async () => {
  expect(await complaintOf([], { env: { ANTHROPIC_API_KEY: "" } })).toMatch(
    /Set the variable ANTHROPIC_API_KEY/,
  );
  expect(await complaintOf([])).toMatch(/npm install openclaw@2026\.9\.6/);
  // This is the package as npm installed it for the other tests.
  symlinkSync(dirname(entry), join(cwd, "node_modules", "openclaw"));
  if (node !== process.execPath)
    expect(await complaintOf([], { on: process.execPath })).toMatch(/24\.16[\s\S]*give only the Gateway one/);
  expect(homes()).toEqual([]);
});

it("runs the README's program with only a key", async () => {
  const [, program] = /```js\n([\s\S]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))!;
  writeFileSync(join(cwd, "hello.mjs"), program!);
  const { code, stdout, stderr } = await startApp([], { file: "hello.mjs" }).ended;
  expect([code, stdout.split("\n")[0], homes()], stderr).toEqual([0, "ok", []]);
});

it("runs an app's tool, stops with a killed app, and keeps its sessions", { timeout: 600_000 }, async () => {
  const sleep = `sleep 500.${Date.now()}`;
  const keyed = {
    sessionKey: "shop",
    idempotencyKey: "first",
    input: script(exec("env >env.txt"), { tool: "app_1", args: { item: "kettle" } }, { echoTool: true }),
  };
  const first = startApp([keyed, { input: script(exec(sleep)) }]);
  if (!(await first.prints(/^\{"runId"/m))) expect.fail((await first.ended).stderr);
  const sleeping = () => processesWith(sleep).filter((line) => /^\S*sleep /.test(line));
  await expect.poll(sleeping, { timeout: 120_000, interval: 1000 }).not.toEqual([]);

  expect(await complaintOf([])).toMatch(/another local Gateway is using .*my state/);

  first.kill();
  const answer = JSON.parse((await first.ended).stdout.split("\n")[0]!);
  expect(answer).toMatchObject({ text: "7 of kettle", looked: ["kettle"] });

  // It starts at once, as under a watcher of files, while the first Gateway is still stopping.
  const second = await startApp([keyed, { sessionKey: "shop", input: "And toasters?" }]).ended;
  expect(second.code, second.stderr).toBe(0);
  const [again, , calls] = second.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(again).toEqual({ ...answer, looked: [] });
  expect(calls).toEqual([{ said: expect.arrayContaining(["7 of kettle"]), results: expect.any(Array) }]);

  await expect
    .poll(() => [...sleeping(), ...processesWith(temporary), ...homes()], { timeout: 60_000, interval: 1000 })
    .toEqual([]);
  expect(readFileSync(join(stateDir, "workspace", "env.txt"), "utf8")).toContain("PATH=");
  const withKey = readdirSync(stateDir, { recursive: true, encoding: "utf8" })
    .map((name) => join(stateDir, name))
    .filter((path) => existsSync(path) && statSync(path).isFile() && readFileSync(path).includes(key));
  expect(withKey).toEqual([]);
});
