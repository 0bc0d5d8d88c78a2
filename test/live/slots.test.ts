import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { toolOf } from "../companion/replicas.js";
import { script } from "../rig/scriptedModel.js";
import { cli } from "../support/cli.js";
import { askUser, clientOf, firstEvent } from "../support/namespaces.js";
import { approveAll, exec } from "../support/runs.js";
import { sharedGateway } from "../support/target.js";

/** More than the 8 slots that a small Gateway has without `setup`. */
const waiting = Number(process.env.WAITING_RUNS ?? 10);
const shared = Effect.promise(() => sharedGateway("companion"));
const all = { concurrency: "unbounded" } as const;

it.scopedLive(
  `starts a run while ${waiting} wait for a person, and doctor sees their slots`,
  () =>
    Effect.gen(function* () {
      const gateway = yield* shared;
      const oc = yield* clientOf(gateway, { maxWorkingRuns: 4 });
      const runs = yield* Effect.forEach(Array(waiting), () => oc.runs.create(script(exec("true"))), all);
      yield* Effect.forEach(runs, (run) => firstEvent(run.events(), "approval.requested"), all);
      expect((yield* oc.runs.run("Hi")).output.text).toBe("ok");
      expect(yield* oc.approvals.list()).toHaveLength(waiting);
      const { stdout } = yield* Effect.promise(() => cli(gateway, "doctor"));
      const inUse = /ok +Slots for runs: (\d+) of 512 in use, and 0 waiting/.exec(stdout)?.[1];
      expect(Number(inUse), stdout).toBeGreaterThanOrEqual(waiting);
      expect(stdout).toMatch(/ok +Slots for sub-agents: \d+ of 256/);
    }).pipe(Effect.provide(askUser)),
  400_000,
);

it.scopedLive("finishes nine runs whose tools all start a run at the same time", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(yield* shared, { maxWorkingRuns: 9 });
    const allInTools = yield* Effect.makeLatch();
    let inTools = 0;
    const delegate = toolOf("delegate", () =>
      Effect.gen(function* () {
        if (++inTools === 9) yield* allInTools.open;
        yield* allInTools.await;
        return (yield* oc.runs.run(script({ text: "Inner." }))).output.text;
      }).pipe(Effect.provide(approveAll)),
    );
    const params = { input: script({ tool: "app_1", args: {} }, { echoTool: true }), tools: [delegate] };
    const results = yield* Effect.forEach(Array(9), () => oc.runs.run(params), all);
    expect(results.map(({ output }) => output.text)).toEqual(Array(9).fill("Inner."));
  }).pipe(Effect.provide(approveAll)),
);
