// Rewrites newer-params.json: where an installed Gateway's params differ from the published schema's.
// Run it with the Gateway's Node, review the diff, and regenerate:
//   node --import tsx schema/captureParams.ts <folder of the openclaw package>
import { writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { readExported } from "./exported.js";
import { withoutAnnotations } from "./json.js";
import { buildProtocol, readPublished } from "./protocol.js";

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("Give the folder of an installed openclaw package.");
const { schema } = readPublished();
const exported = readExported(process.execPath, folder);

type Json = Readonly<Record<string, unknown>>;
const isJson = (value: unknown): value is Json => typeof value === "object" && value !== null;

/** The smallest parts of `theirs` that, put in place, turn `ours` into it. */
const changes = (ours: unknown, theirs: unknown, path: string): ReadonlyArray<string> => {
  if (isDeepStrictEqual(ours, theirs)) return [];
  const whole = [`  "${path}": ${JSON.stringify(theirs)}`];
  if (!isJson(ours) || !isJson(theirs) || Object.keys(ours).some((key) => !(key in theirs))) return whole;
  const parts = Object.entries(theirs).flatMap(([key, value]) => changes(ours[key], value, `${path}/${key}`));
  return parts.join().length < whole.join().length ? parts : whole;
};

const names = new Set(Object.values(buildProtocol(schema).methods).flatMap(({ params }) => params ?? []));
const lines = [...names].sort().flatMap((name) => {
  const [ours, theirs] = [schema.definitions[name], exported[name]];
  return ours && theirs ? changes(withoutAnnotations(ours), theirs, name) : [];
});
writeFileSync(new URL("newer-params.json", import.meta.url), `{\n${lines.join(",\n")}\n}\n`);
