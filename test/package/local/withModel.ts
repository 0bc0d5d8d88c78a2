// Runs a command in a folder, with the scripted model in the place of Anthropic's. It then prints the model's calls.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startScriptedModel } from "../../rig/scriptedModel.js";

const [cwd, command, ...args] = process.argv.slice(2);
const model = await startScriptedModel();
const env = {
  ...process.env,
  TMPDIR: process.env.APP_TMPDIR,
  ANTHROPIC_BASE_URL: model.baseUrl.replace(/\/v1$/, ""),
};
const [code] = await once(spawn(command!, args, { cwd, env, stdio: "inherit" }), "exit");
console.log(JSON.stringify(model.calls.map(({ said, results }) => ({ said, results }))));
model.stop();
process.exitCode = code;
