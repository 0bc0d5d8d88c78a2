import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { checkEvent } from "../../src/protocol/events.js";
import { checkResult, coreMethods } from "../../src/protocol/methods.js";
import { script } from "../rig/scriptedModel.js";
import { type Frame, newDevice, openWire, type Wire, type WireOptions } from "../rig/wire.js";
import { target } from "../support/target.js";

const CAPS = ["approvals", "tool-events", "session-scoped-events"];
const opened: Wire[] = [];
const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

async function connect(options: Partial<WireOptions> = {}) {
  const { url, token } = await target();
  const wire = await openWire({ url, token, device: newDevice(), caps: CAPS, ...options });
  opened.push(wire);
  return wire;
}

/** Every frame of every scenario must also fit the protocol's shapes. */
afterEach(() => {
  for (const wire of opened.splice(0)) {
    wire.close();
    const methods = new Map<string, keyof typeof coreMethods>();
    for (const { frame } of wire.frames) {
      if (frame.type === "req") methods.set(frame.id, frame.method);
      if (frame.type === "event") expect(checkEvent(frame.event, frame.payload), frame.event).toBeUndefined();
      const method = frame.ok && methods.get(frame.id);
      if (method)
        expect(checkResult(coreMethods[method as "connect"], frame.payload), method).toBeUndefined();
    }
  }
});

const isTerminal = ({ stream, data }: any) => stream === "lifecycle" && ["end", "error"].includes(data.phase);

async function start(wire: Wire, message: string, { guarded = false, ...extra }: any = {}) {
  const runId = crypto.randomUUID();
  const sessionKey = `agent:main:${runId}`;
  await wire.ok("sessions.create", { key: sessionKey, ...(guarded && { permissionMode: "guarded" }) });
  await wire.ok("sessions.messages.subscribe", { key: sessionKey, includeApprovals: true });
  const params = { sessionKey, idempotencyKey: runId, message, queueMode: "followup", ...extra };
  const accepted = await wire.ok("chat.send", params);
  const own = (event: string) => wire.events(event).filter((payload) => payload.runId === runId);
  const next = async (event: string, matches: (payload: any) => unknown = () => true) => {
    const isOwn = ({ payload }: Frame) => (payload.runId ?? payload.request?.runId) === runId;
    return (await wire.until((frame) => frame.event === event && isOwn(frame) && matches(frame.payload)))
      .payload;
  };
  return {
    runId,
    sessionKey,
    params,
    accepted,
    own,
    next,
    stream: (name: string) => own("agent").flatMap(({ stream, data }) => (stream === name ? [data] : [])),
    wait: () => wire.ok("agent.wait", { runId, timeoutMs: 100_000 }),
    terminal: async () => (await next("agent", isTerminal)).data,
    history: (more = {}) => wire.ok("chat.history", { sessionKey, ...more }),
  };
}

const exec = (command: string, more = {}) => ({ tool: "exec", args: { command, ...more } });
const textOf = ({ content }: any) => content.map((block: any) => block.text ?? "").join("");

it("refuses a wrong token, protocol or signature, a missing scope and a stray param", async () => {
  const refusal = async (options: Partial<WireOptions>) => {
    const wire = await connect(options);
    return [wire.hello.error.details.code, (await wire.until((frame) => frame.type === "close")).code];
  };
  expect(await refusal({ token: "wrong" })).toEqual(["AUTH_TOKEN_MISMATCH", 1008]);
  expect(await refusal({ connect: { minProtocol: 3, maxProtocol: 3 } })).toEqual(["PROTOCOL_MISMATCH", 1002]);
  const device = { ...newDevice(), sign: newDevice().sign };
  expect(await refusal({ device })).toEqual(["DEVICE_AUTH_SIGNATURE_INVALID", 1008]);

  const reader = await connect({ scopes: ["operator.read"] });
  expect((await reader.call("agent.wait", { runId: "x" })).error.details.missingScope).toBe("operator.write");
  expect((await reader.call("no.such")).error.details.missingScope).toBe("operator.admin");
  expect((await reader.call("agents.list", { stray: 1 })).error.code).toBe("INVALID_REQUEST");
});

