// Has an agent fix something in a fresh worktree, prints the patch, and leaves nothing behind.
// Usage: ci-job.ts <repository on the Gateway's host> > fix.patch
import { ApprovalHandler, Environment, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const [cwd = "/home/openclaw/workspace/app"] = process.argv.slice(2);

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create({
    input: "Make `npm test` pass, and change as little as you can.",
    environment: Environment.worktree({ cwd }),
    retain: "never",
    timeout: "20 minutes",
  });
  const { output, warnings = [] } = yield* run.result();
  yield* Console.error([output.text, ...warnings].join("\n"));

  const patch = (yield* run.artifacts.list()).find(({ type }) => type === "patch");
  if (patch) process.stdout.write((yield* patch.download()).bytes);
});

const agent = [
  Step.diff("sum.js", {
    before: "export const sum = (a, b) => a - b;\n",
    after: "export const sum = (a, b) => a + b;\n",
  }),
  Step.exec("npm test"),
  Step.say("The sum subtracted. It adds now, and the tests pass."),
];

program.pipe(
  Effect.scoped,
  Effect.provide([ApprovalHandler.policy({ allowCommands: ["npm test"] }), gatewayOrFake(agent)]),
  main,
);
