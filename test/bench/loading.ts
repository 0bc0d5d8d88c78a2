// The rows about what it costs to load the SDK.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { type Figure, figure, interleave } from "./compare.js";
import type { Stage } from "./processes.js";
import { root } from "./processes.js";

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
    { warmUps: 1, rounds: 21 },
    {
      ours: importing(["@openclaw/sdk/node"]),
      effect: importing(effectModulesOf(join(folder, "dist/node/index.js"))),
    },
  );
  const both = (cost: "cpuMs" | "rssMb") =>
    [ours.map((one) => one[cost]), effect.map((one) => one[cost])] as const;
  const work = "Importing `@openclaw/sdk/node`, against its Effect modules";
  return [figure(`${work}: CPU`, "ms", ...both("cpuMs")), figure(`${work}: memory`, "MB", ...both("rssMb"))];
}

export async function bundle(): Promise<Figure[]> {
  const { bundleGzipBytes } = await import("./bundle.js");
  return [
    figure("A browser bundle of `useRunEvents` alone, gzipped", "KB", [
      (await bundleGzipBytes("{ useRunEvents }")) / 1000,
    ]),
    figure("A browser bundle of `/react` and the core, gzipped", "KB", [(await bundleGzipBytes("*")) / 1000]),
  ];
}

/** A small app's type check, with the SDK's declarations and without. */
export async function types({ folder }: Stage): Promise<Figure[]> {
  const exec = promisify(execFile);
  await exec(
    "npx",
    ["tsc", "-p", "tsconfig.build.json", "--emitDeclarationOnly", "--outDir", join(folder, "dist")],
    { cwd: root },
  );
  const withSdk = /```ts\n([\s\S]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))![1]!;
  const without = `import * as NodeRuntime from "@effect/platform-node/NodeRuntime";
    import { Console, Effect, Schedule } from "effect";
    Effect.gen(function* () {
      const text = yield* Effect.try(() => "text").pipe(Effect.retry({ schedule: Schedule.exponential("1 second"), times: 2 }));
      yield* Console.log(text);
    }).pipe(NodeRuntime.runMain);`;
  const checking = (name: string, code: string) => async () => {
    writeFileSync(join(folder, name), code);
    const args = [
      "tsc",
      "--noEmit",
      "--strict",
      "--skipLibCheck",
      "--module",
      "nodenext",
      "--types",
      "node",
      "--diagnostics",
      name,
    ];
    return Number(/Total time:\s+([\d.]+)/.exec((await exec("npx", args, { cwd: folder })).stdout)![1]);
  };
  const { ours, effect } = await interleave(
    { warmUps: 1, rounds: 5 },
    { ours: checking("ours.ts", withSdk), effect: checking("effect.ts", without) },
  );
  return [figure("Type-checking the README's program, against the same on Effect alone", "s", ours, effect)];
}
