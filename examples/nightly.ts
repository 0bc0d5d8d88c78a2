// A job that runs once each night, however many replicas of your app are up. They need no lock: each uses the same
// idempotency key for the night, so the first one starts the run and the others get its result.
// Usage: nightly.ts [nights]. It begins with the night that was last due, which catches up after downtime.
// Replicas on different machines must have the same OPENCLAW_DEVICE_IDENTITY.
import { ApprovalHandler, isRetryable, Runs } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import { Step } from "@openclaw/sdk/testing";
import { Clock, Console, Cron, DateTime, Effect, Schedule } from "effect";
import { gatewayOptions } from "./support/gateway.js";
import { main } from "./support/main.js";

const timeZone = "Europe/Berlin";
const atFour = Cron.unsafeParse("0 4 * * *", timeZone);
const nights = Number(process.argv[2] ?? 1);

const report = (day: string) =>
  Effect.flatMap(Runs, (runs) =>
    runs.run({
      input: `Sum up what changed in the workspace in the night of ${day}`,
      idempotencyKey: `nightly report ${day}`,
      ifFailed: "retry",
      permissionMode: "read-only",
      timeout: "30 minutes",
    }),
  ).pipe(Effect.retry({ schedule: Schedule.exponential("10 seconds"), times: 5, while: isRetryable }));

const replica = (name: string) =>
  Effect.gen(function* () {
    let due = Cron.prev(atFour, yield* Clock.currentTimeMillis);
    for (let night = 0; night < nights; night++, due = Cron.next(atFour, due)) {
      yield* Effect.sleep(Math.max(0, due.getTime() - (yield* Clock.currentTimeMillis)));
      // The key comes from the schedule and not from the clock, so replicas whose clocks differ still agree on it.
      const day = DateTime.formatIsoDate(DateTime.unsafeMakeZoned(due, { timeZone }));
      // One bad night must not end the schedule.
      yield* Effect.matchEffect(report(day), {
        onSuccess: ({ output }) => Console.log(`${name}, ${day}: ${output.text}`),
        onFailure: ({ message }) => Console.error(`${name}, ${day}: ${message}`),
      });
    }
  });

let reports = 0;
const agent = () => [Step.say(`Report ${++reports}: nothing changed.`)];

// Two clients in one process stand in for two replicas.
gatewayOptions(agent).pipe(
  Effect.flatMap((options) =>
    Effect.forEach(["A", "B"], (name) => Effect.provide(replica(name), NodeOpenClaw.layer(options)), {
      concurrency: 2,
    }),
  ),
  Effect.scoped,
  Effect.provide(ApprovalHandler.denyAll),
  main,
);
