import { expect, it } from "@effect/vitest";
import { QuestionHandler, Runs } from "@openclaw/sdk";
import { type Script, Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Cause, Effect, Exit, Stream } from "effect";
import { approveAll } from "../support/runs.js";

const complaintOf = (script: Script, prompts: string[]) =>
  Effect.flatMap(Runs, (runs) => Effect.forEach(prompts, (prompt) => Effect.ignore(runs.run(prompt)))).pipe(
    Effect.provide([approveAll, TestOpenClaw.layer(script)]),
    Effect.exit,
    Effect.map((exit) => (Exit.isFailure(exit) ? (Cause.squash(exit.cause) as Error).message : undefined)),
  );

it.effect.each([
  [[[Step.say("a")], [Step.say("b")]], ["one", "two"], undefined],
  [[Step.say("a")], ["one", "two"], 'No step expects the run "two".'],
  [[], ["one"], 'No step expects the run "one".'],
  [[[Step.say("a")], [Step.say("b")]], ["one"], "These steps were never reached: say b."],
  [[Step.fail(), Step.exec("ls")], ["one"], "These steps were never reached: exec ls."],
] as Array<[Script, string[], string | undefined]>)(
  "holds a test to its script: %#",
  ([script, prompts, complaint]) =>
    Effect.map(complaintOf(script, prompts), (found) => expect(found).toBe(complaint)),
);

it.effect("shows the prompts, decisions and answers that were sent", () =>
  Effect.gen(function* () {
    yield* (yield* Runs).run("Deploy");
    const { prompts, decisions, answers } = yield* TestOpenClaw;
    expect([prompts, decisions, answers]).toMatchObject([
      ["Deploy"],
      [{ subject: "make", decision: "allow-once" }],
      [{ answers: { answer: ["No"] } }],
    ]);
  }).pipe(
    Effect.provide([
      approveAll,
      QuestionHandler.layer((request) => Effect.succeed(request.answer({ answer: "No" }))),
      TestOpenClaw.layer([Step.exec("make"), Step.ask("Again?"), Step.say("Done.")]),
    ]),
  ),
);

it.effect("keeps a secret answer out of the run's events, although its tool repeats it", () =>
  Effect.gen(function* () {
    const events = JSON.stringify([...(yield* Stream.runCollect((yield* Runs).stream("Sign in")))]);
    expect((yield* TestOpenClaw).answers[0]?.answers).toEqual({ answer: ["pin42"] });
    expect(events).toContain('"secret":true');
    expect(events).not.toContain("pin42");
  }).pipe(
    Effect.provide([
      approveAll,
      QuestionHandler.layer((request) => Effect.succeed(request.answer({ answer: "pin42" }))),
      TestOpenClaw.layer([Step.ask("PIN?", { secret: true }), Step.say("It is pin42.")], {
        client: { raw: "redacted" },
      }),
    ]),
  ),
);
