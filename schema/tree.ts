import { isList, type Shape } from "./json.js";

/** A shape, reduced to the few forms that types and validators are printed from. */
export type Tree =
  | { readonly kind: "unknown" | "null" | "boolean" | "string" | "number" }
  | { readonly kind: "literals"; readonly values: ReadonlyArray<unknown> }
  | { readonly kind: "array" | "record"; readonly item: Tree }
  | { readonly kind: "tuple" | "union"; readonly members: ReadonlyArray<Tree> }
  | { readonly kind: "object"; readonly fields: ReadonlyArray<Field>; readonly open: boolean }
  | { readonly kind: "limited"; readonly base: Tree; readonly limits: Readonly<Record<string, unknown>> }
  | {
      readonly kind: "ruled";
      readonly base: Tree;
      readonly rule: string;
      readonly members: ReadonlyArray<Tree>;
    };

export interface Field {
  readonly name: string;
  readonly optional: boolean;
  readonly tree: Tree;
}

/** `strict` keeps every constraint. `type` keeps what TypeScript can say. `reply` keeps what a reader relies on. */
export type Mode = "strict" | "type" | "reply";

const limitKeywords =
  "minLength maxLength pattern format minimum maximum minItems maxItems uniqueItems minProperties maxProperties".split(
    " ",
  );
const ruleKeywords = ["allOf", "oneOf", "not", "contains", "propertyNames"] as const;
const shapeKeywords =
  "type const enum anyOf properties required additionalProperties patternProperties items additionalItems".split(
    " ",
  );
const knownKeywords = new Set([...limitKeywords, ...ruleKeywords, ...shapeKeywords]);

const keys = new WeakMap<Tree, string>();

/** Equal for trees of equal structure. */
export const keyOf = (tree: Tree): string => {
  const key = keys.get(tree) ?? JSON.stringify(tree);
  keys.set(tree, key);
  return key;
};

export const childrenOf = (tree: Tree): ReadonlyArray<Tree> => [
  ...("base" in tree ? [tree.base] : []),
  ...("item" in tree ? [tree.item] : []),
  ...("members" in tree ? tree.members : []),
  ...("fields" in tree ? tree.fields.map((field) => field.tree) : []),
];

/** Whether a newer Gateway may add to these values. */
export const isEnum = (tree: Tree): boolean =>
  tree.kind === "literals" &&
  tree.values.length > 1 &&
  tree.values.every((value) => typeof value === "string");

const unionOf = (trees: ReadonlyArray<Tree>, mode: Mode): Tree => {
  const flat = trees.flatMap((tree) => (tree.kind === "union" ? tree.members : [tree]));
  if (flat.some((tree) => tree.kind === "unknown")) return { kind: "unknown" };
  const values = [...new Set(flat.flatMap((tree) => (tree.kind === "literals" ? tree.values : [])))];
  const literals: Tree = { kind: "literals", values };
  const merged: ReadonlyArray<Tree> = [
    ...(values.length === 0
      ? []
      : [mode === "reply" && isEnum(literals) ? ({ kind: "string" } as const) : literals]),
    ...flat.filter((tree) => tree.kind !== "literals"),
  ];
  const members = [...new Map(merged.map((tree) => [keyOf(tree), tree])).values()];
  return members.length === 1 && members[0] ? members[0] : { kind: "union", members };
};

const objectOf = (shape: Shape, mode: Mode): Tree => {
  const names = [...new Set([...Object.keys(shape.properties ?? {}), ...(shape.required ?? [])])];
  const rest = typeof shape.additionalProperties === "object" ? shape.additionalProperties : undefined;
  const [pattern, item = rest] = Object.entries(shape.patternProperties ?? {})[0] ?? [];
  if (item && names.length === 0) {
    const base: Tree = { kind: "record", item: toTree(item, mode) };
    const limitsKeys =
      mode === "strict" && pattern && pattern !== "^.*$" && shape.additionalProperties === false;
    return limitsKeys
      ? { kind: "ruled", base, rule: "propertyNames", members: [toTree({ pattern }, mode)] }
      : base;
  }
  const fields = names.map((name) => ({
    name,
    optional: !shape.required?.includes(name),
    tree: toTree(shape.properties?.[name] ?? {}, mode),
  }));
  return { kind: "object", fields, open: mode !== "reply" && shape.additionalProperties !== false };
};

