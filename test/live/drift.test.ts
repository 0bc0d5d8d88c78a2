import { dirname } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { findDrift } from "../../schema/drift.js";
import { readExported } from "../../schema/exported.js";
import { knownDifferences } from "../../schema/knownDifferences.js";
import { buildProtocol, readPublished } from "../../schema/protocol.js";
import { checkEvent } from "../../src/protocol/events.js";
import { checkParams, checkResult, loadAllMethods, type Method } from "../../src/protocol/methods.js";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { openWire, type Wire } from "../rig/wire.js";

let gateway: RealGateway;
let wire: Wire;

beforeAll(async () => {
  gateway = await startGateway();
  wire = await openWire(gateway);
});

afterAll(async () => {
  wire?.close();
  await gateway?.stop();
});

it("accepts the Gateway's real replies and events, hand-written shapes included", async () => {
  const specs = await loadAllMethods();
  const call = async (method: Method, params: object = {}) => {
    expect(checkParams(specs[method], params), `${method} params`).toBeUndefined();
    const result = await wire.ok(method, params);
    expect(checkResult(specs[method], result), `${method} result`).toBeUndefined();
    return result;
  };
  expect(checkResult(specs.connect, wire.hello.payload)).toBeUndefined();

  await call("sessions.subscribe");
  const { key } = await call("sessions.create", { permissionMode: "guarded" });
  const sessionKey = key;
  await call("sessions.messages.subscribe", { key, includeApprovals: true });
  await call("controlUi.sessionPullRequests.subscribe", { sessionKeys: [key] });
  const { runId } = await call("chat.send", { sessionKey, message: "Hello", idempotencyKey: "drift" });
  expect(await call("agent.wait", { runId, timeoutMs: 100_000 })).toMatchObject({ status: "ok" });
  const { messages, deltaCursor } = await call("chat.history", { sessionKey });
  expect(await call("chat.history", { sessionKey, cursor: deltaCursor })).toHaveProperty("kind");
  await call("chat.message.get", { sessionKey, messageId: messages[0].__openclaw.id });
  await call("sessions.patch", { key, label: "Drift" });
  for (const method of ["chat.abort", "tools.effective", "artifacts.list", "sessions.diff"] as const) {
    await call(method, { sessionKey });
  }
  for (const method of [
    "sessions.describe",
    "sessions.resolve",
    "sessions.abort",
    "sessions.messages.unsubscribe",
  ] as const) {
    await call(method, { key });
  }
  const listings = `agents.list commands.list environments.list exec.approval.list models.authStatus models.list
    plugin.approval.list question.list sessions.list tasks.list tools.catalog worktrees.list`;
  for (const method of listings.split(/\s+/)) await call(method as Method);
  await call("sessions.delete", { key });

  const events = wire.frames.map(({ frame }) => frame).filter((frame) => frame.type === "event");
  expect(events.map(({ event }) => event)).toEqual(
    expect.arrayContaining(["agent", "chat", "session.message", "sessions.changed"]),
  );
  for (const { event, payload } of events) expect(checkEvent(event, payload), event).toBeUndefined();
});

// Last, because it calls methods whose effects are unknown.
it("differs from the running Gateway only in additions and the known differences", async () => {
  const protocol = buildProtocol(readPublished().schema);
  const methods: string[] = [...wire.hello.payload.features.methods];
  // The hello leaves out some methods that exist. Only an admin is told `unknown method`.
  for (const method of Object.keys(protocol.methods).filter((method) => !methods.includes(method))) {
    const response = await wire.call(method, { driftProbe: true });
    if (!response.error?.message.startsWith("unknown method")) methods.push(method);
  }
  const definitions = readExported(gateway.node, dirname(gateway.entry));
  const compared = Object.values(protocol.methods).filter(({ params }) => params && definitions[params]);
  expect(compared.length).toBeGreaterThan(300);

  const drift = findDrift(protocol, { methods, definitions });
  const texts = (breaking: boolean) =>
    drift
      .filter((d) => d.breaking === breaking)
      .map((d) => d.text)
      .sort();
  console.info(`The Gateway has ${texts(false).length} additions:\n${texts(false).join("\n")}`);
  expect(texts(true)).toEqual([...knownDifferences].sort());
});
