import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build, type Rollup } from "vite";
import { root } from "./processes.js";

/** What a page loads at once for these exports of `/react`, as Vite minifies it. React is left out. */
export async function bundleGzipBytes(names: string): Promise<number> {
  const rollupOptions = {
    input: "page",
    external: ["react"],
    preserveEntrySignatures: "strict",
  } as const;
  const { output } = (await build({
    configFile: false,
    logLevel: "error",
    plugins: [
      {
        name: "page",
        resolveId: (id) => (id === "page" ? id : null),
        load: (id) =>
          id === "page" ? `export ${names} from ${JSON.stringify(join(root, "src/react/index.ts"))};` : null,
      },
    ],
    build: { write: false, target: "es2022", rollupOptions },
  })) as Rollup.RollupOutput;
  const eager = output.filter(
    (chunk) => chunk.type === "chunk" && !chunk.isDynamicEntry,
  ) as Rollup.OutputChunk[];
  return eager.reduce((bytes, { code }) => bytes + gzipSync(code).length, 0);
}