it("runs an approved command between two messages, for its own device alone", async () => {
  const [wire, stranger] = [await connect(), await connect()];
  const steps = script(
    { text: "Checking.", ...exec("echo hi") },
    { text: "It said hi.", chunks: 3, delayMs: 100 },
  );
  const word = crypto.randomUUID();
  const run = await start(wire, `${word} ${steps}`, {
    guarded: true,
    expectedPermissionMode: "guarded",
    expectedLeafEntryId: null,
  });
  const { id, request } = await run.next("exec.approval.requested");
  const answer = { id, kind: "exec", decision: "allow-once" };
  expect(request.command).toBe("echo hi");
  expect((await wire.ok("chat.send", run.params)).status).toBe("in_flight");
  expect((await run.history()).inFlightRun.runId).toBe(run.runId);
  expect((await stranger.call("approval.resolve", answer)).error.details.reason).toBe("APPROVAL_NOT_FOUND");
  expect(await wire.ok("approval.resolve", answer)).toMatchObject({
    applied: true,
    approval: { status: "allowed" },
  });

  expect(await run.wait()).toMatchObject({ status: "ok", terminalReply: { text: "It said hi." } });
  expect(await run.terminal()).toMatchObject({ phase: "end", stopReason: "stop" });
  expect(
    run.stream("item").find(({ phase, kind }) => kind === "preamble" && phase === "end").progressText,
  ).toBe("Checking.");
  expect(run.stream("assistant").at(-1).text).toBe("It said hi.");
  expect(textOf(run.stream("tool").at(-1).result)).toBe("hi");
  expect([...stranger.events("agent"), ...stranger.events("exec.approval.requested")]).toEqual([]);

  const { messages, sessionInfo } = await run.history();
  expect(messages.map((row: any) => [row.role, row.__openclaw.seq, row.usage?.totalTokens])).toEqual([
    ["user", 1, undefined],
    ["assistant", 2, undefined],
    ["assistant", 2, 101],
    ["toolResult", 3, undefined],
    ["assistant", 4, 103],
  ]);
  expect(sessionInfo).toMatchObject({ status: "done", lastRunId: run.runId });
  expect((await wire.ok("chat.send", run.params)).status).toBe("ok");
  const reason = async (change: object) =>
    (await wire.call("chat.send", { ...run.params, ...change })).error.details.reason;
  expect(await reason({ message: "other" })).toBe("chat-request-conflict");
  expect(await reason({ idempotencyKey: crypto.randomUUID() })).toBe("active-leaf-changed");
  const prompts = await (await target()).modelPrompts();
  expect(prompts.filter((prompt) => prompt.includes(word))).toHaveLength(2);
});

it("denies a malformed verdict, and refuses a redirection unasked", async () => {
  const wire = await connect();
  const file = crypto.randomUUID();
  const run = await start(wire, script(exec(`touch ${file}`), exec(`echo a > ${file}`), { echoTool: true }), {
    guarded: true,
  });
  const { id } = await run.next("exec.approval.requested");
  const { approval } = await wire.ok("approval.resolve", {
    id,
    kind: "exec",
    decision: "allow-once",
    reason: "fine",
  });
  expect(approval).toMatchObject({ status: "denied", reason: "malformed-verdict" });
  expect((await run.wait()).terminalReply.text).toContain("Exec denied (SYSTEM_RUN_DENIED");
  expect(wire.events("exec.approval.requested")).toHaveLength(1);
  expect(existsSync(join((await target()).workspace, file))).toBe(false);
});

it.each([
  {
    name: "an empty reply",
    message: script({ text: "" }),
    terminal: { phase: "error", livenessState: "abandoned" },
    outcome: { status: "error" },
    status: "killed",
  },
  {
    name: "NO_REPLY",
    message: script({ text: "NO_REPLY" }),
    terminal: { phase: "error", livenessState: "abandoned" },
    outcome: { status: "error", terminalReply: { disposition: "silent" } },
    status: "killed",
  },
  {
    name: "an empty reply after a tool",
    message: script(exec("pwd"), { text: "" }),
    terminal: { phase: "end" },
    outcome: { status: "ok", terminalReply: { text: expect.stringContaining("no final summary") } },
    status: "done",
  },
  {
    name: "an HTTP 400",
    message: script({ status: 400 }),
    terminal: { phase: "error", errorObservation: { failoverReason: "format" } },
    outcome: { status: "error" },
    status: "failed",
  },
  {
    name: "a timeout in the model",
    message: script({ hangMs: 60_000, text: "late" }),
    limited: true,
    terminal: { phase: "error", timeoutPhase: "provider" },
    outcome: { status: "timeout", endedAt: expect.any(Number) },
    status: "timeout",
  },
  {
    name: "a timeout in a tool",
    message: script(exec("sleep 60", { yieldMs: 60_000 })),
    limited: true,
    terminal: { phase: "end", stopReason: "toolUse", livenessState: "paused" },
    outcome: { status: "ok", terminalReply: { disposition: "empty" } },
    status: "done",
  },
])("reports $name", async ({ message, limited, terminal, outcome, status }) => {
  const timeoutMs = (await target()).isReal ? 8_000 : 100;
  const run = await start(await connect(), message, limited ? { timeoutMs } : {});
  expect(await run.wait()).toMatchObject(outcome);
  expect(await run.terminal()).toMatchObject(terminal);
  await soon(async () => expect((await run.history()).sessionInfo.status).toBe(status));
});

