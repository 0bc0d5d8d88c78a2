// A batch with retry, timeout, bounded concurrency, typed output and a budget. It needs the companion.
// Run it again after Ctrl-C: finished tickets are not sent twice, and the rest go on.
import { Budget, isRetryable, Models } from "@openclaw/sdk";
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
  const models = yield* Models;
  let done = 0;

  const triage = (ticket: string) =>
    models
      .generate({
        input: `Triage this ticket: ${ticket}`,
        output: Triage,
        idempotencyKey: `triage: ${ticket}`,
        timeout: "1 minute",
      })
      .pipe(
        Effect.retry({
          schedule: Schedule.jittered(Schedule.exponential("200 millis")),
          times: 3,
          while: isRetryable,
        }),
        Effect.match({
          onSuccess: ({ value }) => `${value.kind}, urgency ${value.urgency}`,
          onFailure: ({ message }) => message,
        }),
        Effect.flatMap((outcome) => Console.log(`[${++done}/${tickets.length}] ${ticket}: ${outcome}`)),
      );

  yield* Effect.forEach(tickets, triage, { concurrency: 2 });
  const { costUsd } = yield* (yield* Budget).spent;
  yield* Console.log(`Total cost: $${costUsd.toFixed(4)}`);
});

let calls = 0;
const respond = (prompt: string) => {
  const kind = prompt.includes("Please") ? "feature" : prompt.includes("How") ? "question" : "bug";
  const answer = Step.answer({ kind, urgency: kind === "bug" ? 5 : 2 });
  return [++calls === 2 ? Step.fail("The model is overloaded.", { status: 503 }) : answer];
};
program.pipe(
  Effect.provide([Budget.layer({ tokens: 1_000_000 }), gatewayOrFake({ respond, companion: true })]),
  main,
);
