// A shop's assistant that answers from a SQLite database. A refund needs approval, which is asked at the terminal.
// The Gateway needs the companion: `npx openclaw-sdk setup`.
// Usage: orders.ts [question]
import { Runs, sessionKeyFor } from "@openclaw/sdk";
import { terminalPrompt } from "@openclaw/sdk/node";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";
import { Customer, fakeAssistant, instructions, shopDatabase, shopTools } from "./support/shop.js";

const [input = "Where is my kettle?"] = process.argv.slice(2);

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const { output } = yield* runs.run({
    input,
    sessionKey: sessionKeyFor(yield* Customer),
    instructions,
    tools: shopTools,
  });
  yield* Console.log(output.text);
});

program.pipe(
  Effect.provideService(Customer, "ann"),
  Effect.provide([terminalPrompt, shopDatabase, gatewayOrFake(fakeAssistant)]),
  main,
);
