import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Fields, mapChildren, mapValues, type Shape, withoutAnnotations } from "./json.js";
import { coreMethods, events, exceptions } from "./methods.js";
import { overlay } from "./overlay.js";
import { handWritten } from "./shapes.js";

/** The contents of `protocol.schema.json`. */
export interface Published {
  readonly methods: Readonly<Record<string, { readonly scope: string }>>;
  readonly definitions: Fields;
}

/** A method's scope and the names of its definitions. */
export interface MethodEntry {
  readonly scope: string;
  readonly params: string | undefined;
  readonly result: string | undefined;
  readonly accepted: string | undefined;
}

/** The published schema, joined with everything that this folder adds to it. No shape has a `$ref`. */
export interface Protocol {
  readonly methods: Readonly<Record<string, MethodEntry>>;
  readonly definitions: Fields;
}

/** Reads the pinned schema file. */
export const readPublished = () => {
  const read = (file: string) =>
    readFileSync(new URL(`../node_modules/@openclaw/gateway-protocol/${file}`, import.meta.url), "utf8");
  const text = read("protocol.schema.json");
  return {
    schema: JSON.parse(text) as Published,
    version: (JSON.parse(read("package.json")) as { version: string }).version,
    sha256: createHash("sha256").update(text).digest("hex"),
  };
};

/** Fails on a name that has vanished from the schema. */
export const lookUp = <A>(table: Readonly<Record<string, A>>, name: string): A => {
  const found = table[name];
  if (found === undefined) throw new Error(`schema/ names ${name}, which the protocol schema does not have.`);
  return found;
};

/** Follows a path such as `Name.field.field`. */
const shapeAt = (definitions: Fields, path: string): Shape =>
  path
    .split(".")
    .reduce<Shape>((shape, name) => lookUp(shape.properties ?? {}, name), { properties: definitions });

/** Puts each value of `newer-params.json` at its path. */
const applyNewerParams = (definitions: Fields): Fields => {
  type Json = Record<string, unknown>;
  const patched = structuredClone<Json>(definitions);
  const newer = JSON.parse(readFileSync(new URL("newer-params.json", import.meta.url), "utf8")) as Json;
  for (const [path, value] of Object.entries(newer)) {
    const keys = path.split("/");
    const last = keys.pop() as string;
    keys.reduce((parent, key) => lookUp(parent, key) as Json, patched)[last] = value;
  }
  return patched as Fields;
};

const applyOverlay = (definitions: Fields): Fields => {
  // The schema inlines shared shapes, so an overlay must reach the copies too.
  const copied = new Map<string, string>();
  for (const name of Object.keys(overlay)) {
    const found = shapeAt(definitions, name);
    const shape = found.type === "array" ? (found.items as Shape) : found;
    if (!shape.properties) throw new Error(`The overlay adds fields to ${name}, which is not an object.`);
    copied.set(JSON.stringify(shape), name);
  }
  const amend = (shape: Shape, name: string | undefined): Shape => {
    const inner = mapChildren(shape, (child) =>
      amend(child, child.properties && copied.get(JSON.stringify(child))),
    );
    const fields = name === undefined ? undefined : overlay[name];
    return fields ? { ...inner, properties: { ...inner.properties, ...fields } } : inner;
  };
  return mapValues(definitions, amend);
};

export const buildProtocol = (published: Published): Protocol => {
  for (const name of Object.keys(handWritten)) {
    if (name in published.definitions)
      throw new Error(`${name} is now published: remove it from schema/shapes.ts.`);
  }
  const linked = {
    ...applyOverlay(applyNewerParams(mapValues(published.definitions, withoutAnnotations))),
    ...handWritten,
  };
  const inline = (shape: Shape): Shape =>
    typeof shape.$ref === "string" ? inline(shapeAt(linked, shape.$ref)) : mapChildren(shape, inline);
  const definitions = mapValues(linked, inline);

  const byLowerCase = new Map(Object.keys(definitions).map((name) => [name.toLowerCase(), name]));
  const methods = mapValues(published.methods, ({ scope }, method): MethodEntry => {
    const find = (part: "params" | "result") =>
      exceptions[method]?.[part] ?? byLowerCase.get(method.replace(/[.-]/g, "").toLowerCase() + part);
    const result = find("result");
    return { scope, params: find("params"), result, accepted: exceptions[method]?.accepted ?? result };
  });

  for (const [method, names] of Object.entries(exceptions)) {
    lookUp(methods, method);
    for (const name of Object.values(names)) lookUp(definitions, name);
  }
  for (const name of Object.values(events)) lookUp(definitions, name);
  for (const method of coreMethods) {
    const { params, result } = lookUp(methods, method);
    if (!params || !result)
      throw new Error(`The core method ${method} needs params and a result in schema/shapes.ts.`);
  }
  return { methods, definitions };
};
