// Has an agent fix something in a sandboxed worktree, prints the patch, and leaves nothing behind.
// Each decision goes to the audit trail. The Gateway needs the companion: `npx openclaw-sdk setup`.
// Usage: ci-job.ts <repository on the Gateway's host> [task] > fix.patch 2> audit.log
import { ApprovalHandler, Environment, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Stream } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const [
  cwd = "/home/openclaw/workspace/app",
  input = "Make `npm test` pass, and change as little as you can.",
] = process.argv.slice(2);

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create({
    input,
    environment: Environment.worktree({ cwd, sandbox: true }),
    retain: "never",
    timeout: "20 minutes",
  });
  yield* Stream.runForEach(run.events(), ({ type, data }) => {
    if (type === "approval.requested") return Console.error(`asked: ${data.summary}`);
    return type === "approval.resolved" ? Console.error(`${data.status}: ${data.reason ?? ""}`) : Effect.void;
  });
  const { output, denials, warnings = [] } = yield* run.result();
  const blocked = denials.flatMap(({ host }) => (host ? [`blocked: ${host}`] : []));
  yield* Console.error([output.text, ...blocked, ...warnings].join("\n"));

  const patch = (yield* run.artifacts.list()).find(({ type }) => type === "patch");
  if (patch) process.stdout.write((yield* patch.download()).bytes);
});

const agent = [
  Step.diff("sum.js", {
    before: "export const sum = (a, b) => a - b;\n",
    after: "export const sum = (a, b) => a + b;\n",
  }),
  Step.exec("npm test 2>&1 | tail -20"),
  Step.say("The sum subtracted. It adds now, and the tests pass."),
];

// The sandbox keeps each command in the worktree and off the network, so the agent may run whatever it likes.
const policy = ApprovalHandler.policy({ allowSandboxed: true });

program.pipe(
  Effect.scoped,
  Effect.provide([policy, gatewayOrFake({ respond: () => agent, companion: true })]),
  main,
);
