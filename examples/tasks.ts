// Finds the background command that a run left, and cancels it.
import { ApprovalHandler, Runs, Tasks } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const [runs, tasks] = yield* Effect.all([Runs, Tasks]);
  const { sessionKey } = yield* runs.run("Start `sleep 600` in the background");
  for (const task of yield* tasks.list({ sessionKey, status: "running" })) {
    const cancellation = yield* task.cancel({ reason: "The example is over." });
    yield* Console.log(`${task.title}: ${cancellation.task.status}`);
  }
});

const agent = [Step.exec("sleep 600", { background: true }), Step.say("It is running.")];
program.pipe(
  Effect.provide([ApprovalHandler.policy({ allowCommands: ["sleep 600"] }), gatewayOrFake(agent)]),
  main,
);
