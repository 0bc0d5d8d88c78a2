import { expect, it } from "@effect/vitest";
import { ApprovalHandler, QuestionHandler } from "@openclaw/sdk";
import { Effect, Layer, Schema } from "effect";
import { script } from "../rig/scriptedModel.js";
import { callsWith, clientOf, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { askWhere, exec, orBlocked } from "../support/runs.js";

it.scopedLive(
  "sends no repair when it attaches to an ended run",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const mark = unique("looked");
      const { runId, sessionKey } = yield* oc.runs.run(`${mark} ${script({ text: "Only prose." })}`);
      for (const { runs } of [oc, yield* clientOf(gateway)]) {
        const run = yield* runs.attach(
          { runId, sessionKey },
          { output: Schema.Struct({ n: Schema.Number }) },
        );
        expect((yield* Effect.flip(run.result()))._tag).toBe("OutputInvalid");
      }
      expect(yield* callsWith(gateway, mark)).toBe(1);
    }),
  ),
);

it.scopedLive(
  "ends a secret answer with its run, and hides it from no typed value or handler",
  onPrepared((oc) =>
    Effect.gen(function* () {
      const judged: unknown[] = [];
      const handlers = Layer.merge(
        QuestionHandler.layer((request) => Effect.succeed(request.answer({ where: "production" }))),
        ApprovalHandler.layer((request) =>
          Effect.sync(() => {
            judged.push(request.command);
            return request.deny();
          }),
        ),
      );
      const output = Schema.Struct({ target: Schema.String });
      const steps = [exec("ls production"), { text: '{"target":"production"}' }];
      const asking = yield* oc.runs
        .run({ input: script(askWhere({ isSecret: true }), ...steps), output })
        .pipe(orBlocked, Effect.provide(handlers));
      const later = yield* Effect.provide(
        orBlocked(oc.runs.run({ input: script(...steps), output })),
        handlers,
      );
      expect([asking.output.value, later.output.value]).toEqual(Array(2).fill({ target: "production" }));
      expect(later.output.text).toBe('{"target":"production"}');
      expect(judged).toEqual(["ls production", "ls production"]);
    }),
  ),
);
