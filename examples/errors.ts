// Handles each ending that matters by its tag. The compiler lists the others.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.flatMap(Runs, (runs) =>
  runs.run({ input: "Write a long essay", timeout: "1 second" }),
).pipe(
  Effect.map(({ output }) => output.text),
  Effect.catchTags({
    RunTimedOut: ({ result }) => Effect.succeed(`Out of time after: ${result.output?.text ?? "nothing"}`),
    RunFailed: ({ result, retryable }) => Effect.succeed(`${result.error?.code}, retryable: ${retryable}`),
  }),
  Effect.flatMap(Console.log),
);

program.pipe(
  Effect.provide([ApprovalHandler.denyAll, gatewayOrFake([Step.say("In the beginning"), Step.hang()])]),
  main,
);
