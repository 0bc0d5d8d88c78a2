// Reads a few of a run's events, leaves, and comes back for exactly the rest.
import { ApprovalHandler, Runs, Transcript } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Stream } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const { ref } = yield* runs.start("Count to five in words");
  const early = yield* runs
    .events(ref)
    .pipe(Stream.take(3), Stream.runFold(Transcript.empty, Transcript.reduce));
  yield* Console.log(`Left at ${early.cursor} with: ${early.messages[0]?.text}`);

  const whole = yield* Stream.runFold(runs.events(ref, { after: early.cursor }), early, Transcript.reduce);
  yield* Console.log(`Resumed to: ${whole.messages[0]?.text}`);
});

const agent = [Step.say("One, two, three, four, five.", { chunks: 5, delay: 30 })];
program.pipe(Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
