import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { beforeAll, describe, expect, inject, it } from "vitest";
import { launch, outputOf } from "../support/program.js";
import { startScriptedFake } from "../support/scriptedFake.js";
import { tempDir } from "../support/tempDir.js";
import { firstProgramIn, install, newApp, pinned } from "./apps.js";

const tarball = inject("tarball");
const withEffect = firstProgramIn("README.md");
const withPromises = firstProgramIn("docs/promise-api.md");

async function runOnFake(command: string[], cwd: string): Promise<string> {
  const { url, token } = await startScriptedFake();
  return outputOf(command, { cwd, env: { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token } });
}

describe("in an app that npm installed", () => {
  let cwd: string;
  beforeAll(async () => {
    cwd = newApp();
    const peers = pinned("effect", "@effect/platform", "@effect/platform-node", "typescript", "@types/node");
    await install(cwd, tarball, ...peers);
    writeFileSync(join(cwd, "first.ts"), withEffect);
    writeFileSync(join(cwd, "promises.mts"), withPromises);
  });

  it.each([
    ["first.ts", "esm", "app.mjs"],
    ["first.ts", "cjs", "app.cjs"],
    ["promises.mts", "esm", "app.mjs"],
  ] as const)("esbuild bundles %s as %s, to run with no node_modules", async (entry, format, file) => {
    const elsewhere = tempDir();
    const outfile = join(elsewhere, file);
    buildSync({
      entryPoints: [join(cwd, entry)],
      bundle: true,
      platform: "node",
      target: "node20",
      format,
      outfile,
    });
    expect(await runOnFake(["node", file], elsewhere)).toMatch(/^ok/);
  });

  it.each(["commonjs", "node16", "nodenext"])("compiles to CommonJS with module: %s", async (module) => {
    const options = [
      "--strict",
      "--skipLibCheck",
      "--target",
      "es2022",
      "--module",
      module,
      "--outDir",
      module,
    ];
    await outputOf(["npx", "tsc", ...options, "first.ts"], { cwd });
    expect(await runOnFake(["node", `${module}/first.js`], cwd)).toBe("ok\n");
    // Types that did not resolve would let this pass.
    writeFileSync(join(cwd, "no-handler.ts"), withEffect.replace(/.*ApprovalHandler\.policy.*\n/, ""));
    const { stdout } = await launch(["npx", "tsc", ...options, "--noEmit", "no-handler.ts"], { cwd }).ended;
    expect(stdout).toContain("ApprovalHandler");
  });
});

it("installs with pnpm", async () => {
  const [tools, cwd] = [newApp(), newApp()];
  await install(tools, "pnpm@12.31.0");
  await outputOf([join(tools, "node_modules/.bin/pnpm"), "add", tarball, ...pinned("effect")], { cwd });
  writeFileSync(join(cwd, "app.mjs"), `${withPromises.replace("await using", "const")}await oc.close();`);
  expect(await runOnFake(["node", "app.mjs"], cwd)).toMatch(/^ok/);
});

it.each([
  ["bun@1.5.0", ["bun", "app.mts"]],
  ["deno@2.9.6", ["deno", "run", "--allow-all", "app.mts"]],
])("runs the Promise API under %s", async (runtime, command) => {
  const cwd = newApp();
  await install(cwd, tarball, ...pinned("effect"), runtime);
  writeFileSync(join(cwd, "app.mts"), withPromises);
  expect(await runOnFake(["npx", ...command], cwd)).toMatch(/^ok/);
});

it("names the Effect that it needs, to an app that has Effect 4", async () => {
  const cwd = newApp();
  await expect(install(cwd, tarball, "effect@4")).rejects.toThrow(/peer effect@"\^3\./);
  await install(cwd, tarball, "effect@4", "--legacy-peer-deps");
  for (const entry of ["", "/node", "/promise"]) {
    for (const load of ["import", "require"]) {
      const { stderr } = await launch(["node", "-e", `${load}("@openclaw/sdk${entry}")`], { cwd }).ended;
      expect(stderr).toContain("this-sdk-needs-effect@3-not-4");
    }
  }
});
