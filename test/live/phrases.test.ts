import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { phrases } from "../../src/gateway/phrases.js";
import { startGateway } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { type Frame, newDevice, openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { unique } from "../support/namespaces.js";
import { git, newRepo } from "../support/repo.js";

// Its own, as adding an agent fails the runs that are starting meanwhile.
const gateway = await startGateway();
afterFile(gateway.stop);
const { workspace } = gateway;
const wire = await openWire(gateway);
afterAll(() => wire.close());

const create = (params: object = {}) => wire.call("sessions.create", { key: unique("phrase"), ...params });
const twice = async (call: () => Promise<Frame>) => (await call()) && call();
const folder = () => mkdirSync(join(workspace, unique("phrase")), { recursive: true })!;

async function ran(step: Parameters<typeof script>[0]) {
  const [{ payload }, runId] = [await create(), unique("phrase")];
  await wire.ok("chat.send", { sessionKey: payload.key, message: script(step), idempotencyKey: runId });
  await wire.call("agent.wait", { runId, timeoutMs: step.hangMs ? 3_000 : 60_000 });
  return { sessionKey: payload.key, history: await wire.ok("chat.history", { sessionKey: payload.key }) };
}

/** The two that are left out need a race inside the Gateway, which the tests of keys and restarts run into. */
const provocations: Record<
  Exclude<keyof typeof phrases, "createdMeanwhile" | "superseded">,
  () => Promise<Frame>
> = {
  unknownAgent: () => create({ agentId: "nobody" }),
  labelTaken: (label = unique("phrase")) => twice(() => create({ label })),
  sessionBusy: async () => {
    const { sessionKey } = await ran({ hangMs: 30_000, text: "late" });
    return create({ parentSessionKey: sessionKey, fork: true }).finally(() =>
      wire.call("chat.abort", { sessionKey }),
    );
  },
  badModel: () => create({ model: "/" }),
  unknownParent: () => create({ parentSessionKey: "agent:main:none" }),
  archived: async () => {
    const { key, sessionId } = (await create()).payload;
    await wire.ok("sessions.patch", { key, expectedSessionId: sessionId, archived: true });
    return wire.call("chat.send", { sessionKey: key, message: "Hi", idempotencyKey: unique("phrase") });
  },
  unknownEntry: async () =>
    wire.call("sessions.fork", { sessionKey: (await ran({ text: "Hi" })).sessionKey, entryId: "none" }),
  notUserMessage: async () => {
    const { sessionKey, history } = await ran({ text: "Hi" });
    return wire.call("sessions.fork", { sessionKey, entryId: history.messages.at(-1).__openclaw.id });
  },
  unknownTask: () => wire.call("tasks.get", { taskId: "none" }),
  expiredCursor: () => wire.call("tasks.list", { cursor: "none" }),
  unknownEnvironment: () => wire.call("environments.status", { environmentId: "none" }),
  unknownProfile: () =>
    wire.call("environments.create", { profileId: "none", idempotencyKey: unique("phrase") }),
  relativeFolder: () => create({ cwd: "here" }),
  missingFolder: () => create({ cwd: join(workspace, "none"), worktree: true }),
  notCheckout: () => create({ cwd: "/usr", worktree: true }),
  noCommits: (cwd = folder()) => {
    git(cwd, "init", "--quiet");
    return create({ cwd, worktree: true });
  },
  badBaseRef: () => create({ cwd: newRepo(workspace), worktree: true, worktreeBaseRef: "none" }),
  missingScope: async () => {
    const plain = await openWire({ ...gateway, device: newDevice() });
    return plain.call("config.patch", {}).finally(plain.close);
  },
  onlyUnknownParams: () => wire.call("sessions.list", { colour: 1 }),
  unknownMethod: () => wire.call("no.such.method"),
  agentExists: async () => {
    const name = unique("phrase");
    const refusal = await twice(() => wire.call("agents.create", { name, workspace: folder() }));
    await wire.call("agents.delete", { agentId: name });
    return refusal;
  },
};

it.each(Object.entries(provocations))(
  "the Gateway still words %s as the SDK expects",
  async (name, provoke) => {
    expect((await provoke()).error?.message).toMatch(phrases[name as keyof typeof phrases]);
  },
);
