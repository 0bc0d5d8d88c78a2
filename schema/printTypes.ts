import { coreMethods, events } from "./methods.js";
import type { Protocol } from "./protocol.js";
import { childrenOf, isEnum, keyOf, nameShared, propertyKey, type Tree, toTree } from "./tree.js";

const isComposite = (tree: Tree) => childrenOf(tree).length > 0 || isEnum(tree);
const isMessage = (name: string) => /(Params|Result)$/.test(name);

/** The source of `types.ts`: every definition, and the tables of methods and events. */
export const printTypes = ({ definitions, methods }: Protocol): string => {
  const roots = new Map(Object.entries(definitions).map(([name, shape]) => [name, toTree(shape, "type")]));

  // Small shapes look alike by chance, and a message's name would mislead inside another message.
  const known = new Map<string, string>();
  for (const [name, tree] of [...roots].sort(([a], [b]) => a.length - b.length)) {
    const distinctive = keyOf(tree).length > (isMessage(name) ? 400 : isEnum(tree) ? 0 : 150);
    if (isComposite(tree) && distinctive && !known.has(keyOf(tree))) known.set(keyOf(tree), name);
  }
  const shared = nameShared(roots, known, (tree) => keyOf(tree).length > 300);

  const sent = new Set<string>();
  const markSent = (tree: Tree | undefined) => {
    if (!tree) return;
    sent.add(keyOf(tree));
    childrenOf(tree).forEach(markSent);
  };
  for (const { params } of Object.values(methods)) if (params) markSent(roots.get(params));

  const use = (tree: Tree, received: boolean, indent: string): string =>
    (shared.get(keyOf(tree))?.name ?? spell(tree, received, indent)) +
    (received && isEnum(tree) ? " | Unlisted" : "");

  const spell = (tree: Tree, received: boolean, indent: string): string => {
    const inner = (child: Tree) => use(child, received, indent);
    switch (tree.kind) {
      case "literals":
        return tree.values.map((value) => JSON.stringify(value)).join(" | ");
      case "array":
        return `ReadonlyArray<${inner(tree.item)}>`;
      case "record":
        return `{ readonly [key: string]: ${inner(tree.item)} }`;
      case "tuple":
        return `readonly [${tree.members.map(inner).join(", ")}]`;
      case "union":
        return tree.members.map(inner).join(" | ");
      case "object": {
        if (tree.fields.length === 0)
          return `{ readonly [key: string]: ${tree.open || received ? "unknown" : "never"} }`;
        const lines = tree.fields.map(({ name, optional, tree }) => {
          const type = use(tree, received, `${indent}  `);
          const absent = optional && type !== "unknown" ? " | undefined" : "";
          return `readonly ${propertyKey(name)}${optional ? "?" : ""}: ${type}${absent};`;
        });
        if (tree.open && !received) lines.push("readonly [key: string]: unknown;");
        return `{\n${lines.map((line) => `${indent}  ${line}\n`).join("")}${indent}}`;
      }
      default:
        return tree.kind;
    }
  };

  const declare = (name: string, tree: Tree) => {
    const canonical = shared.get(keyOf(tree))?.name ?? name;
    const body = canonical === name ? spell(tree, !sent.has(keyOf(tree)), "") : canonical;
    return `export type ${name} = ${body};`;
  };
  const declared = new Map([
    ...roots,
    ...[...shared.values()].map(({ name, tree }) => [name, tree] as const),
  ]);
  const table = (rows: ReadonlyArray<readonly [string, string]>) =>
    `{\n${rows.map(([name, type]) => `  readonly ${propertyKey(name)}: ${type};\n`).join("")}}`;

  return [
    "/** A value that a newer Gateway may send in addition to the listed ones. */\nexport type Unlisted = string & {};",
    `export interface MethodTypes ${table(
      Object.entries(methods).map(([method, { params = "unknown", result = "unknown" }]) => [
        method,
        `{ readonly params: ${params}; readonly result: ${result} }`,
      ]),
    )}`,
    `export type CoreMethod =\n${coreMethods.map((method) => `  | "${method}"`).join("\n")};`,
    `export interface EventTypes ${table(Object.entries(events))}`,
    ...[...declared.keys()].sort().map((name) => declare(name, declared.get(name) as Tree)),
  ].join("\n\n");
};
