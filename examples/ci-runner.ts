// A CI job with no Gateway of its own: starts one from the installed `openclaw`, and saves the patch and the log.
// Usage: ci-runner.ts <repository> <openclaw.json with a model> <prompt> [folder]
import { readFileSync } from "node:fs";
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Runner, saveArtifacts } from "@openclaw/sdk/node";
import { Config, Console, Effect } from "effect";
import { main } from "./support/main.js";

const [repo, configFile, input, folder = "artifacts"] = process.argv.slice(2);
if (!repo || !configFile || !input) {
  console.error("Usage: ci-runner.ts <repository> <openclaw.json with a model> <prompt> [folder]");
  process.exit(2);
}

const runner = Runner.layer({
  repo,
  sandbox: true,
  config: JSON.parse(readFileSync(configFile, "utf8")),
  // The config refers to the key as ${MODEL_API_KEY}. It reaches the Gateway, and none of the agent's commands.
  secrets: process.env.MODEL_API_KEY ? { MODEL_API_KEY: Config.redacted("MODEL_API_KEY") } : {},
});

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create({ input, environment: yield* Runner, retain: "never" });
  yield* run.wait();
  // The log is worth most after a failure, so the artifacts are saved before the result is judged.
  const paths = yield* saveArtifacts(yield* run.artifacts.list(), folder);
  yield* Console.log(paths.join("\n"));
  yield* Console.log((yield* run.result()).output.text);
});

program.pipe(Effect.scoped, Effect.provide([ApprovalHandler.policy({ allowSandboxed: true }), runner]), main);
