import { Ajv } from "ajv";
import { expect, it } from "vitest";
import { buildProtocol, readPublished } from "../../schema/protocol.js";
import { checkParams, checkResult, loadAllMethods } from "../../src/protocol/methods.js";
import { samples } from "./samples.js";

const specs = await loadAllMethods();
const { methods, definitions } = buildProtocol(readPublished().schema);
const ajv = new Ajv({ strict: false, validateSchema: false, code: { optimize: false } });
ajv.addFormat("uuid", /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i);

let seed = 1;
const random = () => {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
};
const pick = <A>(values: ReadonlyArray<A>): A => values[Math.floor(random() * values.length)]!;
const junk = [null, true, 0, -1, 1.5, 1e12, "", "x", " ", "/a~", [], [1], ["a", "a"], {}, { stray: 1 }];

/** A value that mostly fits `shape`, often at its limits, with a fault now and then. */
const invent = (shape: any, faults: number): unknown => {
  if (random() < faults) return pick(junk);
  if ("const" in shape) return shape.const;
  if (shape.enum) return pick(shape.enum);
  if (shape.anyOf) return invent(pick(shape.anyOf), faults);
  const near = (min = 1, max = min) => (random() < faults * 3 ? pick([min - 1, max + 1]) : pick([min, max]));
  const size = (min?: number, max?: number) => Math.max(0, near(min, max && max < 600 ? max : undefined));
  switch (pick([shape.type].flat())) {
    case "string":
      return shape.format
        ? "3f2b8c1e-0000-4000-8000-00000000000a"
        : pick(["a", "a", "😀"]).repeat(size(shape.minLength, shape.maxLength));
    case "integer":
    case "number":
      return near(shape.minimum, shape.maximum);
    case "boolean":
      return random() < 0.5;
    case "array":
      if (Array.isArray(shape.items)) return shape.items.map((item: unknown) => invent(item, faults));
      return Array.from({ length: Math.min(size(shape.minItems, shape.maxItems), 6) }, () =>
        invent(shape.items, faults),
      );
    case "object":
      return Object.fromEntries([
        ...Object.entries(shape.properties ?? {})
          .filter(([name]) => random() < (shape.required?.includes(name) ? 1 - faults : 0.3))
          .map(([name, field]) => [name, invent(field, faults)]),
        ...Object.values(shape.patternProperties ?? {}).map((value) => [
          pick(["key", "", "K"]),
          invent(value, faults),
        ]),
        ...(random() < faults ? [["stray", 1]] : []),
      ]);
    default:
      return null;
  }
};

const mutate = (value: any) => ({
  ...value,
  [pick([...Object.keys(value), "stray"])]: pick([...junk, undefined]),
});

it("judges real, mutated and invented params as ajv does", () => {
  const verdicts = { true: 0, false: 0 };
  for (const [method, { params }] of Object.entries(methods)) {
    if (!params) continue;
    const validate = ajv.compile(definitions[params]!);
    const real = samples
      .filter(({ kind, name }) => kind === "params" && name === method)
      .map(({ value }) => value);
    const candidates = [
      ...real.flatMap((value) => [value, ...Array.from({ length: 10 }, () => mutate(value))]),
      ...Array.from({ length: 30 }, () => invent(definitions[params], 0.05) ?? {}),
    ];
    for (const value of candidates) {
      const valid = validate(JSON.parse(JSON.stringify(value)));
      const mismatch = checkParams(specs[method], value);
      if (valid !== !mismatch) expect.fail(JSON.stringify({ method, value, mismatch, ajv: validate.errors }));
      verdicts[`${valid}`]++;
    }
  }
  expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(2000);
});

it("accepts every invented reply that ajv accepts", () => {
  let accepted = 0;
  for (const method of new Set(samples.filter(({ kind }) => kind === "result").map(({ name }) => name))) {
    const shape = definitions[methods[method]!.result!]!;
    const validate = ajv.compile(shape);
    for (const value of Array.from({ length: 20 }, () => invent(shape, 0)).filter((value) =>
      validate(value),
    )) {
      expect(checkResult(specs[method], value), method).toBeUndefined();
      accepted++;
    }
  }
  expect(accepted).toBeGreaterThan(500);
});
