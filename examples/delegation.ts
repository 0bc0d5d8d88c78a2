// An agent hands work to a sub-agent and starts a slow build. Both belong to its run, which ends when they have.
// The Gateway must be narrowed or have the companion: docs/security.md.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Stream } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create({
    input: "Have a sub-agent count the TODOs, and run `npm run build`. Tell me how both went.",
    waitForCommands: "10 minutes",
    limits: { tokens: 200_000 },
  });
  yield* Stream.runForEach(run.events(), ({ type, data }) =>
    type === "task.updated" ? Console.log(`${data.kind}: ${data.status}`) : Effect.void,
  );
  const { output, usage } = yield* run.result();
  yield* Console.log(`${output.text} (${usage?.totalTokens} tokens in all)`);
});

const agent = [
  Step.delegate([Step.wait(100), Step.say("There are 3 TODOs.")], {
    afterwards: [Step.say("The count is in.")],
  }),
  Step.exec("npm run build", {
    output: "Built.",
    duration: 10_200,
    afterwards: [Step.say("The build passed, and there are 3 TODOs.")],
  }),
  Step.say("The build is still going."),
];

program.pipe(
  Effect.scoped,
  Effect.provide([ApprovalHandler.policy({ allowCommands: ["npm run build"] }), gatewayOrFake(agent)]),
  main,
);
