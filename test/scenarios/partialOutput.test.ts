import { expect, it } from "@effect/vitest";
import { Effect, Schema, Stream } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, onTarget } from "../support/namespaces.js";

const Recipe = Schema.Struct({ title: Schema.String, grams: Schema.Int, steps: Schema.Array(Schema.String) });
const recipe = { title: "Plain bread", grams: 12500, steps: ["Mix the dough", 'Let it "rest"', "Bake it"] };

it.scopedLive(
  "gives typed output as it grows, and whole to a client that comes later",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const text = `Here it is:\n\`\`\`json\n${JSON.stringify(recipe, null, 1)}\n\`\`\``;
      const run = yield* oc.runs.create({
        input: script({ text, chunks: 12, delayMs: 100 }),
        output: Recipe,
      });
      const values = [...(yield* Stream.runCollect(run.partialOutput()))];
      expect(values.at(-1)).toEqual(recipe);
      for (const { title = "", grams = recipe.grams } of values)
        expect([recipe.title.startsWith(title), grams]).toEqual([true, recipe.grams]);

      const later = yield* (yield* clientOf(gateway)).runs.attach(run.ref, { output: Recipe });
      expect([...(yield* Stream.runCollect(later.partialOutput()))].at(-1)).toEqual(recipe);
    }),
  ),
);
