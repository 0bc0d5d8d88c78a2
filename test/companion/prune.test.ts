import { expect, it } from "vitest";
import { Plugin } from "../../src/companion/Plugin.js";
import { pruneRecords } from "../../src/companion/prune.js";
import { sessionRecords } from "../../src/companion/records.js";
import { tempDir } from "../support/tempDir.js";

it("removes the records of sessions that are gone, and none that it could not look up", async () => {
  const stateDir = tempDir();
  const records = sessionRecords(stateDir);
  const kept = ["agent:main:there", "agent:removed:gone"];
  for (const sessionKey of [...kept, "agent:main:gone"])
    records.write({ version: 1, sessionKey, confined: true, tools: [], latest: [] });
  const pluginOn = (getSessionEntry: (address: { sessionKey: string }) => unknown) =>
    new Plugin({
      runtime: {
        state: { resolveStateDir: () => stateDir },
        config: { current: () => ({}) },
        agent: { session: { getSessionEntry, patchSessionEntry: async () => {} } },
      },
    } as never);

  await expect(pruneRecords(pluginOn(() => expect.unreachable("locked")))).rejects.toThrow("locked");
  expect(records.all).toHaveLength(3);
  await pruneRecords(pluginOn(({ sessionKey }) => (sessionKey.endsWith("there") ? {} : undefined)));
  expect(records.all.map(({ sessionKey }) => sessionKey).sort()).toEqual(kept);
});
