import { lookUp, type Protocol } from "./protocol.js";
import { childrenOf, keyOf, type Mode, nameShared, propertyKey, type Tree, toTree } from "./tree.js";

/** The field whose single string value tells all of a union's members apart, if there is one. */
const tagOf = (members: ReadonlyArray<Tree>): string | undefined => {
  const tags = members.map((member) =>
    (member.kind === "object" ? member.fields : [])
      .filter(
        ({ optional, tree }) => !optional && tree.kind === "literals" && typeof tree.values[0] === "string",
      )
      .map(({ name }) => name),
  );
  return tags[0]?.find((name) => tags.every((names) => names.includes(name)));
};

/** Prints the constants that the named definitions need, and gives the expression for each definition. */
const printShapes = (protocol: Protocol, names: ReadonlyArray<string | undefined>, mode: Mode) => {
  const prefix = mode === "strict" ? "send" : "read";
  const roots = new Map<string, Tree>();
  for (const name of names) if (name) roots.set(name, toTree(lookUp(protocol.definitions, name), mode));
  const known = new Map([...roots].reverse().map(([name, tree]) => [keyOf(tree), name]));
  const shared = nameShared(roots, known, (tree) => childrenOf(tree).length > 0 && keyOf(tree).length > 120);

  const use = (tree: Tree): string => {
    const name = shared.get(keyOf(tree))?.name;
    return name ? prefix + name : spell(tree);
  };
  const list = (trees: ReadonlyArray<Tree>) => trees.map(use).join(", ");
  const spell = (tree: Tree): string => {
    switch (tree.kind) {
      case "null":
        return "literal(null)";
      case "literals":
        return `literal(${tree.values.map((value) => JSON.stringify(value)).join(", ")})`;
      case "array":
      case "record":
        return `${tree.kind}(${use(tree.item)})`;
      case "tuple":
        return `tuple(${list(tree.members)})`;
      case "union": {
        const tag = mode === "reply" ? tagOf(tree.members) : undefined;
        return tag ? `variants("${tag}", ${list(tree.members)})` : `union(${list(tree.members)})`;
      }
      case "object": {
        if (tree.fields.length === 0)
          return mode === "reply" || tree.open ? "record(unknown)" : "record(never)";
        const fields = (optional: boolean) =>
          `{${tree.fields
            .filter((field) => field.optional === optional)
            .map((field) => ` ${propertyKey(field.name)}: ${use(field.tree)}`)
            .join(",")} }`;
        const optional = tree.fields.some((field) => field.optional) ? `, ${fields(true)}` : "";
        return `${tree.open ? "openObject" : "object"}(${fields(false)}${optional})`;
      }
      case "limited": {
        const limits = Object.entries(tree.limits).map(
          ([name, value]) => `${name}: ${JSON.stringify(value)}`,
        );
        if (tree.base.kind === "string" && limits.join() === "minLength: 1") return "nonEmptyString";
        return `limited(${use(tree.base)}, { ${limits.join(", ")} })`;
      }
      case "ruled":
        return `${tree.rule}(${list([tree.base, ...tree.members])})`;
      default:
        return tree.kind;
    }
  };
  return {
    constants: [...shared.values()].map(
      ({ name, tree }) => `const ${prefix}${name}: Node = lazy(() => ${spell(tree)});`,
    ),
    expression: (name: string | undefined) => (name ? use(roots.get(name) as Tree) : "undefined"),
  };
};

const builders =
  `allOf array boolean contains lazy limited literal method never nonEmptyString not number object oneOf
  openObject propertyNames record string tuple union unknown variants`.split(/\s+/);

/** The source of a module with the specs of `methods` and, if any are given, the shapes of `events`. */
export const printValidators = (
  protocol: Protocol,
  methods: ReadonlyArray<string>,
  events: Readonly<Record<string, string>> = {},
): string => {
  const entries = methods.map((name) => ({ name, ...lookUp(protocol.methods, name) }));
  const sent = printShapes(
    protocol,
    entries.map((entry) => entry.params),
    "strict",
  );
  const read = printShapes(
    protocol,
    [...Object.values(events), ...entries.map((entry) => entry.accepted)],
    "reply",
  );
  const table = (name: string, rows: ReadonlyArray<string>) =>
    rows.length === 0 ? [] : [`\nexport const ${name} = {\n${rows.map((row) => `  ${row},\n`).join("")}};`];

  const body = [
    ...sent.constants,
    ...read.constants,
    ...table(
      "methods",
      entries.map(
        ({ name, scope, params, accepted }) =>
          `${propertyKey(name)}: method("${scope}", ${sent.expression(params)}, ${read.expression(accepted)})`,
      ),
    ),
    ...table(
      "events",
      Object.entries(events).map(([name, shape]) => `${propertyKey(name)}: ${read.expression(shape)}`),
    ),
  ].join("\n");
  const used = builders.filter((name) => new RegExp(`[ (]${name}[(), ]`).test(body));
  return `import { type Node, ${used.join(", ")} } from "../builders.js";\n\n${body}`;
};
