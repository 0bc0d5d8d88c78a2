import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { startGateway } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { warmUp } from "../rig/warmUp.js";
import { afterFile } from "../support/afterFile.js";
import { askUser, clientOf, firstEvent, unique } from "../support/namespaces.js";
import { dataOf, exec, wholeRun } from "../support/runs.js";

const gateway = await startGateway();
afterFile(gateway.stop);
await warmUp(gateway);
const callsWith = (mark: string) => gateway.modelPrompts().filter((prompt) => prompt.includes(mark)).length;

it.scopedLive(
  "completes a run across SIGTERM, whose key then still joins it",
  () =>
    Effect.gen(function* () {
      const oc = yield* clientOf(gateway);
      const mark = unique("drained");
      const params = { input: script({ text: mark, chunks: 8, delayMs: 300 }), idempotencyKey: mark };
      const run = yield* oc.runs.create(params);
      yield* firstEvent(run.events(), "assistant.delta");
      yield* Effect.promise(() => gateway.restart("SIGTERM"));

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
  "fails runs across SIGKILL, closes their approvals and stops their successors",
  () =>
    Effect.gen(function* () {
      const oc = yield* clientOf(gateway);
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
      expect(dataOf(asked.events, "approval.resolved").map(({ status }) => status)).toEqual(["cancelled"]);
      expect((yield* oc.runs.run("hello")).output.text).toBe("ok");
      expect((yield* oc.sessions.list()).filter(({ active }) => active)).toEqual([]);
      expect((yield* (yield* clientOf(gateway)).runs.wait(talking.id)).error?.code).toBe("gateway_restarted");
    }).pipe(Effect.provide(askUser)),
  400_000,
);
