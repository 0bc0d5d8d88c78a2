import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { blocksOf, projectWith } from "../support/docPages.js";
import { launch, outputOf, root } from "../support/program.js";

const pages = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const textOf = (page: string) => readFileSync(join(root, page), "utf8");

it("type-checks every code block and @example by itself", async () => {
  const folder = join(root, ".cache", "doc-blocks");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const page of pages) {
    for (const { 1: extension, 2: code, index } of textOf(page).matchAll(/^```(tsx?)\n([\s\S]*?)^```$/gm)) {
      const line = textOf(page).slice(0, index).split("\n").length;
      writeFileSync(join(folder, `${page.replace("/", "-")}-${line}.${extension}`), `${code}export {};\n`);
    }
  }
  for (const file of readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".ts")) continue;
    for (const { 1: code, index } of textOf(`src/${file}`).matchAll(/@example\n([\s\S]*?)\*\//g))
      writeFileSync(join(folder, `${file.replaceAll("/", "-")}-${index}.ts`), code!.replace(/^ *\* ?/gm, ""));
  }
  expect(readdirSync(folder).length).toBeGreaterThan(pages.length / 2);
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: "../../tsconfig.json", include: ["."] }),
  );
  expect(await launch(["npx", "tsc", "-p", folder]).ended).toMatchObject({ stdout: "", code: 0 });
});

it.each(pages)("links only to what exists, in %s", (page) => {
  const anchorsOf = (file: string) =>
    [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
    ([, path, anchor]) => {
      const file = path ? join(root, dirname(page), path) : join(root, page);
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

it("passes the test that the page on testing prints", async () => {
  const { cwd } = projectWith({
    "page.test.ts": blocksOf("docs/testing.md")[0]!,
    "vitest.config.mts": `export default { resolve: (await import(${JSON.stringify(join(root, "vitest.config.ts"))})).default.resolve };`,
  });
  expect(await outputOf(["npx", "vitest", "run"], { cwd, env: { NO_COLOR: "1" } })).toMatch(
    /Tests +1 passed/,
  );
});
