// `npm run bench` prints the table of docs/performance.md. `npm run bench -- burst call` prints only those rows.

import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { findNode } from "../rig/install.js";
import { type Figure, tableHead, tableRow } from "./compare.js";
import { stopGateway } from "./gateways.js";
import { bundle, imports, types } from "./loading.js";
import { againstOfficial } from "./onGateway.js";
import { burst, call, interleaved, memory, scaling } from "./onReplay.js";
import { buildPackage, type Stage } from "./processes.js";
import { sizes } from "./sizes.js";
import { toolCalls } from "./toolCalls.js";

const rows: Record<string, (stage: Stage) => Promise<Figure[]> | AsyncIterable<Figure>> = {
  burst,
  interleaved,
  call,
  scaling,
  sizes,
  memory,
  import: imports,
  bundle,
  types,
  // Last, so that no other row shares the machine with a Gateway.
  open: againstOfficial("open"),
  companion: againstOfficial("companion"),
  tools: toolCalls,
};

const asked = process.argv.slice(2).map((name) => name.trim().toLowerCase());
const unknown = asked.find((name) => !Object.hasOwn(rows, name));
if (unknown !== undefined) {
  console.error(`There is no row "${unknown}". The rows are: ${Object.keys(rows).join(", ")}.`);
  process.exit(2);
}

const stage = { node: await findNode(), folder: buildPackage() };
const version = execFileSync(stage.node, ["--version"], { encoding: "utf8" }).trim();
console.log(`Node ${version}, ${cpus().length} cores of ${cpus()[0]?.model}\n\n${tableHead}`);
try {
  for (const [name, measure] of Object.entries(rows)) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    for await (const figure of await measure(stage)) console.log(tableRow(figure));
  }
} finally {
  await stopGateway();
}
