// What importing the generated client costs on top of effect/Schema: `npx tsx test/bench/protocolImport.ts`.
// Each figure is the median of fresh processes that load compiled JavaScript.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const root = fileURLToPath(new URL("../..", import.meta.url));
const source = join(root, "src/protocol");
// Inside node_modules, so that `effect` resolves.
const output = mkdtempSync(join(root, "node_modules/.protocol-bench-"));

const measure = `
  const sample = () => (gc(), { cpu: process.cpuUsage(), memory: process.memoryUsage() });
  const cost = (a, b) => ({
    cpuMs: (b.cpu.user + b.cpu.system - a.cpu.user - a.cpu.system) / 1e3,
    rssMb: (b.memory.rss - a.memory.rss) / 1e6,
    heapMb: (b.memory.heapUsed - a.memory.heapUsed) / 1e6,
  });
  const step = async (load) => {
    const before = sample();
    await load();
    const cpu = process.cpuUsage();
    return cost(before, { ...sample(), cpu });
  };
  console.log(JSON.stringify({
    "effect/Schema": await step(() => import("effect/Schema")),
    "+ core methods and events": await step(() => Promise.all([import("./methods.js"), import("./events.js")])),
    "+ all other methods": await step(async () => (await import("./methods.js")).loadAllMethods()),
  }));
`;

try {
  for (const file of readdirSync(source, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".ts"),
  )) {
    const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 };
    const target = join(output, file.replace(/\.ts$/, ".js"));
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, ts.transpile(readFileSync(join(source, file), "utf8"), compilerOptions));
  }
  writeFileSync(join(output, "package.json"), '{ "type": "module" }');
  writeFileSync(join(output, "measure.js"), measure);
  const runs = Array.from({ length: 7 }, () =>
    JSON.parse(
      execFileSync(process.execPath, ["--expose-gc", "measure.js"], { cwd: output, encoding: "utf8" }),
    ),
  );
  const median = (step: string, figure: string) =>
    +runs
      .map((run) => run[step][figure])
      .sort((a, b) => a - b)[3]
      .toFixed(1);
  console.table(
    Object.keys(runs[0]).map((step) => ({
      step,
      cpuMs: median(step, "cpuMs"),
      rssMb: median(step, "rssMb"),
      heapMb: median(step, "heapMb"),
    })),
  );
} finally {
  rmSync(output, { recursive: true });
}
