// The rows about what it costs to load the SDK.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { type Figure, figure, interleave } from "./compare.js";
import type { Stage } from "./processes.js";

/** The Effect modules that a built file imports, itself or through others. */
function effectModulesOf(entry: string): string[] {
  const files = new Set([entry]);
  const modules = new Set<string>();
  for (const file of files) {
    for (const [, name = ""] of readFileSync(file, "utf8").matchAll(
      /^(?:import|export) .* from "(.+)";$/gm,
    )) {
      if (name.startsWith(".")) files.add(join(dirname(file), name));
      else if (/^@?effect\//.test(name)) modules.add(name);
    }
  }
  return [...modules];
}

export async function imports({ folder, node }: Stage): Promise<Figure[]> {
  const importing = (modules: string[]) => async (): Promise<{ cpuMs: number; rssMb: number }> => {
    const args = ["--expose-gc", "client/importing.mjs", ...modules];
    return JSON.parse((await promisify(execFile)(node, args, { cwd: folder })).stdout);
  };
  const { ours, effect } = await interleave(
    { warmUps: 1, rounds: 11 },
    {
      ours: importing(["@openclaw/sdk/node"]),
      effect: importing(effectModulesOf(join(folder, "dist/node/index.js"))),
    },
  );
  const both = (cost: "cpuMs" | "rssMb") =>
    [ours.map((one) => one[cost]), effect.map((one) => one[cost])] as const;
  const work = "Importing `@openclaw/sdk/node`, against its Effect modules";
  return [
    figure(`${work}: CPU`, 1.25, "ms", ...both("cpuMs")),
    figure(`${work}: memory`, 1.25, "MB", ...both("rssMb")),
  ];
}

export async function bundle(): Promise<Figure[]> {
  const { bundleGzipBytes } = await import("./bundle.js");
  const work = "A browser bundle of `/react` and the core, gzipped, against 130 KB";
  return [figure(work, 1, "KB", [(await bundleGzipBytes()) / 1000], [130])];
}
