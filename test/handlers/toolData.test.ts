import { AppTool, ToolImage } from "@openclaw/sdk";
import { type } from "arktype";
import { Effect } from "effect";
import * as v from "valibot";
import { expect, it } from "vitest";
import { z } from "zod";
import { textMark } from "../../src/companion/textMarks.js";
import { asMeant } from "../../src/companion/toolArguments.js";
import { decodeWith, type OutputSchema } from "../../src/domain/shape.js";
import { contentOf } from "../../src/handlers/toolResult.js";
import { specOf } from "../../src/handlers/toolSpec.js";

const shapeOf = async (parameters: OutputSchema<unknown>): Promise<any> => {
  const tool = AppTool.make({ name: "t", description: "", parameters, execute: () => Effect.void });
  return (await Effect.runPromise(specOf(tool))).parameters;
};
const optional = z.number().optional();
const circle = z.object({ kind: z.literal("circle"), size: optional });
const square = z.object({ kind: z.literal("square"), size: z.number().nullish() });

it.each([
  [optional, null, undefined],
  [z.number().default(3), null, undefined],
  [z.number(), null, null],
  [z.number().nullish(), null, null],
  [z.unknown().optional(), null, null],
  [z.array(z.object({ n: optional })), [{ n: null }], [{}]],
  [z.tuple([z.object({ n: optional })]), [{ n: null }], [{}]],
  [z.record(z.string(), z.object({ n: optional })), { x: { n: null } }, { x: {} }],
  [z.object({ n: optional }).meta({ id: "Named" }).optional(), { n: null }, {}],
  [z.union([circle, square]), { kind: "circle", size: null }, { kind: "circle" }],
  [z.union([circle, square]), { kind: "square", size: null }, { kind: "square", size: null }],
  [z.union([z.number(), z.string()]), "100000000000000000", "100000000000000000"],
  [z.number(), "100000000000000000", 1e17],
  [z.object({ key: z.string() }), { [`key${textMark}`]: "color" }, { key: "color" }],
  [z.number(), "9007199254740993", "9007199254740993"],
])("reads the arguments of case %# as the model meant them", async (field, sent, meant) =>
  expect(asMeant(await shapeOf(z.object({ a: field })), { a: sent })).toStrictEqual(
    meant === undefined ? {} : { a: meant },
  ),
);

it.each([
  ["Zod", z.object({ at: z.array(z.union([z.date(), z.number()])), n: z.number() })],
  ["Valibot", v.object({ at: v.array(v.union([v.date(), v.number()])), n: v.number() })],
  ["ArkType", type({ at: "Date[]", n: "number" })],
])(
  "gives a date to a schema of %s, and refuses one that could be misread",
  async (_, schema: OutputSchema<unknown>) => {
    expect(JSON.stringify(await shapeOf(schema))).toContain('"format":"date-time"');
    const at = ["2026-03-04T05:06:07+01:00", "2026-03-04"];
    expect(await Effect.runPromise(decodeWith(schema, { at, n: 5 }))).toEqual({
      at: at.map((text) => new Date(text)),
      n: 5,
    });
    for (const text of ["2026-02-30", "2026-03-04T05:06:07", "2026-03-04T25:00:00Z", "tomorrow"])
      expect(await Effect.runPromise(Effect.isFailure(decodeWith(schema, { at: [text], n: 5 }))), text).toBe(
        true,
      );
  },
);

const read = (result: unknown) =>
  Effect.runSync(
    Effect.match(contentOf(result), {
      onSuccess: (parts) => parts.map((part) => (part.type === "text" ? part.text : "<image>")).join("|"),
      onFailure: ({ message }) => message,
    }),
  );
const image = (size: number) => new ToolImage({ bytes: new Uint8Array(size), mimeType: "image/png" });

it.each([
  [{ byName: new Map([["a", new Set([1, 2])]]) }, '{"byName":{"a":[1,2]}}'],
  [new Map([[1, "a"]]), '[[1,"a"]]'],
  [[10n ** 20n, Number.NaN, /a/g, new Uint8Array([7])], '["100000000000000000000","NaN","/a/g",[7]]'],
  [{ error: new RangeError("Too far") }, '{"error":{"name":"RangeError","message":"Too far"}}'],
  [["Look", image(1), { n: 1 }], 'Look|<image>|{"n":1}'],
])("gives the model all of result %#", (result, text) => expect(read(result)).toBe(text));

it("says that the tool ran when its result cannot be passed on", () => {
  const loop = new Map<string, unknown>();
  const circular: any = {};
  circular.self = circular;
  loop.set("self", loop);
  for (const result of [circular, loop, { rows: Promise.resolve([]) }, { shot: image(1) }, image(3_750_001)])
    expect(read(result)).toMatch(/^The tool ran, but its (result cannot be written as JSON|image has)/);
});
