import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = fileURLToPath(new URL("./src", import.meta.url));

// The files in test/scenarios run in both projects, so that the fake cannot drift from the real Gateway.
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
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{test,examples}/**/*.test.ts"],
          exclude: ["test/live/**"],
          testTimeout: 30_000,
        },
      },
      {
        extends: true,
        test: {
          name: "live",
          include: ["test/live/**/*.test.ts", "test/scenarios/**/*.test.ts"],
          globalSetup: ["test/support/sharedGateway.ts"],
          testTimeout: 180_000,
          hookTimeout: 300_000,
        },
      },
      {
        extends: true,
        test: {
          name: "package",
          include: ["test/package/*.check.ts"],
          globalSetup: ["test/package/pack.ts"],
          testTimeout: 300_000,
          hookTimeout: 600_000,
        },
      },
      { extends: true, test: { name: "docs", include: ["test/docs/*.check.ts"], testTimeout: 300_000 } },
    ],
  },
});
