// Prints an answer as it arrives, and then the run's usage.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Stream } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const run = yield* runs.create("Explain tides in one sentence");
  yield* Stream.runForEach(run.text(), (piece) => Effect.sync(() => process.stdout.write(piece)));
  const { usage } = yield* run.result();
  yield* Console.log(`\n${usage?.totalTokens ?? "Unknown"} tokens`);
});

const agent = [Step.say("The Moon pulls the oceans towards it.", { chunks: 7, delay: 30 })];
program.pipe(Effect.scoped, Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
