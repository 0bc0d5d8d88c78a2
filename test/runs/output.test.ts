import * as Legacy from "@effect/schema/Schema";
import { fromLegacy } from "@openclaw/sdk/schema-compat";
import { Effect, Either, Schema } from "effect";
import { expect, it } from "vitest";
import type { OutputSchema } from "../../src/domain/shape.js";
import { outputInstructions, readOutput } from "../../src/runs/output/repair.js";

const Verdict = Schema.Struct({ ok: Schema.Boolean, note: Schema.optional(Schema.String) });
const read = <A>(schema: OutputSchema<A>, text: string) =>
  Effect.runSync(Effect.either(readOutput(schema, text)));

it.each([
  '{"ok":true}',
  ' \r\n{ "ok": true }\r\n',
  'Here:\r\n```JSON\r\n{"ok":true}\r\n```\r\nDone.',
  'See the [2024 report](x), [[notes]] or {this}. So: {"ok":true}. Bye',
  '```json\n{"ok":true,"note":"```json\\n{\\"ok\\":false}\\n```"}\n```',
  'It is {"ok":true,"note":"a } and a \\" inside"} really',
])("finds the answer in %j", (text) => expect(Either.getOrThrow(read(Verdict, text)).value.ok).toBe(true));

it.each([
  ["No JSON.", /no valid JSON/],
  ['Cut off: {"inner":{"ok":true}', /no valid JSON/],
  ['It is {"ok":"yes"}', /^ok: Expected boolean/],
  ['First I thought {"ok":false}, but it is {"ok":true}', /more than one/],
  ['Like {"ok":true}. Mine: {"ok":false,}', /more than one/],
  ['Like {"ok":true}. Mine: {ok: false}', /more than one/],
  ['```json\n{"ok":true}\n```\nNo, wait: {"ok":false}', /more than one/],
  ['{result: {"ok":true}}', /no valid JSON/],
  ['Found: [{"total":"12"}]. Unmatched: []', /more than one/],
  ["see note [1]", /within a sentence/],
  ["[".repeat(10_000) + "]".repeat(10_000), /nested more than 200/],
  [`{"note":"${'\\" '.repeat(300_000)}`, /no valid JSON/],
])("says what is wrong with answer %#", (text, error) =>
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

it.each([
  ["42", 42],
  ['"see [1] and {\\"a\\":1}"', 'see [1] and {"a":1}'],
  ['Sure:\r\n```json\r\n"a [1]"\r\n```', "a [1]"],
  ["```\nnull\n```", null],
  ["The primes:\n[2, 3]\nThat is all.", [2, 3]],
  ["```json [2, 3]```", [2, 3]],
  ["The primes: [\n2,\n3\n]", [2, 3]],
])("takes the one value in %j", (text, value) =>
  expect(Either.getOrThrow(read(Schema.Unknown, text)).value).toEqual(value),
);

it("takes a transformation that throws as a refusal", () => {
  const Link = Schema.transform(Schema.String, Schema.Unknown, {
    decode: (text) => new URL(text),
    encode: String,
  });
  expect(read(Link, '"no link"')).toEqual(Either.left([expect.stringContaining("Invalid URL")]));
});
