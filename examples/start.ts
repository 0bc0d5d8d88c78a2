// What `npm start` runs: one run, shown as it happens. `npm start -- "a prompt"` chooses the prompt.
// For a real agent: OPENCLAW_MODEL=anthropic/claude-opus-5 ANTHROPIC_API_KEY=… npm start
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { terminalPrompt } from "@openclaw/sdk/node";
import { type FakeGateway, Step } from "@openclaw/sdk/testing";
import { Console, Effect, Layer, Stream } from "effect";
import { localOrFake } from "./support/localGateway.js";
import { main } from "./support/main.js";
import { makePrinter } from "./support/printer.js";

const words = process.argv.slice(2);
const input =
  words.length > 0 ? words.join(" ") : "Run `ls` and say in a sentence what your workspace holds.";

const allowCommands = ["ls", "pwd"];
const policy = Layer.merge(
  ApprovalHandler.policy({ allowCommands }),
  Layer.effectDiscard(
    Console.error(
      `There is no terminal to ask at: ${allowCommands.join(" and ")} are allowed, the rest denied.`,
    ),
  ),
);

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  const print = makePrinter();
  yield* print.note(`> ${input}`);
  const run = yield* runs.create({ input, timeout: "10 minutes" });
  const stop = Effect.matchEffect(run.cancel(), {
    onSuccess: ({ status }) => print.note(`Stopped: the run is ${status}.`),
    onFailure: ({ message }) => Console.error(message),
  });
  yield* Stream.runForEach(run.events(), print.event).pipe(Effect.onInterrupt(() => stop));
  yield* print.result(yield* run.result());
});

const scriptedAgent: FakeGateway.Respond = function* (_, { messages }) {
  const slowly = { chunks: 12, delay: 40 };
  yield Step.say("I am a script, so whatever you ask, I look at the workspace.", slowly);
  yield Step.exec("ls", { output: "README.md\npackage.json\nsrc\n" });
  const wasAllowed = messages().at(-1)?.content.includes("README.md");
  yield Step.say(
    wasAllowed
      ? "It holds a small Node project: a README, a package.json and src."
      : "I was not allowed to look.",
    slowly,
  );
};

program.pipe(
  Effect.scoped,
  Effect.provide(process.stdin.isTTY ? terminalPrompt : policy),
  Effect.provide(localOrFake(scriptedAgent)),
  main,
);
