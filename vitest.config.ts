import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig, type ViteUserConfig } from "vitest/config";

const source = fileURLToPath(new URL("./src", import.meta.url));

// These run on the fake and on the real Gateway, so that the two cannot drift apart.
const scenarios = "test/scenarios/**/*.test.ts";
// What runs again on each other kind of Gateway. The wire's tests use no SDK, and those of replays choose their own kinds.
const again = {
  include: [scenarios, "test/faults/*.test.ts"],
  exclude: ["test/scenarios/wire.test.ts", "test/faults/replay.test.ts"],
};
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
      project("unit-companion", { ...onFake, ...again, provide: { kind: "companion" } }),
      project("unit-newer", { ...onFake, ...again, provide: { newer: true } }),
      project("unit-newer-companion", { ...onFake, ...again, provide: { newer: true, kind: "companion" } }),
      project("live", { ...onReal, include: ["test/live/**/*.test.ts", scenarios] }),
      project("live-companion", {
        ...onReal,
        ...again,
        include: [scenarios],
        provide: { kind: "companion" },
      }),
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
