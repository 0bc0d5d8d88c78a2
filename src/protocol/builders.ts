// The vocabulary of the generated validators. It makes Schema ASTs, which cost far less than Schema classes.
import * as Option from "effect/Option";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import * as AST from "effect/SchemaAST";
import { closed, type MethodSpec } from "./check.js";

export type Node = AST.AST;
type Fields = Readonly<Record<string, Node>>;

export const unknown: Node = AST.unknownKeyword;
export const never: Node = AST.neverKeyword;
export const string: Node = AST.stringKeyword;
export const number: Node = AST.numberKeyword;
export const boolean: Node = AST.booleanKeyword;

export const lazy = (build: () => Node): Node => new AST.Suspend(build);
export const union = (...members: ReadonlyArray<Node>): Node => AST.Union.make(members);
export const literal = (...values: ReadonlyArray<AST.LiteralValue>): Node =>
  AST.Union.make(values.map((value) => new AST.Literal(value)));
export const array = (item: Node): Node => new AST.TupleType([], [new AST.Type(item)], true);
export const tuple = (...items: ReadonlyArray<Node>): Node =>
  new AST.TupleType(
    items.map((item) => new AST.OptionalType(item, false)),
    [],
    true,
  );

const struct = (required: Fields, optional: Fields, rest?: Node): Node => {
  const signatures = (fields: Fields, isOptional: boolean) =>
    Object.entries(fields).map(([name, type]) => new AST.PropertySignature(name, type, isOptional, true));
  return new AST.TypeLiteral(
    [...signatures(required, false), ...signatures(optional, true)],
    rest ? [new AST.IndexSignature(string, rest, true)] : [],
  );
};

export const object = (required: Fields, optional: Fields = {}): Node => struct(required, optional);
/** An object that takes other fields even in params. */
export const openObject = (required: Fields, optional: Fields = {}): Node =>
  struct(required, optional, unknown);
export const record = (value: Node): Node => struct({}, {}, value);

const refine = <A>(base: Node, problemWith: (value: A) => string | undefined): Node =>
  new AST.Refinement(base, (value, _, self) =>
    Option.map(
      Option.fromNullable(problemWith(value)),
      (problem) => new ParseResult.Type(self, value, problem),
    ),
  );

const fieldOf = (node: Node, name: string): Node | undefined =>
  AST.getPropertySignatures(node).find((signature) => signature.name === name)?.type;

/** A union told apart by the field `tag`, which also lets through a newer Gateway's variants. */
export const variants = (tag: string, ...members: ReadonlyArray<Node>): Node => {
  const known = members.map((member) => (fieldOf(member, tag) as AST.Literal).literal);
  const unlisted = refine<string>(string, (value) =>
    known.includes(value) ? "does not fit the other fields" : undefined,
  );
  return union(...members, object({ [tag]: unlisted }));
};

interface Limits {
  readonly integer?: true;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly pattern?: string;
  readonly format?: "uuid";
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly uniqueItems?: boolean;
  readonly minProperties?: number;
  readonly maxProperties?: number;
}

const outside = (size: number, min = -Infinity, max = Infinity, unit = "") => {
  if (size >= min && size <= max) return undefined;
  if (unit && size === 0) return "must not be empty";
  return `must ${unit ? "have" : "be"} ${size < min ? `at least ${min}` : `at most ${max}`}${unit}`;
};

/** JSON Schema counts code points. Counting is skipped where the answer cannot matter, as text may be huge. */
const lengthOf = (text: string, { minLength = 0, maxLength = Infinity }: Limits) =>
  text.length > 2 * maxLength || (text.length >= 2 * minLength && text.length <= maxLength)
    ? text.length
    : [...text].length;

const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export const limited = (base: Node, limits: Limits): Node => {
  const pattern = limits.pattern === undefined ? undefined : new RegExp(limits.pattern, "u");
  return refine<number | string | object>(base, (value) => {
    if (typeof value === "number") {
      if (limits.integer && !Number.isInteger(value)) return "must be a whole number";
      return outside(value, limits.minimum, limits.maximum);
    }
    if (typeof value === "string") {
      const problem = outside(lengthOf(value, limits), limits.minLength, limits.maxLength, " characters");
      if (problem) return problem;
      if (limits.format && !uuid.test(value)) return "must be a UUID";
      return pattern && !pattern.test(value) ? `must match ${limits.pattern}` : undefined;
    }
    if (!Array.isArray(value)) {
      return outside(Object.keys(value).length, limits.minProperties, limits.maxProperties, " fields");
    }
    const repeats =
      limits.uniqueItems && new Set(value.map((item) => JSON.stringify(item))).size < value.length;
    return repeats
      ? "must not repeat an item"
      : outside(value.length, limits.minItems, limits.maxItems, " items");
  });
};

export const nonEmptyString: Node = lazy(() => limited(string, { minLength: 1 }));

/** A JSON Schema keyword that judges a value of shape `base` by which of `parts` it, or its contents, match. */
const rule =
  <A>(problem: string, holds: (value: A, parts: ReadonlyArray<(value: unknown) => boolean>) => boolean) =>
  (base: Node, ...parts: ReadonlyArray<Node>): Node => {
    const guards = parts.map((part) => {
      const validate = ParseResult.validateEither(Schema.make(part), closed);
      return (value: unknown) => validate(value)._tag === "Right";
    });
    return refine<A>(base, (value) => (holds(value, guards) ? undefined : problem));
  };

export const allOf = rule("has a form that the method does not take", (value, parts) =>
  parts.every((is) => is(value)),
);
export const not = rule(
  "has fields that cannot go together",
  (value, parts) => !parts.some((is) => is(value)),
);
export const oneOf = rule(
  "must have the fields of exactly one of the method's alternatives",
  (value, parts) => parts.filter((is) => is(value)).length === 1,
);
export const contains = rule<ReadonlyArray<unknown>>("lacks a required item", (items, parts) =>
  parts.every((is) => items.some(is)),
);
export const propertyNames = rule<object>("has a field whose name is not allowed", (value, parts) =>
  parts.every((is) => Object.keys(value).every(is)),
);

/** A method's spec, whose Schemas are made on first use. */
class LazySpec implements MethodSpec {
  #params: Schema.Schema<unknown> | undefined;
  #result: Schema.Schema<unknown> | undefined;

  constructor(
    readonly scope: string,
    private readonly paramsNode: Node | undefined,
    private readonly resultNode: Node | undefined,
  ) {}

  get params() {
    this.#params ??= this.paramsNode && Schema.make(this.paramsNode);
    return this.#params;
  }

  get result() {
    this.#result ??= this.resultNode && Schema.make(this.resultNode);
    return this.#result;
  }
}

export const method = (scope: string, params: Node | undefined, result: Node | undefined): MethodSpec =>
  new LazySpec(scope, params, result);
