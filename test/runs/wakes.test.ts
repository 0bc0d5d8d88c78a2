// Once an agent has had a heartbeat, the Gateway holds back the wakes of all of its sessions.
import { Clock, Effect } from "effect";
import { expect, it } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { clientOn, inVirtualTime } from "../faults/virtualTime.js";
import { approveAll } from "../support/runs.js";

it.each([false, true])("waits for a wake that another run's wake holds back (companion: %s)", (companion) =>
  inVirtualTime(
    Effect.gen(function* () {
      const fake = yield* FakeGateway.make({
        companion,
        respond: (prompt) => [
          Step.exec("make", {
            duration: Number(prompt) * 1000,
            output: prompt === "15" ? "" : "ok",
            afterwards: [Step.say("Built.")],
          }),
          Step.say("Started."),
        ],
      });
      const { runs } = yield* clientOn(fake);
      const results = yield* Effect.forEach(["20", "22", "55", "200"], (seconds) => runs.run(seconds), {
        concurrency: "unbounded",
      });
      expect(results.map(({ output }) => output?.text)).toEqual(Array(4).fill("Built."));
      const began = yield* Clock.currentTimeMillis;
      expect((yield* runs.run("15")).output.text).toBe("Started.");
      expect((yield* Clock.currentTimeMillis) - began).toBeLessThan(30_000);
    }).pipe(Effect.scoped, Effect.provide(approveAll)),
  ),
);
