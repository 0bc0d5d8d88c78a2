import { expect, it } from "vitest";
import { Plugin } from "../../src/companion/Plugin.js";
import { protocolVersion } from "../../src/companion/protocol.js";
import { tempDir } from "../support/tempDir.js";

const sessionKey = "agent:main:run-1";

/** The companion on a stub of the Gateway that has no session yet. */
function setUp({ config = {}, session = {} } = {}) {
  const [state, workspace] = [tempDir(), tempDir()];
  const entries: Record<string, any> = {};
  const written: object[] = [];
  const plugins = { entries: { "openclaw-sdk": { hooks: { allowConversationAccess: true } } } };
  const patchSessionEntry = async ({ sessionKey, update, fallbackEntry }: any) => {
    const entry = entries[sessionKey] ?? fallbackEntry;
    const change = entry && update(entry);
    if (!change) return;
    entries[sessionKey] = { ...entry, ...change };
    written.push(entries[sessionKey]);
  };
  const plugin = new Plugin({
    logger: { warn: () => {} },
    runtime: {
      state: { resolveStateDir: () => state },
      config: { current: () => ({ plugins, ...config }) },
      agent: {
        resolveAgentWorkspaceDir: () => workspace,
        session: {
          getSessionEntry: ({ sessionKey }: any) => entries[sessionKey],
          patchSessionEntry,
          ...session,
        },
      },
    },
  } as any);
  const call = (method: "bind" | "release", params: object): Promise<any> =>
    plugin.companion.call(method, { worker: "w", sessionKey, runId: "run-1", ...params }, "device");
  const rules = { protocol: protocolVersion, gate: true, confine: true, endUser: false, askAbout: [] };
  return {
    plugin,
    entries,
    written,
    bind: (params: object = {}) => call("bind", { ...rules, creates: true, ...params }),
    release: () => call("release", { ended: true }),
  };
}

it("makes a session in one write, private from the start, and guards it when the run ends", async () => {
  const { bind, release, entries, written } = setUp();
  const replies = await Promise.all([bind(), bind()]);
  const { sessionId } = entries[sessionKey];
  expect(replies).toMatchObject([0, 1].map(() => ({ bound: true, sessionId })));
  expect(written).toEqual([expect.objectContaining({ heartbeatIsolatedBaseSessionKey: sessionKey })]);
  await release();
  expect(entries[sessionKey]).toMatchObject({ sessionId, permissionMode: "guarded" });
});

it("lets nothing run in a session whose bind failed, and guards it on release or after a crash", async () => {
  const tools = [{ name: "one", description: "", parameters: {}, readOnly: true }];
  for (const recovers of [false, true]) {
    const { bind, release, plugin, entries } = setUp();
    Object.assign(plugin.host, { declared: [] });
    await expect(bind({ tools })).rejects.toThrow("more tools than the manifest has slots");
    expect(plugin.companion.bindingOf(sessionKey, "any")).toBe("unbound");
    await (recovers ? plugin.host.recover() : release());
    expect(entries[sessionKey].permissionMode).toBe("guarded");
  }
});

it.each([
  ["the Gateway has roles", { config: { gateway: { roles: { default: "guest" } } } }, sessionKey],
  ["the Gateway has the newer calls", { session: { prepareSessionEntryPatch: async () => {} } }, sessionKey],
  ["the agent is unknown", {}, "agent:nobody:run-1"],
  ["the agent is named like a property of any object", {}, "agent:constructor:run-1"],
])("leaves the session to sessions.create if %s", async (_, options, key) => {
  const { bind, entries } = setUp(options);
  expect([await bind({ sessionKey: key }), entries]).toEqual([{ bound: false, tools: [] }, {}]);
});
