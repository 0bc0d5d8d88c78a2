// Runs one prompt on a runner, and prints the type of each event.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Runner } from "@openclaw/sdk/node";
import { Console, Effect, Stream } from "effect";

const { options, input } = JSON.parse(process.argv[2]!);

await Effect.gen(function* () {
  const events = (yield* Runs).stream({ input, environment: yield* Runner });
  yield* Stream.runForEach(events, ({ type }) => Console.log(type));
}).pipe(
  Effect.provide([Runner.layer(options), ApprovalHandler.policy({ allowTools: ["exec"] })]),
  Effect.runPromise,
);
