// The README's first program, unchanged, at each stage that a new owner's Gateway goes through.
import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { CODE_MODE_MODEL } from "../rig/config.js";
import { installCompanion, startGateway } from "../rig/gateway.js";
import { teach } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { blocksOf, projectWith } from "../support/docPages.js";
import { unique } from "../support/namespaces.js";
import { exec } from "../support/runs.js";

const prompt = "Run the tests and sum up what fails";
const program = projectWith({ "main.mts": blocksOf("README.md")[0]! });
const gateway = await startGateway();
afterFile(gateway.stop);
const inWorkspace = (name: string) => join(gateway.workspace, name);

/** Runs the Gateway's own `openclaw config`, and waits until the change is in force. */
async function config(...args: string[]): Promise<void> {
  await promisify(execFile)(gateway.node, [gateway.entry, "config", ...args], { env: gateway.env });
  const written = JSON.parse(readFileSync(join(gateway.home, ".openclaw/openclaw.json"), "utf8"));
  const settingsOf = ({ agents, tools }: any) => [agents.defaults.model, tools.codeMode];
  const wire = await openWire(gateway);
  const state = async () => {
    const { sourceConfig, configRevisionHash, appliedConfigHash } = await wire.ok("config.get");
    return [settingsOf(sourceConfig), configRevisionHash === appliedConfigHash];
  };
  await expect.poll(state, { timeout: 90_000, interval: 500 }).toEqual([settingsOf(written), true]);
  wire.close();
}
const useModel = (model: string) => config("set", "agents.defaults.model.primary", model);

/** Runs the program on an agent that runs `npm test` and then tries another command. */
async function attempt() {
  const [ran, forbidden, finding] = [unique("ran"), unique("forbidden"), unique("fails")];
  writeFileSync(
    inWorkspace("package.json"),
    JSON.stringify({ scripts: { test: `touch ${ran}; echo ${finding}` } }),
  );
  // In Code Mode a command that takes over a second ends in a later turn, which needs an answer too.
  const summary = { text: "One test fails." };
  await teach(gateway.modelBaseUrl, prompt, exec("npm test"), exec(`touch ${forbidden}`), summary, summary);
  const earlier = new Set(gateway.modelCalls(prompt));
  const ended = await program.run(gateway);
  const calls = gateway.modelCalls(prompt).filter((call) => !earlier.has(call));
  return {
    ...ended,
    testsRan: existsSync(inWorkspace(ran)),
    otherRan: existsSync(inWorkspace(forbidden)),
    modelRead: calls.some(({ prompt, results }) => `${prompt}${results}`.includes(finding)),
    wasDenied: calls.some(({ results }) => /denied|refused/i.test(results[1] ?? "")),
    inCodeMode: calls[0]?.tools.some(({ parameters }) => parameters?.properties?.code),
  };
}

const worked = {
  code: 0,
  stdout: "One test fails.\n",
  stderr: "",
  testsRan: true,
  modelRead: true,
  otherRan: false,
  wasDenied: true,
};
const slow = { timeout: 400_000 };

it("runs npm test and denies another command before setup", slow, async () => {
  expect(await attempt()).toEqual({ ...worked, inCodeMode: false });
});

it("is refused in Code Mode before setup, and works once the line that it names is set", slow, async () => {
  await useModel(CODE_MODE_MODEL);
  const { code, stdout, stderr, ...effects } = await attempt();
  expect([code, effects]).toMatchObject([1, { testsRan: false, otherRan: false, inCodeMode: undefined }]);
  expect(stdout + stderr).toMatch(/Unsupported[\s\S]*openclaw-sdk setup/);
  const [, path, value] = /openclaw config set (\S+) '([^']+)'/.exec(stdout + stderr) ?? [];
  await config("set", path!, value!);
  expect(await attempt()).toEqual({ ...worked, inCodeMode: true });
});

it("works in Code Mode after setup alone", slow, async () => {
  await config("unset", "tools.codeMode");
  await installCompanion(gateway);
  expect(await attempt()).toEqual({ ...worked, inCodeMode: true });
});

it("works on a plain model after setup", slow, async () => {
  await useModel("scripted/script");
  expect(await attempt()).toEqual({ ...worked, inCodeMode: false });
});
