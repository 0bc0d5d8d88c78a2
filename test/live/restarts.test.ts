import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { startGateway } from "../rig/gateway.js";
import { hexScript, script } from "../rig/scriptedModel.js";
import { afterFile } from "../support/afterFile.js";
import { askUser, clientOf, firstEvent, unique } from "../support/namespaces.js";
import { dataOf, exec, wholeRun } from "../support/runs.js";

const gateway = await startGateway({ narrowed: true });
afterFile(gateway.stop);
const callsWith = (mark: string) => gateway.modelPrompts().filter((prompt) => prompt.includes(mark)).length;

it.scopedLive(
  "completes a run and a steer across SIGTERM, and a key then still joins its run",
  () =>
    Effect.gen(function* () {
      const oc = yield* clientOf(gateway);
      const mark = unique("drained");
      const params = { input: script({ text: mark, chunks: 8, delayMs: 600 }), idempotencyKey: mark };
      const run = yield* oc.runs.create(params);
      yield* firstEvent(run.events(), "assistant.delta");
      const steered = yield* oc.runs.create(hexScript({ words: 20, delayMs: 200 }));
      yield* firstEvent(steered.events(), "assistant.delta");
      yield* steered.steer(hexScript({ text: "Steered." }));
      yield* Effect.promise(() => gateway.restart("SIGTERM"));

      expect((yield* wholeRun(steered)).result).toMatchObject({
        status: "completed",
        output: { text: "Steered." },
      });

      expect((yield* wholeRun(run)).result).toMatchObject({ status: "completed", output: { text: mark } });
      const { runs } = yield* clientOf(gateway);
      expect([
        (yield* runs.run(params)).output.text,
        (yield* runs.wait(run.id)).status,
        callsWith(mark),
      ]).toEqual([mark, "completed", 1]);
      expect((yield* oc.runs.run("hello")).output.text).toBe("ok");
    }).pipe(Effect.provide(askUser)),
  400_000,
);

it.scopedLive(
  "fails runs and a sub-agent across SIGKILL, closes their approvals and stops their successors",
  () =>
    Effect.gen(function* () {
      const oc = yield* clientOf(gateway);
      const child = unique("child");
      const task = `${"Please do this. ".repeat(20)}${child} ${hexScript({ hangMs: 600_000 })}`;
      const spawn = { tool: "tool_call", args: { id: "sessions_spawn", args: { task } } };
      const parent = yield* oc.runs.create(hexScript(spawn, { tool: "sessions_yield", args: {} }));
      yield* Effect.promise(() => expect.poll(() => callsWith(child), { timeout: 60_000 }).toBe(1));
      const [talking, asking] = yield* Effect.all([
        oc.runs.create(script({ words: 5000, delayMs: 50 }, { hangMs: 600_000 })),
        oc.runs.create(script(exec("ls"), { hangMs: 600_000 })),
      ]);
      yield* Effect.all([
        firstEvent(talking.events(), "assistant.delta"),
        firstEvent(asking.events(), "approval.requested"),
      ]);
      yield* Effect.promise(() => gateway.restart("SIGKILL"));

      const [talked, asked] = yield* Effect.all([wholeRun(talking), wholeRun(asking)]);
      for (const { result } of [talked, asked])
        expect(result).toMatchObject({ status: "failed", error: { code: "gateway_restarted" } });
      // A parent that was only waiting is told that its child failed, and answers.
      const delegated = yield* wholeRun(parent);
      expect(dataOf(delegated.events, "task.updated").at(-1)).toMatchObject({
        status: "failed",
        error: expect.stringContaining("restart"),
      });
      expect(delegated.result).toMatchObject({ status: "completed", output: { text: "ok" } });
      expect(dataOf(asked.events, "approval.resolved").map(({ status }) => status)).toEqual(["cancelled"]);
      expect((yield* oc.runs.run("hello")).output.text).toBe("ok");
      expect((yield* oc.sessions.list()).filter(({ active }) => active)).toEqual([]);
      expect((yield* (yield* clientOf(gateway)).runs.wait(talking.id)).error?.code).toBe("gateway_restarted");
    }).pipe(Effect.provide(askUser)),
  400_000,
);
