// `npm run bench` measures every row, and `npm run bench -- generate runs` only those. docs/performance.md explains them.

import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { findNode } from "../rig/install.js";
import { type Figure, tableHead, tableRow } from "./compare.js";
import { stopGateway } from "./gateways.js";
import { bundle, imports, types } from "./loading.js";
import { firstText, floor, generate, ownCpu, runs, sharedCpu, stopClients } from "./onGateway.js";
import { burst, call, interleaved, memory, scaling } from "./onReplay.js";
import { options } from "./options.js";
import { buildPackage, type Stage } from "./processes.js";
import { sandboxedCommand } from "./sandbox.js";
import { sizes } from "./sizes.js";
import { toolCalls } from "./toolCalls.js";

const rows: Record<string, (stage: Stage) => Promise<Figure[]>> = {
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
  runs,
  "first-text": firstText,
  cpu: ownCpu(2),
  shared: sharedCpu(2),
  "cpu-slow": ownCpu(5),
  "shared-slow": sharedCpu(5),
  floor,
  // These two always have the companion.
  generate,
  tools: toolCalls,
  sandbox: sandboxedCommand,
};

const asked = options.rows;
const unknown = asked.find((name) => !Object.hasOwn(rows, name));
if (unknown !== undefined) {
  console.error(`There is no row "${unknown}". The rows are: ${Object.keys(rows).join(", ")}.`);
  process.exit(2);
}

const stage = { node: await findNode(), folder: buildPackage() };
const version = execFileSync(stage.node, ["--version"], { encoding: "utf8" }).trim();
if (options.quick) console.log("With --quick, the figures mean nothing.");
console.log(`Node ${version}, ${cpus().length} cores of ${cpus()[0]?.model}\n\n${tableHead}`);
try {
  for (const [name, measure] of Object.entries(rows)) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    const began = performance.now();
    for (const figure of await measure(stage)) console.log(tableRow(figure));
    console.error(`(${name} took ${Math.round((performance.now() - began) / 1000)} s)`);
  }
} finally {
  stopClients();
  await stopGateway();
}
