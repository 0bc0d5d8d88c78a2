import type { Fields } from "./json.js";
import { events } from "./methods.js";
import type { Protocol } from "./protocol.js";
import { type Field, keyOf, type Tree, toTree } from "./tree.js";

/** What a running Gateway offers: the methods that it answers, and the definitions that it exports. */
export interface Offered {
  readonly methods: ReadonlyArray<string>;
  readonly definitions: Fields;
}

/** One difference. A breaking one can make the Gateway refuse valid params, or the SDK a real reply. */
export interface Difference {
  readonly breaking: boolean;
  readonly text: string;
}

type Direction = "sent" | "received";
type Differences = ReadonlyArray<Difference>;

const breaking = (path: string, what: string): Differences => [{ breaking: true, text: `${path}: ${what}` }];
const added = (path: string, what = "added"): Differences => [{ breaking: false, text: `${path}: ${what}` }];
const countBreaking = (differences: Differences) =>
  differences.filter((difference) => difference.breaking).length;

const alternativesOf = (tree: Tree): ReadonlyArray<Tree> => {
  if (tree.kind === "union") return tree.members.flatMap(alternativesOf);
  return tree.kind === "literals"
    ? tree.values.map((value) => ({ kind: "literals", values: [value] }))
    : [tree];
};

const saysNothing = (tree: Tree) => (tree.kind === "record" ? tree.item : tree).kind === "unknown";

const typeOf = (tree: Tree) => (tree.kind === "literals" ? typeof tree.values[0] : tree.kind);

/** An object's fields of one fixed value, which tell it apart from the other members of a union. */
const tagsOf = (tree: Tree) =>
  (tree.kind === "object" ? tree.fields : []).flatMap(({ name, optional, tree }) =>
    !optional && tree.kind === "literals" && tree.values.length === 1
      ? [{ name, value: tree.values[0] }]
      : [],
  );

const describe = (tree: Tree) =>
  tree.kind === "literals"
    ? JSON.stringify(tree.values[0])
    : [tree.kind, ...tagsOf(tree).map(({ name, value }) => `${name}=${value}`)].join(" ");

/** Whether a value that is written as `writer` is meant to be read as `reader`. */
const corresponds = (writer: Tree, reader: Tree) => {
  if (reader.kind === "literals") return keyOf(reader) === keyOf(writer);
  const clash = tagsOf(writer).some((a) =>
    tagsOf(reader).some((b) => a.name === b.name && a.value !== b.value),
  );
  return typeOf(writer) === reader.kind && !clash;
};

const compareField = (
  ours: Field | undefined,
  theirs: Field | undefined,
  path: string,
  direction: Direction,
) => {
  const sent = direction === "sent";
  const oursRequired = ours?.optional === false;
  const theirsRequired = theirs?.optional === false;
  if (sent && theirsRequired && !oursRequired) return breaking(path, "newly required");
  if (!ours) return added(path);
  if (!theirs) return sent || oursRequired ? breaking(path, "removed") : [];
  if (!sent && oursRequired && !theirsRequired) return breaking(path, "now optional");
  return [
    ...(sent && oursRequired && !theirsRequired ? added(path, "now optional") : []),
    ...compare(ours.tree, theirs.tree, path, direction),
  ];
};

const compareContents = (ours: Tree, theirs: Tree, path: string, direction: Direction): Differences => {
  if ("item" in ours && "item" in theirs) return compare(ours.item, theirs.item, `${path}[]`, direction);
  if (ours.kind === "tuple" && theirs.kind === "tuple") {
    if (ours.members.length !== theirs.members.length) return breaking(path, "changed length");
    return ours.members.flatMap((member, i) =>
      compare(member, theirs.members[i] as Tree, `${path}[${i}]`, direction),
    );
  }
  if (ours.kind !== "object" || theirs.kind !== "object") return [];
  const names = new Set([...ours.fields, ...theirs.fields].map((field) => field.name));
  return [...names].flatMap((name) => {
    const named = (field: Field) => field.name === name;
    return compareField(ours.fields.find(named), theirs.fields.find(named), `${path}.${name}`, direction);
  });
};

/** Everything that one side may write must have a counterpart on the side that reads it. */
const compare = (ours: Tree, theirs: Tree, path: string, direction: Direction): Differences => {
  if (saysNothing(ours) || saysNothing(theirs) || keyOf(ours) === keyOf(theirs)) return [];
  const sent = direction === "sent";
  const writers = alternativesOf(sent ? ours : theirs);
  const readers = alternativesOf(sent ? theirs : ours);

  const changes = writers.flatMap((writer) => {
    const [closest] = readers
      .filter((reader) => corresponds(writer, reader))
      .map((reader) => compareContents(sent ? writer : reader, sent ? reader : writer, path, direction))
      .sort((a, b) => countBreaking(a) - countBreaking(b) || a.length - b.length);
    if (closest) return closest;
    if (sent) return breaking(path, `no longer takes ${describe(writer)}`);
    // The validators of replies let a new enum value or variant through.
    const listed = readers.filter((reader) => typeOf(reader) === typeOf(writer));
    const tolerated = listed.length > 1 && (typeOf(writer) === "string" || tagsOf(writer).length > 0);
    return (tolerated ? added : breaking)(path, `may now be ${describe(writer)}`);
  });
  const widened = sent
    ? readers.filter((reader) => !writers.some((writer) => corresponds(writer, reader)))
    : [];
  return [...changes, ...widened.flatMap((reader) => added(path, `also takes ${describe(reader)}`))];
};

/** How a Gateway differs from the generated client. Definitions that it does not export are not compared. */
export const findDrift = (protocol: Protocol, offered: Offered): Differences => {
  const compareDefinition = (name: string | undefined, direction: Direction) => {
    const ours = name && protocol.definitions[name];
    const theirs = name && offered.definitions[name];
    return ours && theirs ? compare(toTree(ours, "type"), toTree(theirs, "type"), name, direction) : [];
  };
  const differences = [
    ...offered.methods
      .filter((method) => !(method in protocol.methods))
      .flatMap((method) => added(`method ${method}`)),
    ...Object.entries(protocol.methods).flatMap(([method, { params, result }]) =>
      offered.methods.includes(method)
        ? [...compareDefinition(params, "sent"), ...compareDefinition(result, "received")]
        : breaking(`method ${method}`, "removed"),
    ),
    ...Object.values(events).flatMap((name) => compareDefinition(name, "received")),
  ];
  return [...new Map(differences.map((difference) => [difference.text, difference])).values()];
};
