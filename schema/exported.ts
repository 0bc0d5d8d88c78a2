import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Fields, mapValues, withoutAnnotations } from "./json.js";

const script = `
  const definitions = {};
  for (const [name, value] of Object.entries(await import(process.argv[1]))) {
    if (name.endsWith("Schema")) definitions[name.slice(0, -"Schema".length)] = value;
    else if (name.startsWith("validate") && value.schema) definitions[name.slice("validate".length)] ??= value.schema;
  }
  console.log(JSON.stringify(definitions));
`;

/** The definitions that an installed Gateway validates with. `node` must be new enough to run it. */
export const readExported = (node: string, packageFolder: string): Fields => {
  const module = pathToFileURL(join(packageFolder, "dist/gateway/protocol/index.js")).href;
  const output = execFileSync(node, ["--input-type=module", "-e", script, module], {
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
  return mapValues(JSON.parse(output) as Fields, withoutAnnotations);
};