const hasFields = (shape: Shape) => Boolean(shape.properties ?? shape.required);

const baseOf = (shape: Shape, mode: Mode): Tree => {
  const values = "const" in shape ? [shape.const] : shape.enum;
  if (values) {
    return unionOf(
      values.map((value) => (value === null ? { kind: "null" } : { kind: "literals", values: [value] })),
      mode,
    );
  }
  if (Array.isArray(shape.type)) {
    const branches = shape.type.map((type) => (type === "null" ? { type } : { ...shape, type }));
    return unionOf(
      branches.map((branch) => toTree(branch, mode)),
      mode,
    );
  }
  if (shape.anyOf && !hasFields(shape))
    return unionOf(
      shape.anyOf.map((member) => toTree(member, mode)),
      mode,
    );
  // The parts of a rule leave out their type.
  const type = shape.type ?? (hasFields(shape) ? "object" : shape.pattern ? "string" : "unknown");
  switch (type) {
    case "object":
      return objectOf(shape, mode);
    case "array":
      return isList(shape.items)
        ? { kind: "tuple", members: shape.items.map((item) => toTree(item, mode)) }
        : { kind: "array", item: toTree(shape.items ?? {}, mode) };
    case "integer":
      return { kind: "number" };
    case "unknown":
    case "null":
    case "boolean":
    case "string":
    case "number":
      return { kind: type };
    default:
      throw new Error(`The generator does not know the type ${type}.`);
  }
};

export const toTree = (shape: Shape, mode: Mode): Tree => {
  const stray = Object.keys(shape).find((keyword) => !knownKeywords.has(keyword));
  if (stray) throw new Error(`The generator does not know the keyword ${stray}.`);
  let tree = baseOf(shape, mode);
  if (mode !== "strict" || Array.isArray(shape.type)) return tree;

  const limits = Object.fromEntries([
    ...(shape.type === "integer" ? [["integer", true]] : []),
    ...limitKeywords.filter((keyword) => keyword in shape).map((keyword) => [keyword, shape[keyword]]),
  ]);
  if (Object.keys(limits).length > 0) tree = { kind: "limited", base: tree, limits };
  if (shape.anyOf && hasFields(shape)) {
    tree = { kind: "ruled", base: tree, rule: "allOf", members: [toTree({ anyOf: shape.anyOf }, mode)] };
  }
  for (const rule of ruleKeywords) {
    const parts = shape[rule];
    if (parts)
      tree = { kind: "ruled", base: tree, rule, members: [parts].flat().map((part) => toTree(part, mode)) };
  }
  return tree;
};

const capitalize = (name: string) =>
  name.replace(/(?:^|[^a-z0-9]+)([a-z0-9])/gi, (_, first) => first.toUpperCase());

/**
 * Recovers the sharing that the schema lost by inlining. Gives a name, by key, to each tree that `known`
 * names and to each that is used twice and passes `worthNaming`; those are named after their first use.
 */
export const nameShared = (
  roots: ReadonlyMap<string, Tree>,
  known: ReadonlyMap<string, string>,
  worthNaming: (tree: Tree) => boolean,
): ReadonlyMap<string, { readonly name: string; readonly tree: Tree }> => {
  const seen = new Map<string, { name: string; tree: Tree; uses: number }>();
  const visit = (tree: Tree, place: string) => {
    const entry = seen.get(keyOf(tree));
    if (entry) return void entry.uses++;
    const name = known.get(keyOf(tree)) ?? place;
    seen.set(keyOf(tree), { name, tree, uses: 1 });
    if (tree.kind === "object")
      for (const field of tree.fields) visit(field.tree, name + capitalize(field.name));
    else for (const child of childrenOf(tree)) visit(child, "item" in tree ? `${name}Item` : name);
  };
  for (const [name, tree] of roots) visit(tree, name);

  const taken = new Set([...roots.keys(), ...known.values()]);
  const shared = new Map<string, { name: string; tree: Tree }>();
  for (const [key, { name, tree, uses }] of seen) {
    if (known.has(key)) shared.set(key, { name, tree });
    else if (uses > 1 && worthNaming(tree)) {
      let free = name;
      for (let suffix = 2; taken.has(free); suffix++) free = `${name}${suffix}`;
      taken.add(free);
      shared.set(key, { name: free, tree });
    }
  }
  return shared;
};

export const propertyKey = (name: string): string =>
  /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
