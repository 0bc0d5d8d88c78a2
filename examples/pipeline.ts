// A batch with retry, timeout, bounded concurrency and typed output, which shows its progress and total cost.
import { ApprovalHandler, isRetryable, Runs, type Usage } from "@openclaw/sdk";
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
  let [done, costUsd] = [0, 0];
  const charge = (usage: Usage | undefined) =>
    Effect.sync(() => {
      costUsd += usage?.costUsd ?? 0;
    });

  const triage = (ticket: string) =>
    runs
      .run({
        input: `Triage this ticket: ${ticket}`,
        output: Triage,
        timeout: "2 minutes",
        retain: "on-failure",
      })
      .pipe(
        // A failed attempt costs money too.
        Effect.tapBoth({
          onSuccess: ({ usage }) => charge(usage),
          onFailure: (error) => charge("result" in error ? error.result.usage : undefined),
        }),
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
  yield* Console.log(`Total cost: $${costUsd.toFixed(4)}`);
});

let calls = 0;
const agent = (prompt: string) => {
  const kind = prompt.includes("Please") ? "feature" : prompt.includes("How") ? "question" : "bug";
  const answer = Step.say(JSON.stringify({ kind, urgency: kind === "bug" ? 5 : 2 }));
  return [++calls === 2 ? Step.fail("The model is overloaded.", { status: 503 }) : answer];
};
program.pipe(Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
