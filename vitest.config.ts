import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig, type ViteUserConfig } from "vitest/config";

const source = fileURLToPath(new URL("./src", import.meta.url));

// These run on the fake and on the real Gateway, so that the two cannot drift apart.
const scenarios = "test/scenarios/**/*.test.ts";
const faults = "test/faults/*.test.ts";
const onFake = { testTimeout: 30_000 };
// The first test that asks for a shared Gateway also waits for it to start.
const onReal = { globalSetup: ["test/support/sharedGateway.ts"], testTimeout: 300_000, hookTimeout: 300_000 };

const project = (name: string, test: ViteUserConfig["test"]) => ({
  extends: true as const,
  test: { name, ...test },
});

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@openclaw\/sdk$/, replacement: `${source}/index.ts` },
      { find: /^@openclaw\/sdk\/(.+)$/, replacement: `${source}/$1/index.ts` },
    ],
  },
  test: {
    unstubGlobals: true,
    setupFiles: ["test/support/setup.ts"],
    // The default leaves a core idle, which on two cores doubles the time.
    maxWorkers: availableParallelism(),
    projects: [
      project("unit", { ...onFake, include: ["{test,examples}/**/*.test.ts"], exclude: ["test/live/**"] }),
      project("unit-companion", { ...onFake, include: [scenarios, faults], provide: { kind: "companion" } }),
      project("unit-newer", { ...onFake, include: [scenarios, faults], provide: { newer: true } }),
      project("unit-newer-companion", {
        ...onFake,
        include: [scenarios],
        provide: { newer: true, kind: "companion" },
      }),
      project("live", { ...onReal, include: ["test/live/**/*.test.ts", scenarios] }),
      project("live-companion", { ...onReal, include: [scenarios], provide: { kind: "companion" } }),
      project("package", {
        include: ["test/package/*.check.ts"],
        globalSetup: ["test/package/pack.ts"],
        testTimeout: 300_000,
        hookTimeout: 600_000,
      }),
      project("docs", { include: ["test/docs/*.check.ts"], testTimeout: 300_000 }),
    ],
  },
});