it("cancels a run and a queued input, and runs the next input under a new id", async () => {
  const wire = await connect();
  const run = await start(wire, script({ words: 1000, delayMs: 100 }));
  const { sessionKey, runId } = run;
  await run.next("agent", ({ stream }) => stream === "assistant");
  const [dropped, kept] = [crypto.randomUUID(), crypto.randomUUID()];
  for (const id of [dropped, kept]) {
    await wire.ok("chat.send", { ...run.params, idempotencyKey: id, message: script({ text: id }) });
    await wire.until(
      ({ event, payload }) => event === "chat" && payload.runId === id && payload.state === "final",
    );
  }
  expect((await wire.ok("agent.wait", { runId: kept, timeoutMs: 1 })).status).toBe("pending");
  expect((await wire.ok("chat.abort", { sessionKey, runId: dropped })).runIds).toEqual([dropped]);
  expect((await (await connect()).call("chat.abort", { sessionKey, runId })).error.message).toBe(
    "unauthorized",
  );

  await wire.ok("chat.abort", { sessionKey, runId });
  expect(await run.terminal()).toMatchObject({ phase: "end", status: "cancelled", stopReason: "rpc" });
  expect(await run.wait()).toMatchObject({ status: "error", stopReason: "rpc" });
  const { payload } = await wire.until(
    ({ event, payload }) => event === "agent" && payload.data.terminalReply?.text === kept,
  );
  expect([runId, kept]).not.toContain(payload.runId);
  const { messages, pendingInputs } = await run.history();
  expect(pendingInputs.items).toMatchObject([{ runId: dropped, state: "cancelled" }]);
  expect(messages.find((row: any) => row.openclawAbort).__openclaw.runId).toBe(runId);
});

it("cuts long text everywhere but in the stream and chat.message.get", async () => {
  const wire = await connect();
  const run = await start(wire, script({ text: "x".repeat(9_000) }));
  expect((await run.wait()).terminalReply.text).toMatch(/^x{4095}…$/);
  expect(run.stream("assistant").at(-1).text).toHaveLength(9_000);
  const page = await run.history({ limit: 1 });
  expect(page).toMatchObject({
    hasMore: true,
    nextOffset: 1,
    messages: [{ __openclaw: { truncated: true } }],
  });
  const messageId = page.messages[0].__openclaw.id;
  expect(
    textOf((await wire.ok("chat.message.get", { sessionKey: run.sessionKey, messageId })).message),
  ).toHaveLength(9_000);
});

it("acts on command-like text unless it is marked", async () => {
  const wire = await connect();
  expect((await start(wire, "Abort!")).accepted).toEqual({ ok: true, aborted: false, runIds: [] });
  const victim = await start(wire, script({ words: 1000, delayMs: 100 }));
  await victim.next("agent", ({ stream }) => stream === "assistant");
  const stop = { ...victim.params, idempotencyKey: crypto.randomUUID(), message: "Note: stop" };
  expect((await wire.ok("chat.send", stop)).status).toBe("started");
  expect((await victim.terminal()).aborted).toBe(true);
  expect(await (await start(wire, "/status")).wait()).not.toHaveProperty("terminalReply");
  const word = crypto.randomUUID();
  await (await start(wire, `${word} /think low and \u2060/verbose on`)).wait();
  const prompt = (await (await target()).modelPrompts()).find((text) => text.includes(word));
  expect(prompt).toContain("\u2060/verbose on");
  expect(prompt).not.toContain("/think");
});

