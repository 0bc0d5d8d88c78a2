// Allows some commands, forbids others, and asks at the terminal about the rest.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { terminalPrompt } from "@openclaw/sdk/node";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const policy = ApprovalHandler.policy({
  allowCommands: ["npm test", "git status"],
  denyCommands: ["git push"],
  fallback: terminalPrompt,
});

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  // A run goes on after a denial, so look at `denials` before trusting its answer.
  const { output, denials } = yield* runs.run("Run the tests, and push if they pass");
  yield* Console.log(output.text);
  for (const { command, cause, reason } of denials) yield* Console.log(`${command}: ${reason ?? cause}`);
});

const agent = [Step.exec("npm test"), Step.exec("git push"), Step.say("They pass, but I may not push.")];
program.pipe(Effect.provide([policy, gatewayOrFake(agent)]), main);
