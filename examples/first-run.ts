// Runs an agent to its result, and tries again after a passing failure that left no side effects.
import { ApprovalHandler, isRetryable, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Schedule } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const result = yield* runs
    .run({ input: "Run the tests and sum up what fails", timeout: "10 minutes" })
    .pipe(Effect.retry({ schedule: Schedule.exponential("1 second"), times: 2, while: isRetryable }));
  yield* Console.log(result.output.text);
});

program.pipe(
  Effect.provide(ApprovalHandler.policy({ allowCommands: ["npm test"] })),
  Effect.provide(gatewayOrFake([Step.exec("npm test"), Step.say("All 12 tests pass.")])),
  main,
);
