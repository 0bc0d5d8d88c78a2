// The last lines of defence, which a real Gateway reaches only after a race or with a plugin that the rig lacks.
import { expect, it } from "vitest";
import { Plugin } from "../../src/companion/Plugin.js";
import { protocolVersion } from "../../src/companion/protocol.js";
import { registerRunHooks } from "../../src/companion/runHooks.js";
import { registerToolHooks } from "../../src/companion/toolHooks.js";
import { tempDir } from "../support/tempDir.js";

const sessionKey = `agent:main:user-${"a".repeat(32)}`;
const runId = "run-1";

/** The companion's hooks on a stub of the Gateway, with one end user's run bound. */
async function bound({ config = {}, confine = true } = {}) {
  const [state, workspace] = [tempDir(), tempDir()];
  const entries: Record<string, any> = { [sessionKey]: { permissionMode: "guarded", spawnedCwd: tempDir() } };
  const hooks = new Map<string, any>();
  const plugins = { entries: { "openclaw-sdk": { hooks: { allowConversationAccess: true } } } };
  const api: any = {
    on: (name: string, hook: unknown) => hooks.has(name) || hooks.set(name, hook),
    logger: { warn: () => {} },
    registerHook: () => {},
    registerTool: () => {},
    runtime: {
      state: { resolveStateDir: () => state },
      config: { current: () => ({ plugins, ...config }) },
      agent: {
        resolveAgentWorkspaceDir: () => workspace,
        session: {
          getSessionEntry: ({ sessionKey }: any) => entries[sessionKey],
          patchSessionEntry: async ({ sessionKey, update }: any) =>
            Object.assign(entries[sessionKey], update(entries[sessionKey])),
        },
      },
    },
  };
  const plugin = new Plugin(api);
  registerRunHooks(api, plugin);
  registerToolHooks(api, plugin);
  await plugin.load(sessionKey);
  const rules = { gate: true, confine, endUser: true, askAbout: [] };
  await plugin.companion.call(
    "bind",
    { protocol: protocolVersion, worker: "w", sessionKey, runId, ...rules },
    "device",
  );
  return {
    entry: entries[sessionKey],
    /** Gives the words with which a run is blocked, or "pass". */
    start: async (context: object = { sessionKey, runId }, event: object = {}): Promise<string> => {
      await hooks.get("before_prompt_build")(event, context);
      const { outcome, message } = await hooks.get("before_agent_run")(event, context);
      return message ?? outcome;
    },
    cell: () =>
      hooks.get("before_tool_call")(
        { toolName: "exec", toolKind: "code_mode_exec", params: { code: "1" }, runId },
        { sessionKey },
      ),
  };
}

const executor = (name: string) => ({ tools: { codeMode: { executor: name } } });

it.each([
  [{}, true],
  [{ config: executor("quickjs") }, false],
  [{ config: { ...executor("quickjs"), agents: { entries: { main: executor("node") } } } }, true],
  [{ confine: false }, false],
])("with %j, a cell is blocked: %s", async (options, isBlocked) => {
  const { start, cell } = await bound(options);
  await start();
  expect((await cell()).block === true).toBe(isBlocked);
});

it("blocks a run whose session lost its folder between the bind and the send", async () => {
  const { start, entry } = await bound();
  entry.spawnedCwd = undefined;
  expect(await start()).toContain("reset this session");
});

it("blocks an end user's run into which Active Memory has put memories", async () => {
  const { start } = await bound();
  expect(await start(undefined, { prompt: "<active_memory_plugin>\nA secret" })).toContain("Active Memory");
});

it("blocks the Gateway's own sessions that work on the app's, and not those that work on the owner's", async () => {
  const { start } = await bound();
  await start();
  const jobsOn = (key: string, lastRun: string) =>
    Promise.all([
      start({ sessionKey: `${key}:heartbeat`, runId: "a" }),
      start({ sessionKey: `${key}:active-memory:0123456789ab`, runId: "b" }),
      start({ sessionKey: "agent:main:internal-session-effects:review", runId: "c", channelId: key }),
      start(
        { sessionKey: "agent:main:internal-session-effects:flush", runId: "d" },
        { messages: [{ __openclaw: { runId: lastRun } }] },
      ),
    ]);
  expect(await jobsOn(sessionKey, runId)).toEqual(
    Array(4).fill(expect.stringContaining("belongs to an app")),
  );
  expect(await jobsOn("agent:main:main", "other")).toEqual(Array(4).fill("pass"));
});

it("marks a session as private in the same write that clears its mode", async () => {
  expect((await bound()).entry).toMatchObject({
    permissionMode: undefined,
    heartbeatIsolatedBaseSessionKey: sessionKey,
    memoryFlush: { compactionCount: 0 },
  });
});
