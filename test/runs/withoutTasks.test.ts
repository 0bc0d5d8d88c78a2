// Gateways after 2026.9.6, as the fake plays them from upstream's source.
import { Effect } from "effect";
import { expect, it } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { clientOn, inVirtualTime } from "../faults/virtualTime.js";
import { all } from "../support/polling.js";
import { approveAll, dataOf } from "../support/runs.js";

const on =
  (
    options: FakeGateway.Options,
    body: (oc: any, fake: FakeGateway.FakeGateway) => Generator<any, unknown, any>,
  ) =>
  () =>
    inVirtualTime(
      Effect.gen(function* () {
        const fake = yield* FakeGateway.make({ sessionVisibility: "tree", tasks: false, ...options });
        yield* body(yield* clientOn(fake), fake);
      }).pipe(Effect.scoped, Effect.provide(approveAll)) as Effect.Effect<void>,
    );

const build = Step.exec("make", { duration: "1 minute", output: "built", afterwards: [Step.say("Built.")] });

it(
  "waits for a long command and for the turn that it wakes",
  on({ respond: () => [build, Step.say("Started.")] }, function* ({ runs }) {
    expect(yield* runs.run("Go")).toMatchObject({ output: { text: "Built." } });
  }),
);

it(
  "says what it could not follow where there are no processes either",
  on({ processes: false, respond: () => [build, Step.say("Started.")] }, function* ({ runs }) {
    expect((yield* runs.run("Go")).warnings).toEqual([
      expect.stringContaining("neither tasks nor processes"),
    ]);
  }),
);

const leavesWork = () => [
  Step.exec("serve", { background: true }),
  Step.delegate([Step.wait("10 minutes")]),
  Step.say("Started."),
];

it(
  "stops a background command and a sub-agent with their run",
  on({ respond: leavesWork }, function* ({ runs, tasks }, fake) {
    const run = yield* runs.start("Go");
    yield* Effect.sleep("5 seconds");
    expect((yield* run.cancel()).status).toBe("cancelled");
    expect((yield* tasks.list()).map(({ status }) => status)).toEqual(["cancelled", "cancelled"]);
    expect(fake.activeRuns()).toEqual([]);
  }),
);

it(
  "lists, reads, follows and cancels commands and sub-agents as tasks",
  on({ respond: leavesWork }, function* ({ runs, tasks }) {
    const { sessionKey } = yield* runs.start("Go");
    yield* Effect.sleep("5 seconds");
    const listed = yield* tasks.list({ sessionKey, status: "running" });
    expect(listed.map(({ kind }) => kind).sort()).toEqual(["exec", "subagent"]);
    for (const { id } of listed) {
      const events = yield* Effect.fork(all(tasks.events(id)));
      yield* Effect.sleep("1 second");
      expect(yield* tasks.cancel(id)).toMatchObject({ cancelled: true, task: { id, status: "cancelled" } });
      expect(dataOf(yield* events, "task.updated").map(({ status }) => status)).toEqual([
        "running",
        "cancelled",
      ]);
      expect((yield* tasks.cancel(id)).cancelled).toBe(false);
    }
    expect(yield* tasks.list({ status: "running" })).toEqual([]);
    expect((yield* Effect.flip(tasks.get("command:none:agent:main:none")))._tag).toBe("NotFound");
  }),
);
