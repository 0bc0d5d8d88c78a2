// STEER_COUNT=200 npm run test:live -- test/live/steers.test.ts
import { expect, it } from "@effect/vitest";
import { Transcript } from "@openclaw/sdk";
import { Effect } from "effect";
import { hexScript } from "../rig/scriptedModel.js";
import { callsWith, clientOf, firstEvent, unique } from "../support/namespaces.js";
import { approveAll, wholeRun } from "../support/runs.js";
import { target } from "../support/target.js";

const count = Number(process.env.STEER_COUNT ?? 24);

it.scopedLive(
  `loses none of ${count} steers that are sent as their runs end, under load`,
  () =>
    Effect.gen(function* () {
      const gateway = yield* Effect.promise(() => target("companion"));
      const [oc, replica] = [yield* clientOf(gateway), yield* clientOf(gateway)];
      const steerOne = (at: number) =>
        Effect.gen(function* () {
          const input = `${unique("steer")} ${hexScript({ text: "Steered." })}`;
          const run = yield* oc.runs.create({
            input: hexScript({ words: 8, delayMs: 100 }),
            sessionKey: unique("chat"),
          });
          // Every fourth steer comes from another process, as after a reload.
          const sender = at % 4 === 0 ? yield* replica.runs.get(run.ref) : run;
          yield* firstEvent(run.events(), "assistant.delta");
          const taken = yield* sender.steer(input).pipe(
            Effect.as(true),
            Effect.catchTag("RunEnded", () => Effect.succeed(false)),
            Effect.delay(300 + ((at * 37) % 700)),
          );
          const { result, events } = yield* wholeRun(run);
          const { exchanges } = yield* (yield* clientOf(gateway)).sessions.history(run.sessionKey);
          const steersIn = ({ items }: Transcript) =>
            items.filter(({ kind }) => kind === "user").map(({ text }: any) => text);
          const seen = {
            status: result.status,
            answered: result.output?.text === "Steered.",
            modelCalls: yield* callsWith(gateway, input),
            live: steersIn(Transcript.fromEvents(events)),
            stored: exchanges.map(steersIn),
          };
          const told = taken ? [input] : [];
          return {
            taken,
            seen,
            wanted: {
              status: "completed",
              answered: taken,
              modelCalls: told.length,
              live: told,
              stored: [told],
            },
          };
        }).pipe(Effect.scoped);

      const outcomes: Array<Effect.Effect.Success<ReturnType<typeof steerOne>>> = [];
      const takenCount = () => outcomes.filter(({ taken }) => taken).length;
      for (let round = 0; takenCount() < count; round++) {
        expect(round, "most steers come before their run has ended").toBeLessThan(count / 2);
        outcomes.push(
          ...(yield* Effect.forEach(Array(8).keys(), (at) => steerOne(round * 8 + at), { concurrency: 8 })),
        );
      }
      console.log(`${takenCount()} steers were taken, and ${outcomes.length - takenCount()} refused.`);
      expect(outcomes.map(({ seen }) => seen)).toEqual(outcomes.map(({ wanted }) => wanted));
    }).pipe(Effect.provide(approveAll)),
  60_000 + count * 10_000,
);
