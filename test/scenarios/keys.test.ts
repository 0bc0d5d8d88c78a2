import { describe, expect, it } from "@effect/vitest";
import { Effect, Stream } from "effect";
import { script } from "../rig/scriptedModel.js";
import { callsWith, clientOf, firstEvent, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { approveAll, dataOf, exec, play, wholeRun } from "../support/runs.js";

const hang = script({ hangMs: 120_000 });

describe("an idempotency key", () => {
  it.scopedLive(
    "of any text runs once, for callers at the same moment and for a later one",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const mark = unique("once");
        const params = {
          input: script({ text: mark, hangMs: 300 }),
          idempotencyKey: ` Ünï/🔑:${mark}\n${"x".repeat(2000)}`,
        };
        const other = yield* clientOf(gateway);
        const racing = yield* Effect.all(
          [oc, oc, other].map(({ runs }) => runs.run(params)),
          { concurrency: 3 },
        );
        const late = yield* (yield* clientOf(gateway)).runs.run(params);
        expect([...racing, late].map(({ runId, output }) => [runId, output.text])).toEqual(
          Array(4).fill([late.runId, mark]),
        );
        expect(yield* callsWith(gateway, mark)).toBe(1);

        for (const { runs } of [oc, yield* clientOf(gateway)])
          expect({ ...(yield* Effect.flip(runs.run({ ...params, input: "Something else" }))) }).toMatchObject(
            { _tag: "InvalidInput", field: "idempotencyKey" },
          );
      }),
    ),
  );

  it.scopedLive(
    "is not stopped by a joiner that leaves",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const params = { input: hang, idempotencyKey: unique("key") };
        const run = yield* oc.runs.create(params);
        yield* firstEvent(run.events(), "run.started");
        yield* Stream.runHead((yield* clientOf(gateway)).runs.stream(params));
        expect((yield* run.wait({ timeout: 500 })).status).toBe("accepted");
      }),
    ),
  );

  it.scopedLive(
    "that waits for its session is joined when another client sends it first",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const [mark, sessionKey] = [unique("queued"), unique("busy")];
        const busy = yield* oc.runs.create({ input: hang, sessionKey });
        yield* firstEvent(busy.events(), "run.started");
        const params = { input: script({ text: mark }), sessionKey, idempotencyKey: mark };
        const twins = [yield* oc.runs.create(params), yield* (yield* clientOf(gateway)).runs.create(params)];
        yield* busy.cancel();
        for (const twin of twins) expect((yield* wholeRun(twin)).result.output?.text).toBe(mark);
        expect(yield* callsWith(gateway, mark)).toBe(1);
      }),
    ),
  );
});

describe("a run of another process", () => {
  it.scopedLive(
    "outlives its starter, and gives its pending approval to whoever attaches",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const { id } = yield* Effect.scoped(
          Effect.gen(function* () {
            const run = yield* (yield* clientOf(gateway)).runs.start(
              script(exec("ls"), { text: "Carried on." }),
            );
            return yield* Effect.as(firstEvent(run.events(), "approval.requested"), run);
          }),
        );
        const { result, events } = yield* Effect.flatMap(
          Effect.provide(oc.runs.attach(id), approveAll),
          wholeRun,
        );
        expect([result.output?.text, result.denials, dataOf(events, "approval.resolved")[0].status]).toEqual([
          "Carried on.",
          [],
          "granted",
        ]);
        expect((yield* (yield* clientOf(gateway)).runs.wait(id)).output).toEqual(result.output);
        expect((yield* Effect.flip(oc.runs.wait(`run-${"0".repeat(32)}`)))._tag).toBe("NotFound");
      }),
    ),
  );
});

describe("a busy session", () => {
  it.scopedLive(
    "queues a run, refuses one that will not wait, and never sends one that is cancelled meanwhile",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const [sessionKey, mark] = [unique("busy"), unique("unsent")];
        const first = yield* oc.runs.create({ input: hang, sessionKey });
        const [withdrawn, last] = [
          yield* oc.runs.create({ input: mark, sessionKey }),
          yield* oc.runs.create({ input: script({ text: "Last." }), sessionKey }),
        ];
        const refusal = yield* Effect.flip(oc.runs.run({ input: mark, sessionKey, ifBusy: "fail" }));
        expect([refusal._tag, refusal.retryable, (yield* withdrawn.cancel()).status]).toEqual([
          "SessionBusy",
          true,
          "cancelled",
        ]);
        yield* first.cancel();
        const { result, events } = yield* wholeRun(last);
        expect([result.output?.text, dataOf(events, "run.queued"), yield* callsWith(gateway, mark)]).toEqual([
          "Last.",
          [{ waitingFor: "session" }],
          0,
        ]);
      }),
    ),
  );

  it.scopedLive(
    "gives each of two racing clients its own results",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const { key: sessionKey } = yield* oc.sessions.create();
        const clients = [oc, yield* clientOf(gateway)];
        const texts = ["a", "b", "c", "d"].map(unique);
        const played = yield* Effect.forEach(
          texts,
          (text, at) => play(clients[at % 2]!, { input: script({ text, hangMs: 200 }), sessionKey }),
          { concurrency: 4 },
        );
        expect(played.map(({ result }) => result.output?.messages?.map(({ text }) => text))).toEqual(
          texts.map((text) => [text]),
        );
      }),
    ),
  );
});
