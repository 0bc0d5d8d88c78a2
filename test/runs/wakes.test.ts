// The Gateway wakes one agent at most every 30 seconds, whichever of its sessions a command ended in.
import { Effect } from "effect";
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
            output: "ok",
            afterwards: [Step.say("Built.")],
          }),
          Step.say("Started."),
        ],
      });
      const { runs } = yield* clientOn(fake);
      const results = yield* Effect.forEach(["20", "22", "55"], (seconds) => runs.run(seconds), {
        concurrency: "unbounded",
      });
      expect(results.map(({ output }) => output?.text)).toEqual(["Built.", "Built.", "Built."]);
    }).pipe(Effect.scoped, Effect.provide(approveAll)),
  ),
);
