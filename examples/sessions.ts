// Holds a conversation in one session, forks it, and cleans up.
import { ApprovalHandler, Sessions } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const sessions = yield* Sessions;
  const session = yield* Effect.acquireRelease(sessions.create(), (made) => Effect.ignore(made.delete()));
  yield* session.run("Remember the number 7");
  const copy = yield* Effect.acquireRelease(session.fork(), (made) => Effect.ignore(made.delete()));
  yield* copy.run("Which number was it?");
  for (const { role, text } of yield* copy.messages()) yield* Console.log(`${role}: ${text}`);
});

const agent = (prompt: string) => [Step.say(prompt.startsWith("Remember") ? "I will." : "It was 7.")];
program.pipe(Effect.scoped, Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
