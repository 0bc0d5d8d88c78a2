import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, Budget, isRetryable } from "@openclaw/sdk";
import { Effect, Fiber, Logger, Schema } from "effect";
import { script } from "../rig/scriptedModel.js";
import { callsWith, clientOf, firstEvent, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { approveAll, exec, play } from "../support/runs.js";

const overloaded = { status: 503, error: "The model is overloaded." };
const job = (input: string) => ({ input, idempotencyKey: unique("job"), ifFailed: "retry" }) as const;

describe("a job", () => {
  it.scopedLive(
    "gets a new attempt after a passing failure, and none without ifFailed",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const params = job(script(overloaded));
        const first = yield* Effect.flip(oc.runs.run(params));
        const joined = yield* Effect.flip(
          (yield* clientOf(gateway)).runs.run({ ...params, ifFailed: undefined }),
        );
        const second = yield* Effect.flip((yield* clientOf(gateway)).runs.run(params));
        expect([first, joined, second].map((error) => [error._tag, error.retryable])).toEqual([
          ["RunFailed", true],
          ["RunFailed", false],
          ["RunFailed", true],
        ]);
        const ids = [first, joined, second].map((error: any) => error.result.runId);
        expect([ids[1] === ids[0], ids[2] === ids[0]]).toEqual([true, false]);
      }),
    ),
  );

  it.scopedLive(
    "that was cancelled on the way down gets one new attempt from two processes that race",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const mark = unique("resumed");
        const params = job(script({ text: mark, hangMs: 3000 }));
        const first = yield* Effect.fork(oc.runs.run(params));
        yield* Effect.promise(() =>
          expect.poll(() => Effect.runPromise(callsWith(gateway, mark)), { timeout: 60_000 }).toBe(1),
        );
        yield* Fiber.interrupt(first);
        const again = Effect.flatMap(clientOf(gateway), ({ runs }) => runs.run(params));
        const [one, other] = yield* Effect.all([again, again], { concurrency: 2 });
        const late = yield* again;
        expect([one, other, late].map(({ runId, output }) => [runId, output.text])).toEqual(
          Array(3).fill([one.runId, mark]),
        );
        expect(yield* callsWith(gateway, mark)).toBe(2);
      }),
    ),
  );

  it.scopedLive(
    "that has acted gets no new attempt",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const params = job(script(exec("touch acted.txt"), overloaded));
        const first = yield* play(oc, params);
        const again = yield* Effect.flip((yield* clientOf(gateway)).runs.run(params));
        expect(again).toMatchObject({ _tag: "RunFailed", retryable: false, result: { runId: first.run.id } });
      }),
    ),
  );

  it.scopedLive(
    "needs a key",
    onTarget((oc) =>
      Effect.gen(function* () {
        expect(yield* Effect.flip(oc.runs.run({ input: "Hi", ifFailed: "retry" }))).toMatchObject({
          _tag: "InvalidInput",
          message: expect.stringContaining("idempotencyKey"),
        });
      }),
    ),
  );
});

