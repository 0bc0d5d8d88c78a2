import { expect, it } from "vitest";
import { keepRetained } from "../../src/companion/keepRetained.js";
import { Plugin } from "../../src/companion/Plugin.js";
import { sessionRecords } from "../../src/companion/records.js";
import { tempDir } from "../support/tempDir.js";

it("marks as active only the apps' idle sessions that have a worktree to lose", async () => {
  const stateDir = tempDir();
  const idle = { worktree: { id: "tree" }, updatedAt: Date.now() - 3 * 86_400_000 };
  const ofApps = {
    "agent:main:idle": idle,
    "agent:main:recent": { ...idle, updatedAt: Date.now() },
    "agent:main:archived": { ...idle, archivedAt: 1 },
    "agent:main:plain": { updatedAt: idle.updatedAt },
    [`agent:main:user-${"0".repeat(32)}`]: idle,
  };
  for (const sessionKey of Object.keys(ofApps))
    sessionRecords(stateDir).write({ version: 1, sessionKey, confined: true, tools: [], latest: [] });
  const patches: unknown[] = [];
  const session = {
    getSessionEntry: () => undefined,
    listSessionEntries: () =>
      Object.entries({ ...ofApps, "agent:main:owners": idle }).map(([sessionKey, entry]) => ({
        sessionKey,
        entry,
      })),
    patchSessionEntry: async (patch: unknown) => patches.push(patch),
  };
  const runtime = {
    state: { resolveStateDir: () => stateDir },
    config: { current: () => ({}) },
    agent: { session },
  };

  await keepRetained(new Plugin({ runtime } as never));
  expect(patches).toMatchObject([{ sessionKey: "agent:main:idle", preserveActivity: false }]);
});
