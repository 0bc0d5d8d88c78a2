// Node spends over a millisecond on each module that it loads, so it gets the compiled files joined into a few.
// Bundlers get them apart, and leave out those that a page does not use.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports)
  .filter((entry) => entry.node)
  .map((entry) => ({ ...entry, name: /joined\/(.+)\.js$/.exec(entry.node.default)[1] }));

// Under Effect 4 the imports fail before any code runs, so all that can speak is the name of the first file to fail.
const effectGuard = "this-sdk-needs-effect@3-not-4.js";

const extraFiles = {
  name: "extra-files",
  generateBundle() {
    const emit = (fileName, source) => this.emitFile({ type: "asset", fileName, source });
    emit(effectGuard, 'import "effect/Either";\n');
    for (const { name, types } of entries) {
      emit(`${name}.cjs`, `module.exports = require("./${name}.js");\n`);
      const declarations = types.replace("./dist", "..").replace(".d.ts", ".js");
      emit(
        `${name}.d.cts`,
        `// @ts-ignore: Node can require an ES module, which \`module: node16\` does not know.\nexport * from "${declarations}";\n`,
      );
    }
  },
};

export default {
  input: Object.fromEntries(entries.map((entry) => [entry.name, entry.default])),
  external: (id, importer, resolved) => importer !== undefined && !resolved && !id.startsWith("."),
  treeshake: false,
  plugins: [extraFiles],
  output: {
    dir: "dist/joined",
    banner: ({ isEntry }) => (isEntry ? `import "./${effectGuard}";` : ""),
    chunkFileNames: "shared/[name].js",
    hoistTransitiveImports: false,
    minifyInternalExports: false,
  },
};
