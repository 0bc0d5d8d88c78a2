// Reads a model's arguments for an app's tool by the tool's JSON Schema.
import { withoutTextMarks } from "./textMarks.js";

type Shape = Readonly<Record<string, unknown>>;

const isRecord = (value: unknown): value is Shape =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const listOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [value]);
const own = (holder: unknown, name: string): unknown =>
  isRecord(holder) && Object.hasOwn(holder, name) ? holder[name] : undefined;

/** The part of `root` that a reference such as `#/$defs/Order` names. */
export const resolveReference = (root: object, reference: string): unknown =>
  reference
    .split("/")
    .slice(1)
    .reduce<unknown>((holder, step) => {
      const name = step.replaceAll("~1", "/").replaceAll("~0", "~");
      return Array.isArray(holder) ? holder[Number(name)] : own(holder, name);
    }, root);

/** The plain schemas that a schema stands for, with references followed and unions opened. */
function variantsOf(root: object, schema: unknown, seen: Set<unknown> = new Set()): ReadonlyArray<Shape> {
  if (schema === true) return [{}];
  if (!isRecord(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const target = typeof schema.$ref === "string" ? resolveReference(root, schema.$ref) : undefined;
  const inner = [target, schema.anyOf, schema.oneOf, schema.allOf].flatMap((one) => one ?? []);
  const isPlain =
    inner.length === 0 || "type" in schema || "properties" in schema || schema.nullable === true;
  return [...(isPlain ? [schema] : []), ...inner.flatMap((one) => variantsOf(root, one, seen))];
}

const choicesOf = (shape: Shape): ReadonlyArray<unknown> | undefined =>
  "const" in shape ? [shape.const] : Array.isArray(shape.enum) ? shape.enum : undefined;
const hasType = ({ type }: Shape, name: string): boolean => type === undefined || listOf(type).includes(name);
const allowsNull = (shape: Shape): boolean =>
  shape.nullable === true ||
  (!shape.not && hasType(shape, "null") && choicesOf(shape)?.includes(null) !== false);

/** Whether an object could be this member of a union, judged by fields such as `kind: "circle"`. */
const couldBe = (shape: Shape, value: Shape): boolean =>
  hasType(shape, "object") &&
  Object.entries(value).every(([name, field]) => {
    const declared = own(shape.properties, name);
    return field === null || !isRecord(declared) || choicesOf(declared)?.includes(field) !== false;
  });

function read(root: object, schemas: ReadonlyArray<unknown>, value: unknown): unknown {
  const variants = schemas.flatMap((schema) => variantsOf(root, schema));
  if (variants.length === 0) return value;
  if (typeof value === "string") {
    // A whole number above 2^53 arrives safely only as text. It becomes a number where no digit is lost.
    const wasNumber = /^-?\d{16,21}$/.test(value) && !Number.isSafeInteger(Number(value));
    const isNumber = wasNumber && String(Number(value)) === value;
    return isNumber && !variants.some((shape) => hasType(shape, "string")) ? Number(value) : value;
  }
  if (Array.isArray(value)) {
    const itemOf = ({ prefixItems, items, additionalItems }: Shape, at: number): unknown =>
      Array.isArray(items)
        ? (items[at] ?? additionalItems)
        : ((prefixItems as ReadonlyArray<unknown> | undefined)?.[at] ?? items);
    const itemsAt = (at: number): ReadonlyArray<unknown> => variants.map((shape) => itemOf(shape, at));
    return value.map((item, at) => read(root, itemsAt(at), item));
  }
  if (!isRecord(value)) return value;
  const shapes = variants.filter((shape) => couldBe(shape, value));
  const fields = Object.entries(value).flatMap(([name, field]) => {
    const declaring = shapes.filter((shape) => own(shape.properties, name) !== undefined);
    const declared = shapes.map((shape) => own(shape.properties, name) ?? shape.additionalProperties);
    const isAbsent =
      field === null &&
      declaring.some(({ required }) => !listOf(required).includes(name)) &&
      !declared.some((schema) => variantsOf(root, schema).some(allowsNull));
    return isAbsent ? [] : [[name, read(root, declared, field)] as const];
  });
  return Object.fromEntries(fields);
}

/** The model may copy a mark from the name of an argument in one of its earlier calls. */
function withPlainNames(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withPlainNames);
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [withoutTextMarks(name), withPlainNames(field)]),
  );
}

/**
 * The arguments as the model meant them. Models write `null` for an optional field that they have nothing to say
 * about, so such a field is left out, unless its schema allows `null`. No value is converted to fit.
 */
export const asMeant = (parameters: object, args: unknown): Shape =>
  read(parameters, [parameters], withPlainNames(args ?? {})) as Shape;

/**
 * The place of a whole number above 2^53, such as a long id. On some providers' APIs the Gateway has rounded it before
 * any plugin sees it. From 10^21 on, JSON writes an exponent, and nobody expects every digit.
 */
export function roundedNumberIn(value: unknown, path: ReadonlyArray<string> = []): string | undefined {
  if (typeof value === "number")
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21 ? path.join(".") : undefined;
  if (typeof value !== "object" || value === null) return undefined;
  for (const [name, field] of Object.entries(value)) {
    const found = roundedNumberIn(field, [...path, name]);
    if (found !== undefined) return found;
  }
  return undefined;
}
