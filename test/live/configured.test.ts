import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, type ApprovalRequest } from "@openclaw/sdk";
import { Effect } from "effect";
import { afterAll, beforeAll } from "vitest";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { askUser, clientOf, everyScope } from "../support/namespaces.js";
import { firstListed } from "../support/polling.js";
import { dataOf, play, stuckHandler } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";

// These tests change the Gateway's configuration, or need a plugin, so they have a Gateway of their own.
const tools = ["probe_echo", "probe_gated", "probe_blocked", "probe_broken"];
const plugin = `export default {
  id: "probe",
  register(api) {
    for (const name of ${JSON.stringify(tools)}) {
      api.registerTool({
        name, label: name, description: "A probe.",
        parameters: { type: "object", properties: { text: { type: "string" } } },
        async execute(_, args) {
          if (name === "probe_broken") throw new Error("out of order");
          return { content: [{ type: "text", text: "echo " + args.text }], details: {} };
        },
      });
    }
    api.on("before_tool_call", ({ toolName, params }) => {
      if (toolName === "probe_blocked") return { block: true, blockReason: "not today" };
      if (toolName !== "probe_gated") return undefined;
      const allowedDecisions = ["allow-once", "deny"];
      return { requireApproval: { title: "Open the gate", description: "It creaks.", severity: "warning", allowedDecisions, timeoutMs: params.timeoutMs } };
    });
  },
};`;

let gateway: RealGateway;

beforeAll(async () => {
  const folder = tempDir();
  const files = {
    "index.js": plugin,
    "package.json": JSON.stringify({
      name: "probe",
      type: "module",
      openclaw: { extensions: ["./index.js"] },
    }),
    "openclaw.plugin.json": JSON.stringify({
      id: "probe",
      activation: { onStartup: true },
      contracts: { tools },
      configSchema: { type: "object" },
    }),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const plugins = { load: { paths: [folder] }, entries: { probe: { enabled: true } } };
  gateway = await startGateway({ config: { plugins, tools: { toolSearch: false } } });
});
afterAll(() => gateway?.stop());

it.scopedLive("calls a plugin's tools, and types each refusal", () =>
  Effect.gen(function* () {
    const { tools } = yield* clientOf(gateway, { scopes: everyScope });
    const listed = (yield* tools.list()).find((tool) => tool.name === "probe_echo");
    expect(listed).toMatchObject({
      source: "plugin",
      pluginId: "probe",
      readOnly: "unknown",
      actsOnHost: "unknown",
    });
    expect(yield* tools.invoke("probe_echo", { args: { text: "hi" } })).toMatchObject({
      source: "plugin",
      text: "echo hi",
    });
    const codes = {
      probe_gated: "requires_approval",
      probe_blocked: "forbidden",
      probe_broken: "internal_error",
    };
    for (const [name, code] of Object.entries(codes)) {
      expect(yield* Effect.flip(tools.invoke(name))).toMatchObject({
        _tag: "RequestRefused",
        code,
        retryable: false,
      });
    }
  }),
);

it.scopedLive("lets a person answer a plugin's approval, with a decision on offer only", () =>
  Effect.gen(function* () {
    const oc = yield* clientOf(gateway);
    const run = yield* oc.runs.create(
      script({ tool: "probe_gated", args: { text: "in" } }, { echoTool: true }),
    );
    const approval = yield* firstListed(oc.approvals.list(run.ref));
    const request = {
      kind: "plugin",
      toolName: "probe_gated",
      action: "Open the gate",
      risk: "medium",
      decisions: ["allow-once", "deny"],
    };
    expect(approval).toMatchObject(request);
    expect(yield* Effect.flip(approval.respond({ decision: "allow-always" }))).toMatchObject({
      _tag: "InvalidInput",
    });
    expect(yield* approval.respond({ decision: "allow-once" })).toEqual({ applied: true, status: "granted" });
    expect((yield* run.result()).output.text).toBe("echo in");
    expect(yield* oc.approvals.get(approval.id)).toMatchObject({ ...request, status: "granted" });
  }).pipe(Effect.provide(askUser)),
);

it.scopedLive("creates an agent that can run at once, and updates it", () =>
  Effect.gen(function* () {
    const { agents } = yield* clientOf(gateway, { scopes: everyScope });
    const agent = yield* agents.create({ name: "Code Reviewer" });
    const run = yield* agent.run(script({ text: "ready" }));
    expect(agent).toMatchObject({ id: "code-reviewer", name: "Code Reviewer", isDefault: false });
    expect(yield* run.result()).toMatchObject({
      output: { text: "ready" },
      sessionKey: expect.stringMatching(/^agent:code-reviewer:/),
    });
    expect(yield* Effect.flip(agents.create({ name: "code reviewer" }))).toMatchObject({
      _tag: "InvalidInput",
      field: "name",
    });

    const workspace = join(gateway.home, "reviews");
    const changes = { name: "Reviewer", workspace };
    expect(yield* agents.update({ agentId: "Code-Reviewer", ...changes })).toMatchObject(changes);
    expect(yield* agents.get(agent.id)).toMatchObject(changes);
    expect(yield* agent.update({ workspace: `${workspace}/` })).toMatchObject(changes);
    expect((yield* Effect.flip(agents.update({ agentId: "nobody", name: "x" })))._tag).toBe("NotFound");
  }).pipe(Effect.provide(askUser)),
);

it.scopedLive("gives a plugin's approval to the handler, and narrows a decision that is not on offer", () =>
  Effect.gen(function* () {
    const always = ApprovalHandler.layer((request) => Effect.succeed(request.approveAlways()));
    const { events, result } = yield* play(
      yield* clientOf(gateway),
      script({ tool: "probe_gated", args: { text: "hi" } }, { echoTool: true }),
      always,
    );
    expect(dataOf(events, "approval.requested")).toMatchObject([
      { kind: "plugin", toolName: "probe_gated", risk: "medium", reusable: false, runId: result.runId },
    ]);
    expect([dataOf(events, "approval.resolved")[0].decision, result.output?.text]).toEqual([
      "allow-once",
      "echo hi",
    ]);
  }),
);

it.scopedLive("interrupts the handler of an approval that expires", () =>
  Effect.gen(function* () {
    const stuck = yield* stuckHandler<ApprovalRequest>();
    const input = script({ tool: "probe_gated", args: { timeoutMs: 2000 } }, { text: "Too late." });
    const { events, result } = yield* play(
      yield* clientOf(gateway),
      input,
      ApprovalHandler.layer(stuck.handle),
    );
    yield* stuck.interrupted;
    expect([dataOf(events, "approval.resolved")[0].status, result.denials[0]?.cause, result.status]).toEqual([
      "expired",
      "expired",
      "completed",
    ]);
  }),
);