describe("a named session", () => {
  it.scopedLive(
    "gets a prompt once, whatever retries it",
    onPrepared((oc) =>
      Effect.gen(function* () {
        for (const keyed of [{}, job("")]) {
          const sessionKey = unique("refund");
          const call = oc.runs.run({ ...keyed, sessionKey, input: `Refund order 9 ${script(overloaded)}` });
          expect((yield* Effect.flip(Effect.retry(call, { times: 2, while: isRetryable }))).retryable).toBe(
            false,
          );
          if ("ifFailed" in keyed) yield* Effect.flip(call);
          const messages = yield* oc.sessions.messages(sessionKey);
          expect(messages.filter(({ role }) => role === "user")).toHaveLength(1);
        }
      }),
    ),
  );

  it.scopedLive(
    "that the app archived takes runs again once it is restored, and refuses retain",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const sessionKey = unique("returning");
        yield* oc.runs.run({ sessionKey, input: "Hello" });
        expect(
          (yield* Effect.flip(oc.runs.run({ sessionKey, input: "Hi", retain: "never" }))).message,
        ).toContain("retain");
        yield* oc.sessions.archive(sessionKey);
        expect((yield* Effect.flip(oc.runs.run({ sessionKey, input: "Again" }))).message).toContain(
          "sessions.restore",
        );
        yield* oc.sessions.restore(sessionKey);
        expect((yield* oc.runs.run({ sessionKey, input: "Again" })).output.text).toBe("ok");
      }),
    ),
  );

  it.scopedLive(
    "frees a key that was cancelled in its queue",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const sessionKey = unique("queue");
        const busy = yield* oc.runs.start({ sessionKey, input: script({ hangMs: 120_000 }) });
        yield* firstEvent(busy.events(), "run.started");
        const params = { sessionKey, input: script({ text: "Sent." }), idempotencyKey: unique("key") };
        const queued = yield* oc.runs.start({ ...params, ifBusy: "queue" });
        yield* queued.cancel();
        expect((yield* queued.wait()).status).toBe("cancelled");
        yield* busy.cancel();
        expect((yield* oc.runs.run(params)).output.text).toBe("Sent.");
      }),
    ),
  );

  it.scopedLive(
    "returns a started run only when it no longer needs its process",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const sessionKey = unique("handover");
        const busy = yield* oc.runs.create({ sessionKey, input: script({ hangMs: 120_000 }) });
        yield* firstEvent(busy.events(), "run.started");
        // The second client closes as soon as `start` has returned, as a process that ends would.
        const { ref } = yield* Effect.gen(function* () {
          const leaving = yield* clientOf(gateway);
          const queued = yield* Effect.fork(firstEvent(leaving.events(), "run.queued"));
          yield* Effect.yieldNow();
          const started = yield* Effect.fork(
            leaving.runs.start({ sessionKey, input: script({ text: "Sent." }) }),
          );
          yield* Fiber.join(queued);
          yield* busy.cancel();
          return yield* Fiber.join(started);
        }).pipe(Effect.scoped);
        expect(yield* oc.runs.wait(ref)).toMatchObject({ status: "completed", output: { text: "Sent." } });
      }),
    ),
  );

  it.scopedLive(
    "fails and logs a started run that is still queued when the client closes",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const sessionKey = unique("closing");
        const busy = yield* oc.runs.create({ sessionKey, input: script({ hangMs: 120_000 }) });
        yield* firstEvent(busy.events(), "run.started");
        const lines: unknown[] = [];
        const logger = Logger.replace(
          Logger.defaultLogger,
          Logger.make(({ message }) => lines.push(message)),
        );
        const queued = yield* Effect.flatMap(clientOf(gateway), ({ runs }) =>
          runs.start({ sessionKey, input: "Later", ifBusy: "queue" }),
        ).pipe(Effect.scoped, Effect.provide(logger));
        expect(lines.join()).toContain(queued.id);
        expect(yield* queued.wait()).toMatchObject({ status: "failed", error: { code: "not_started" } });
      }),
    ),
  );
});

it.scopedLive(
  "fails a run that gave up at a denial, for every reader, and lets its key try again",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const input = script(exec("uname -s"), { text: "Finished." });
      const job = { input, idempotencyKey: unique("blocked") };
      for (const { runs } of [oc, yield* clientOf(gateway)])
        expect(yield* Effect.flip(Effect.provide(runs.run(job), ApprovalHandler.denyAll))).toMatchObject({
          _tag: "RunBlocked",
          retryable: false,
          result: { status: "completed", blocked: true, output: { text: "Finished." } },
        });
      const retried = yield* Effect.provide(oc.runs.run({ ...job, ifFailed: "retry" }), approveAll);
      expect([retried.sideEffects, retried.blocked]).toEqual(["possible", undefined]);

      const foundAnotherWay = script(
        exec("ls"),
        { tool: "read", args: { path: "AGENTS.md" } },
        { text: "Read." },
      );
      const { denials } = yield* Effect.provide(oc.runs.run(foundAnotherWay), ApprovalHandler.denyAll);
      expect(denials).toHaveLength(1);
    }),
  ),
);

describe("a budget", () => {
  it.scopedLive(
    "counts repairs and inner budgets, and then refuses runs",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const mark = unique("refused");
        const input = script({ text: "No JSON" }, { text: '{"n":1}' });
        const repaired = yield* Effect.provide(
          oc.runs.run({ input, output: Schema.Struct({ n: Schema.Number }) }),
          Budget.layer(),
        );
        const budget = yield* Budget;
        expect(repaired.usage?.inputTokens).toBe(200);
        expect(yield* budget.spent).toEqual({
          tokens: repaired.usage?.totalTokens,
          costUsd: expect.closeTo(repaired.usage!.costUsd!, 9),
        });
        yield* oc.runs.run("One more");
        expect(yield* Effect.flip(oc.runs.run(mark))).toMatchObject({
          _tag: "LimitExceeded",
          retryable: false,
        });
        expect(yield* callsWith(gateway, mark)).toBe(0);
      }).pipe(Effect.provide(Budget.layer({ tokens: 300 }))),
    ),
  );
});
