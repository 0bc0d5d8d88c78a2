// Node spends over a millisecond on each module that it loads, so it gets the compiled files joined into a few.
// Bundlers get them apart, and leave out those that a page does not use.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports).filter((entry) => entry.node);

export default {
  input: Object.fromEntries(entries.map((entry) => [/joined\/(.+)\.js$/.exec(entry.node)[1], entry.default])),
  external: (id, importer, resolved) => importer !== undefined && !resolved && !id.startsWith("."),
  treeshake: false,
  output: {
    dir: "dist/joined",
    chunkFileNames: "shared/[name].js",
    hoistTransitiveImports: false,
    minifyInternalExports: false,
  },
};
