import { join } from "node:path";
import { ClusterWorkflowEngine, SingleRunner } from "@effect/cluster";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { expect, it } from "@effect/vitest";
import { Workflow } from "@effect/workflow";
import { ApprovalHandler, RunError, Runs, StartError } from "@openclaw/sdk";
import { runActivity } from "@openclaw/sdk/workflow";
import { Effect, Exit, Layer, Schema } from "effect";
import { script } from "../rig/scriptedModel.js";
import { type Client, clientOf, onTarget, unique } from "../support/namespaces.js";
import { firstListed } from "../support/polling.js";
import { tempDir } from "../support/tempDir.js";

const Count = Workflow.make({
  name: "Count",
  payload: { input: Schema.String },
  success: Schema.Number,
  error: Schema.Union(StartError, RunError),
  idempotencyKey: ({ input }) => input,
});

const output = Schema.Struct({ count: Schema.NumberFromString });
const shardingConfig = {
  entityTerminationTimeout: 100,
  entityMessagePollInterval: 200,
  entityReplyPollInterval: 50,
};

const worker = ({ runs }: Client, filename = ":memory:") =>
  Count.toLayer(({ input }) =>
    Effect.map(runActivity("count", { input, output }), ({ output }) => output.value.count),
  ).pipe(
    Layer.provideMerge(ClusterWorkflowEngine.layer),
    Layer.provide(SingleRunner.layer({ runnerStorage: "memory", shardingConfig })),
    Layer.provide([SqliteClient.layer({ filename }), ApprovalHandler.denyAll, Layer.succeed(Runs, runs)]),
  );

const calls = (prompts: () => Promise<string[]>, mark: string) =>
  Effect.map(Effect.promise(prompts), (all) => all.filter((prompt) => prompt.includes(mark)));

it.scopedLive(
  "leaves a run going when its worker shuts down, and the next worker takes its result",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const [mark, filename] = [unique("count"), join(tempDir(), "cluster.db")];
      const input = mark + script({ text: '{"count":"42"}', hangMs: 2000 });
      yield* Effect.scoped(
        Effect.flatMap(clientOf(gateway), (first) =>
          Effect.provide(
            Effect.andThen(
              Count.execute({ input }, { discard: true }),
              firstListed(calls(gateway.modelPrompts, mark)),
            ),
            worker(first, filename),
          ),
        ),
      );
      expect(yield* Effect.provide(Count.execute({ input }), worker(oc, filename))).toBe(42);
      expect(yield* calls(gateway.modelPrompts, mark)).toHaveLength(1);
    }),
  ),
);

it.scopedLive(
  "stops the run when the workflow is interrupted",
  onTarget((oc, { modelPrompts }) =>
    Effect.gen(function* () {
      const mark = unique("count");
      const input = mark + script({ hangMs: 60_000 });
      const id = yield* Count.execute({ input }, { discard: true });
      yield* firstListed(calls(modelPrompts, mark));
      const [run] = yield* oc.runs.list({ active: true });
      yield* Count.interrupt(id);
      expect((yield* run!.wait()).status).toBe("cancelled");
      const outcome: any = yield* Effect.repeat(Effect.delay(Count.poll(id), 50), {
        until: (result) => result?._tag === "Complete",
      });
      expect(Exit.isInterrupted(outcome.exit)).toBe(true);
    }).pipe(Effect.provide(worker(oc))),
  ),
);

it.scopedLive(
  "fails with the run's own typed error",
  onTarget((oc) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(Count.execute({ input: unique("count") + script({ status: 400 }) }));
      expect(error._tag === "RunFailed" && error.result.error?.code).toBe("model_error");
    }).pipe(Effect.provide(worker(oc))),
  ),
);
