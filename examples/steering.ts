// Adds a message to a run that is going. It is still one run, with one result.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create("Name three rivers");
  yield* run.steer("Only ones in Africa, please").pipe(
    // It may have been quicker than we were.
    Effect.catchTag("RunEnded", () => Console.log("Too late to steer.")),
  );
  yield* Console.log((yield* run.result()).output.text);
});

const agent = (prompt: string) => [
  Step.say(/Africa/.test(prompt) ? "Nile, Congo, Niger." : "Nile, Rhine, Amazon.", { chunks: 3, delay: 100 }),
];

program.pipe(Effect.scoped, Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
