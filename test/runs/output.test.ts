import * as Legacy from "@effect/schema/Schema";
import { fromLegacy } from "@openclaw/sdk/schema-compat";
import { Effect, Either, Schema } from "effect";
import { expect, it } from "vitest";
import { type OutputSchema, outputInstructions, readOutput } from "../../src/runs/output.js";

const Verdict = Schema.Struct({ ok: Schema.Boolean, note: Schema.optional(Schema.String) });
const read = <A>(schema: OutputSchema<A>, text: string) =>
  Effect.runSync(Effect.either(readOutput(schema, text)));

it.each([
  '{"ok":true}',
  ' \r\n{ "ok": true }\r\n',
  'Here:\r\n```JSON\r\n{"ok":true}\r\n```\r\nDone.',
  'See [1], or {this}. So: {"ok":true}. Bye [2]',
  'First I thought {"ok":false}, but it is {"ok":true}',
  'It is {"ok":true,"note":"a } and a \\" inside"} really',
])("finds the answer in %j", (text) => expect(Either.getOrThrow(read(Verdict, text)).value.ok).toBe(true));

it.each([
  ["No JSON.", /no valid JSON/],
  ['Cut off: {"inner":{"ok":true}', /no valid JSON/],
  ['[1] says {"ok":"yes"}', /^ok: Expected boolean/],
])("says what is wrong with %j", (text, error) =>
  expect(Either.getOrThrow(Either.flip(read(Verdict, text)))).toEqual([expect.stringMatching(error)]),
);

it("keeps a legacy schema's constraints, descriptions and decoding", () => {
  const schema = fromLegacy(
    Legacy.Struct({
      score: Legacy.Number.pipe(Legacy.int(), Legacy.between(1, 5)).annotations({ description: "Stars" }),
      name: Legacy.String.pipe(Legacy.minLength(2)),
      count: Legacy.NumberFromString,
    }),
  );
  const shown = JSON.parse(Effect.runSync(outputInstructions(schema)).split("\n").at(-1)!);
  expect(shown.properties).toMatchObject({
    score: { type: "integer", minimum: 1, maximum: 5, description: "Stars" },
    name: { minLength: 2 },
  });
  expect(Either.getOrThrow(read(schema, '{"score":5,"name":"ab","count":"3"}')).value.count).toBe(3);
  expect(Either.getOrThrow(Either.flip(read(schema, '{"score":6,"name":"a","count":"3"}')))).toEqual([
    expect.stringMatching(/^score/),
    expect.stringMatching(/^name/),
  ]);
});
