/** The part of JSON Schema draft 7 that the protocol uses. */
export interface Shape {
  readonly type?: string | ReadonlyArray<string>;
  readonly const?: unknown;
  readonly enum?: ReadonlyArray<unknown>;
  readonly properties?: Fields;
  readonly required?: ReadonlyArray<string>;
  readonly additionalProperties?: boolean | Shape;
  readonly patternProperties?: Fields;
  readonly propertyNames?: Shape;
  readonly items?: Shape | ReadonlyArray<Shape>;
  readonly contains?: Shape;
  readonly anyOf?: ReadonlyArray<Shape>;
  readonly oneOf?: ReadonlyArray<Shape>;
  readonly allOf?: ReadonlyArray<Shape>;
  readonly not?: Shape;
  readonly [keyword: string]: unknown;
}

export type Fields = Readonly<Record<string, Shape>>;

export const unknown: Shape = {};
export const string: Shape = { type: "string" };
export const nonEmptyString: Shape = { type: "string", minLength: 1 };
export const number: Shape = { type: "number" };
export const boolean: Shape = { type: "boolean" };

export const array = (items: Shape): Shape => ({ type: "array", items });
export const record = (value: Shape): Shape => ({ type: "object", patternProperties: { "^.*$": value } });
export const union = (...anyOf: ReadonlyArray<Shape>): Shape => ({ anyOf });
export const nullable = (shape: Shape): Shape => union(shape, { type: "null" });
export const literal = (...values: ReadonlyArray<string | boolean>): Shape => ({ enum: values });

/** An object with required fields, then optional ones. */
export const object = (required: Fields, optional: Fields = {}): Shape => ({
  type: "object",
  properties: { ...required, ...optional },
  required: Object.keys(required),
  additionalProperties: false,
});

/** An object whose fields are all optional. */
export const partial = (optional: Fields): Shape => object({}, optional);

export const mapValues = <A, B>(values: Readonly<Record<string, A>>, f: (value: A, key: string) => B) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, f(value, key)]));

/** Fields of one shape, named in a space-separated list. */
export const each = (names: string, shape: Shape): Fields =>
  Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, shape]),
  );

export const isList = (value: unknown): value is ReadonlyArray<Shape> => Array.isArray(value);

const subShapeKeywords =
  "items contains propertyNames additionalProperties anyOf oneOf allOf not if then".split(" ");

/** A copy of `shape` with `f` applied to each shape directly inside it. */
export const mapChildren = (shape: Shape, f: (child: Shape) => Shape): Shape =>
  mapValues(shape, (value, keyword) => {
    if (keyword === "properties" || keyword === "patternProperties")
      return mapValues(value as Fields, (child) => f(child));
    if (!subShapeKeywords.includes(keyword) || typeof value !== "object") return value;
    return isList(value) ? value.map((child) => f(child)) : f(value as Shape);
  });

const annotations = /^(description|title|default|deprecated|discriminator|x-.*|~.*)$/;

/** Drops the keywords that constrain nothing, the schema's prose among them. */
export const withoutAnnotations = (shape: Shape): Shape =>
  mapChildren(
    Object.fromEntries(Object.entries(shape).filter(([keyword]) => !annotations.test(keyword))),
    withoutAnnotations,
  );
