// Answers an agent's questions from code, here with the first option of each.
import { ApprovalHandler, QuestionHandler, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const firstOption = QuestionHandler.layer((request) =>
  Effect.gen(function* () {
    const answers: Record<string, string> = {};
    for (const { questionId, question, options } of request.questions) {
      answers[questionId] = options[0]?.label ?? "You decide";
      yield* Console.log(`${question} ${answers[questionId]}`);
    }
    return request.answer(answers);
  }),
);

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  yield* Console.log((yield* runs.run("Ask me where to deploy, then tell me the plan")).output.text);
});

const agent = [Step.ask("Where to?", { options: ["Staging", "Production"] }), Step.say("Staging it is.")];
program.pipe(Effect.provide([firstOption, ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
