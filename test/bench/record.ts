// Records one run on the real Gateway as the replay server's pattern: `test/rig/offline.sh npx tsx test/bench/record.ts`.
import { writeFileSync } from "node:fs";
import { startGateway } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { newDevice, openWire } from "../rig/wire.js";

const runId = "recorded-run";
const key = `agent:main:${runId}`;
const message = script({ text: "ANSWER", delayMs: 200 });

const gateway = await startGateway({ narrowed: true });
try {
  const caps = ["approvals", "tool-events", "session-scoped-events"];
  const wire = await openWire({ url: gateway.url, token: gateway.token, device: newDevice(), caps });
  const hello = wire.hello.payload;
  delete hello.auth.deviceToken;
  hello.snapshot.presence = [];
  const replies: Record<string, unknown> = { connect: hello };
  const requests = {
    "agents.list": {},
    "config.get": {},
    "sessions.create": { key, permissionMode: "guarded" },
    "tools.effective": { sessionKey: key },
    "sessions.messages.subscribe": { key, includeApprovals: true },
    "chat.send": { sessionKey: key, idempotencyKey: runId, message },
    "agent.wait": { runId, timeoutMs: 100_000 },
    "chat.history": { sessionKey: key },
    "sessions.messages.unsubscribe": { key },
  };
  for (const [method, params] of Object.entries(requests)) replies[method] = await wire.ok(method, params);
  // The rest of the configuration holds secrets and this machine's paths.
  const { tools } = (replies["config.get"] as { config: { tools: unknown } }).config;
  replies["config.get"] = { config: { tools } };
  const events = wire.frames
    .filter(({ frame }) => frame.type === "event" && JSON.stringify(frame).includes(runId))
    .map(({ frame: { event, payload } }) => ({ event, payload }));
  wire.close();

  const lines = [...Object.entries(replies).map(([method, payload]) => ({ method, payload })), ...events];
  const text = lines
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("")
    .replaceAll(JSON.stringify(message), '"PROMPT"')
    .replaceAll(gateway.home, "/home/user");
  writeFileSync(new URL("recording.jsonl", import.meta.url), text);
} finally {
  await gateway.stop();
}