it("asks a question through two nested tool calls", async () => {
  const wire = await connect();
  const questions = [{ id: "t", header: "T", question: "Where?", options: [{ label: "A" }, { label: "B" }] }];
  const run = await start(
    wire,
    script({ tool: "tool_call", args: { id: "ask_user", args: { questions } } }, { echoTool: true }),
  );
  const { id } = await run.next("question.requested");
  const answer = (t: string[]) => wire.call("question.resolve", { id, answers: { answers: { t } } });
  expect((await answer(["A", "B"])).error.details.reason).toBe("QUESTION_INVALID_ANSWER");
  expect((await answer(["B"])).payload.status).toBe("answered");
  expect((await answer(["B"])).error.details.reason).toBe("QUESTION_ALREADY_TERMINAL");
  expect((await run.wait()).terminalReply.text).toContain("T: B");
  expect(run.stream("tool").map(({ phase, name }) => `${phase} ${name}`)).toEqual([
    "start tool_call",
    "start ask_user",
    "result ask_user",
    "result tool_call",
  ]);
});

it("keeps a background command as a task until it is cancelled, and delivers a file", async () => {
  const { url, workspace } = await target();
  const wire = await connect();
  const name = crypto.randomUUID();
  const run = await start(
    wire,
    script(
      exec(`echo $$ > ${name}.pid; exec sleep 120`, { background: true }),
      { tool: "write", args: { path: `${name}.md`, content: "# hi" } },
      { text: `Here\nMEDIA:./${name}.md` },
    ),
  );
  const { sessionKey, runId } = run;
  await run.wait();
  const { artifacts } = await wire.ok("artifacts.list", { sessionKey, runId });
  expect(artifacts).toMatchObject([
    { type: "file", mimeType: "text/markdown", sizeBytes: 4, download: { mode: "url" } },
  ]);
  const download = await wire.ok("artifacts.download", { sessionKey, artifactId: artifacts[0].id });
  expect(await (await fetch(new URL(download.url, url.replace("ws", "http")))).text()).toBe("# hi");

  const pidOf = () => Number(readFileSync(join(workspace, `${name}.pid`), "utf8"));
  await soon(() => expect(pidOf()).toBeGreaterThan(0));
  const { tasks } = await wire.ok("tasks.list", { sessionKey, status: "running" });
  expect(await wire.ok("tasks.cancel", { taskId: tasks[0].id })).toMatchObject({
    cancelled: true,
    task: { kind: "exec" },
  });
  await soon(() => expect(() => process.kill(pidOf(), 0)).toThrow("ESRCH"));
});

it("forks, archives and deletes a session, and lists the catalogs", async () => {
  const wire = await connect();
  const run = await start(wire, "hello");
  const key = run.sessionKey;
  await run.wait();
  const { messages, sessionId } = await run.history();
  expect(
    (await wire.ok("sessions.fork", { sessionKey: key, entryId: messages[0].__openclaw.id })).editorText,
  ).toBe("hello");
  expect(
    (await wire.ok("sessions.list", { search: run.runId })).sessions.map((row: any) => row.key),
  ).toContain(key);
  expect((await wire.ok("sessions.resolve", { sessionId })).key).toBe(key);
  expect((await wire.ok("sessions.diff", { sessionKey: key })).files).toEqual(expect.any(Array));
  for (const method of [
    "agents.list",
    "models.authStatus",
    "tools.catalog",
    "commands.list",
    "environments.list",
  ]) {
    await wire.ok(method);
  }
  expect((await wire.ok("models.list")).models).toContainEqual(
    expect.objectContaining({ provider: "scripted", id: "script" }),
  );
  expect((await wire.ok("tools.effective", { sessionKey: key })).agentId).toBe("main");
  expect((await wire.ok("tools.invoke", { name: "exec" })).error.code).toBe("not_found");

  await wire.ok("sessions.patch", { key, archived: true, expectedSessionId: sessionId });
  expect(
    (await wire.call("chat.send", { ...run.params, idempotencyKey: crypto.randomUUID() })).error.message,
  ).toContain("is archived");
  expect((await wire.ok("sessions.delete", { key, archivedOnly: true })).deleted).toBe(true);
  expect((await wire.ok("sessions.describe", { key })).session).toBeNull();
});
