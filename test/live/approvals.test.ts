import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, type ApprovalRequest } from "@openclaw/sdk";
import { Effect } from "effect";
import { startGateway } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { afterFile } from "../support/afterFile.js";
import { askUser, clientOf, firstEvent } from "../support/namespaces.js";
import { approveAll, dataOf, exec, play, stuckHandler, wholeRun } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";

const folder = tempDir();
chmodSync(folder, 0o755);
writeFileSync(
  join(folder, "mcp.mjs"),
  `
  import { createInterface } from "node:readline";
  const results = {
    initialize: { protocolVersion: "2025-03-26", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: "find", description: "Finds notes.", inputSchema: { type: "object" } }] },
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method } = JSON.parse(line);
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
  }`,
);

// As root, the Gateway never offers allow-always.
const gateway = await startGateway({
  narrowed: true,
  ordinaryUser: true,
  config: { mcp: { servers: { notes: { command: "node", args: [join(folder, "mcp.mjs")] } } } },
});
afterFile(gateway.stop);
const done = { text: "done" };

it.scopedLive("remembers allow-always for that command, in every session of the agent", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(gateway);
    const always = ApprovalHandler.layer((request) => Effect.succeed(request.approveAlways()));
    const first = yield* play(oc, script(exec("uname -s"), done), always);
    expect([
      dataOf(first.events, "approval.requested")[0].reusable,
      dataOf(first.events, "approval.resolved")[0].decision,
    ]).toEqual([true, "allow-always"]);

    const { result, events } = yield* play(
      oc,
      script(exec("uname -s"), exec("uname -r"), done),
      ApprovalHandler.denyAll,
    );
    expect([
      dataOf(events, "tool.call.completed")[0].output,
      result.denials.map(({ command }) => command),
    ]).toEqual(["Linux", ["uname -r"]]);
  }),
);

it.scopedLive("cancels an approval, and interrupts its handler, when the session's mode changes", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(gateway);
    const stuck = yield* stuckHandler<ApprovalRequest>();
    const run = yield* Effect.provide(
      oc.runs.create(script(exec("ls"), done)),
      ApprovalHandler.layer(stuck.handle),
    );
    yield* stuck.asked;
    yield* oc.gateway.call("sessions.patch", { key: run.sessionKey, permissionMode: "read-only" });
    yield* stuck.interrupted;
    const { events, result } = yield* wholeRun(run);
    expect([dataOf(events, "approval.resolved")[0].status, result.sideEffects]).toEqual([
      "cancelled",
      "none",
    ]);
  }),
);

it.scopedLive("times out a run whose approval nobody answers", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(gateway);
    const run = yield* oc.runs.create({ input: script(exec("ls"), done), timeout: "8 seconds" });
    yield* firstEvent(run.events(), "approval.requested");
    expect((yield* wholeRun(run)).result).toMatchObject({ status: "timed_out", sideEffects: "none" });
    expect(yield* oc.approvals.list({ sessionKey: run.sessionKey })).toEqual([]);
  }).pipe(Effect.provide(askUser)),
);

it.scopedLive("asks nobody about a sub-agent's command, which does not run", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(gateway);
    // Escaped, so that the parent's own script does not end at the child's.
    const task = script(exec("ls"), { echoTool: true });
    const spawn = JSON.stringify([
      { tool: "tool_call", args: { id: "sessions_spawn", args: { task } } },
      done,
    ]).replace(/SCRIPT/g, "\\u0053CRIPT");
    const { run, events } = yield* play(oc, `SCRIPT<${spawn}>SCRIPT`, approveAll);
    const [child] = (yield* oc.tasks.list({ sessionKey: run.sessionKey })).filter(
      ({ kind }) => kind === "subagent",
    );
    const { denials } = yield* oc.runs.wait({ runId: child!.runId!, sessionKey: child!.childSessionKey! });
    expect([dataOf(events, "approval.requested"), denials.map(({ cause }) => cause)]).toEqual([
      [],
      ["scope_missing"],
    ]);
  }),
);

it.scopedLive("shows an MCP server's tools in the tool space, as not gated", () =>
  Effect.gen(function* () {
    const { run } = yield* play(yield* clientOf(gateway), "hello");
    const tool = (yield* run.toolSpace()).list().find(({ source }) => source === "mcp");
    expect(tool).toMatchObject({ mcpServer: "notes", canWrite: "unknown" });
  }),
);
