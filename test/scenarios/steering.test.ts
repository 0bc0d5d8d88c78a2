import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler } from "@openclaw/sdk";
import { Effect } from "effect";
import { hexScript } from "../rig/scriptedModel.js";
import { callsWith, clientOf, firstEvent, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { firstListed } from "../support/polling.js";
import { askWhere, dataOf, exec, play, wholeRun } from "../support/runs.js";

const turn = `/status ${hexScript({ text: "Steered." })}`;
const slow = hexScript({ words: 20, delayMs: 150 });

describe.concurrent("a steer", () => {
  for (const moment of ["run.created", "assistant.delta"] as const)
    it.scopedLive(
      `belongs to its run when sent at ${moment}, also in a rebuilt one`,
      onTarget((oc, gateway) =>
        Effect.gen(function* () {
          const run = yield* oc.runs.create(slow);
          yield* firstEvent(run.events(), moment);
          yield* run.steer(turn);
          for (const { events, result } of [
            yield* wholeRun(run),
            yield* wholeRun(yield* (yield* clientOf(gateway)).runs.get(run.id)),
          ]) {
            expect(result).toMatchObject({ status: "completed", output: { text: "Steered." } });
            expect(dataOf(events, "run.steered")).toMatchObject([{ input: turn }]);
          }
          expect((yield* Effect.flip(run.steer("Late")))._tag).toBe("RunEnded");
        }),
      ),
    );

  it.scopedLive(
    "is either answered or refused as the run ends",
    onTarget((oc, gateway) =>
      Effect.forEach([0, 10, 40], (ms) =>
        Effect.gen(function* () {
          const run = yield* oc.runs.create(hexScript({ text: "First." }));
          yield* firstEvent(run.events(), "assistant.message");
          const taken = yield* run.steer(turn).pipe(
            Effect.as(true),
            Effect.catchTag("RunEnded", () => Effect.succeed(false)),
            Effect.delay(ms),
          );
          const { result } = yield* wholeRun(run);
          const rebuilt = yield* (yield* clientOf(gateway)).runs.wait(run.id);
          for (const { output } of [result, rebuilt])
            expect(output?.text).toBe(taken ? "Steered." : "First.");
        }),
      ),
    ),
  );

  it.scopedLive(
    "waits for an approval, and answers no question",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const asking = yield* oc.runs.create(hexScript(askWhere(), { text: "Asked.", hangMs: 2000 }));
        const approving = yield* oc.runs.create(hexScript(exec("uname")));
        const [question, approval] = [
          yield* firstListed(oc.questions.list(asking.ref)),
          yield* firstListed(oc.approvals.list(approving.ref)),
        ];
        yield* Effect.forEach([asking, approving], (run) => run.steer(turn));
        yield* Effect.sleep(1000);
        expect(yield* oc.questions.list(asking.ref)).toHaveLength(1);
        // Another process sees both, so neither is kept only in this one.
        for (const { sessionKey } of [asking, approving]) {
          const { exchanges } = yield* (yield* clientOf(gateway)).sessions.history(sessionKey);
          expect(exchanges.map(({ items }) => items.at(-1))).toMatchObject([{ text: turn, waiting: true }]);
        }
        yield* question.answer({ where: "Oslo" });
        expect((yield* approval.respond({ decision: "allow-once" })).applied).toBe(true);
        for (const run of [asking, approving])
          expect((yield* wholeRun(run)).result.output?.text).toBe("Steered.");
      }),
    ),
  );

  it.scopedLive(
    "is withdrawn by a cancel",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const [run, mark] = [yield* oc.runs.create(hexScript({ words: 200, delayMs: 150 })), unique("mark")];
        yield* firstEvent(run.events(), "assistant.delta");
        yield* run.steer(mark);
        expect((yield* run.cancel()).status).toBe("cancelled");
        yield* Effect.sleep(3000);
        expect(yield* callsWith(gateway, mark)).toBe(0);
      }),
    ),
  );

  it.scopedLive(
    "carries a denial's reason to the model, and not into the conversation",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const [reason, input] = [unique("reason"), hexScript(exec("uname"), { text: "Understood." })];
        const { result, run, events } = yield* play(
          oc,
          input,
          ApprovalHandler.layer((request) => Effect.succeed(request.deny({ reason }))),
        );
        expect(result.output?.messages).toMatchObject([{ text: "Understood." }]);
        // The companion gives the reason as the call's result. Without it, the reason goes as a steer.
        const inResult = dataOf(events, "tool.call.failed").filter((call) =>
          JSON.stringify(call).includes(reason),
        );
        const times = gateway.kind === "companion" ? inResult.length : yield* callsWith(gateway, reason);
        expect([times, dataOf(events, "run.steered")]).toEqual([1, []]);
        expect(
          (yield* (yield* run.session()).messages()).filter(({ role }) => role === "user"),
        ).toMatchObject([{ text: input }]);
      }),
    ),
  );
});
