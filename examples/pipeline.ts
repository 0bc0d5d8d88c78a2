// A batch with retry, timeout, bounded concurrency, typed output and a budget.
// Run it again after Ctrl-C: finished tickets are not sent twice, and the rest go on.
import { ApprovalHandler, Budget, isRetryable, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect, Schedule, Schema } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const Triage = Schema.Struct({
  kind: Schema.Literal("bug", "feature", "question"),
  urgency: Schema.Int.pipe(Schema.between(1, 5)).annotations({ description: "5 is the most urgent" }),
});

const tickets = [
  "The app crashes at start",
  "Please add a dark theme",
  "How do I export?",
  "Saving loses my data",
];

const program = Effect.gen(function* () {
  const runs = yield* Runs;
  let done = 0;

  const triage = (ticket: string) =>
    runs
      .run({
        input: `Triage this ticket: ${ticket}`,
        output: Triage,
        idempotencyKey: `triage: ${ticket}`,
        ifFailed: "retry",
        timeout: "2 minutes",
      })
      .pipe(
        Effect.retry({
          schedule: Schedule.jittered(Schedule.exponential("200 millis")),
          times: 3,
          while: isRetryable,
        }),
        Effect.match({
          onSuccess: ({ output: { value } }) => `${value.kind}, urgency ${value.urgency}`,
          onFailure: ({ _tag }) => _tag,
        }),
        Effect.flatMap((outcome) => Console.log(`[${++done}/${tickets.length}] ${ticket}: ${outcome}`)),
      );

  yield* Effect.forEach(tickets, triage, { concurrency: 2 });
  const { costUsd } = yield* (yield* Budget).spent;
  yield* Console.log(`Total cost: $${costUsd.toFixed(4)}`);
});

let calls = 0;
const agent = (prompt: string) => {
  const kind = prompt.includes("Please") ? "feature" : prompt.includes("How") ? "question" : "bug";
  const answer = Step.say(JSON.stringify({ kind, urgency: kind === "bug" ? 5 : 2 }));
  return [++calls === 2 ? Step.fail("The model is overloaded.", { status: 503 }) : answer];
};
program.pipe(
  Effect.provide([ApprovalHandler.denyAll, Budget.layer({ tokens: 1_000_000 }), gatewayOrFake(agent)]),
  main,
);
