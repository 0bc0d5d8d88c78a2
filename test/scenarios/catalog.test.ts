import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, everyScope, onTarget } from "../support/namespaces.js";

it.scopedLive(
  "lists agents, and runs one",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const main = { id: "main", isDefault: true, model: "scripted/script", workspace: gateway.workspace };
      expect(yield* oc.agents.list()).toContainEqual(expect.objectContaining(main));
      const agent = yield* oc.agents.get(" Main ");
      const run = yield* agent.run(script({ text: "hello" }));
      expect(yield* run.wait()).toMatchObject({ status: "completed", output: { text: "hello" } });
      expect((yield* run.session()).agentId).toBe("main");
      expect((yield* run.toolSpace()).get("exec")?.requiresApproval).toBe(true);
      expect(yield* Effect.flip(oc.agents.get("nobody"))).toMatchObject({ _tag: "NotFound", id: "nobody" });
      expect(yield* Effect.flip(oc.agents.create({ name: "x" }))).toMatchObject({ scope: "admin" });
      expect(yield* Effect.flip(agent.update({ name: "x" }))).toMatchObject({ scope: "admin" });
    }),
  ),
);

it.scopedLive(
  "lists models and their providers' status",
  onTarget(({ models }) =>
    Effect.gen(function* () {
      expect((yield* models.list()).filter(({ ref }) => ref === "scripted/script")).toMatchObject([
        { id: "script", provider: "scripted", ref: "scripted/script", available: true },
      ]);
      expect((yield* models.status()).providers).toContainEqual(
        expect.objectContaining({ provider: "scripted", status: "static" }),
      );
      expect((yield* Effect.flip(models.list({ agentId: "nobody" })))._tag).toBe("NotFound");
    }),
  ),
);

it.scopedLive(
  "tells what is known of each tool, and no more",
  onTarget((oc) =>
    Effect.gen(function* () {
      const named = (name: string, sessionKey?: string) =>
        Effect.map(oc.tools.list({ sessionKey }), (tools) => tools.find((tool) => tool.name === name));
      expect(yield* named("exec")).toMatchObject({
        source: "openclaw",
        hidden: "unknown",
        requiresApproval: "unknown",
      });
      const guarded = yield* oc.sessions.create();
      expect(yield* named("exec", guarded.key)).toMatchObject({
        approvalPolicy: "ask",
        requiresApproval: true,
        hidden: false,
        readOnly: false,
        canWrite: true,
        actsOnHost: true,
        schema: "unknown",
        runtimeCompatibility: "unknown",
      });
      expect(yield* named("read", guarded.key)).toMatchObject({
        readOnly: true,
        requiresApproval: "unknown",
      });
      // Which tools a session lacks depends on the Gateway's plugins and providers.
      const { groups } = yield* oc.gateway.call("tools.effective", { sessionKey: guarded.key });
      const offered = groups.flatMap(({ tools }) => tools.map(({ id }) => id));
      const listed = yield* oc.tools.list({ sessionKey: guarded.key });
      const lacking = listed.filter(({ name }) => !offered.includes(name));
      expect(lacking).not.toEqual([]);
      expect(listed.filter(({ hidden }) => hidden === true)).toEqual(lacking);
      const readOnly = yield* oc.sessions.create({ permissionMode: "read-only" });
      expect((yield* named("exec", readOnly.key))?.approvalPolicy).toBe("deny");
      expect((yield* Effect.flip(named("exec", "missing")))._tag).toBe("NotFound");
      const unrated = (yield* oc.tools.list()).filter(
        (tool) => tool.source === "openclaw" && tool.readOnly === "unknown",
      );
      expect(unrated.map((tool) => tool.name)).toEqual([]);
    }),
  ),
);

it.scopedLive(
  "invokes a tool only with the scope, and types its refusals",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      expect(yield* Effect.flip(oc.tools.invoke("agents_list"))).toMatchObject({
        _tag: "ScopeMissing",
        scope: "tools.invoke",
      });
      const { tools } = yield* clientOf(gateway, { scopes: ["tools.invoke"] });
      const result = yield* tools.invoke("agents_list");
      expect(result).toMatchObject({
        toolName: "agents_list",
        source: "openclaw",
        output: { details: { requester: "main" } },
      });
      expect(JSON.parse(result.text).agents[0].id).toBe("main");
      // A leaf has no tool that lists sessions.
      const { key } = yield* oc.sessions.create({ isolation: "none" });
      const listed = yield* tools.invoke("sessions_list", {
        args: { limit: 50 },
        sessionKey: key,
        idempotencyKey: "one",
      });
      expect(listed.text).toContain(key);
      for (const [name, options, resource] of [
        ["nope", {}, "tool"],
        ["exec", { args: { command: "true" } }, "tool"],
        ["agents_list", { agentId: "nobody" }, "agent"],
        ["agents_list", { sessionKey: "missing" }, "session"],
      ] as const) {
        expect(yield* Effect.flip(tools.invoke(name, options))).toMatchObject({ _tag: "NotFound", resource });
      }
    }),
  ),
);

it.scopedLive(
  "lists the Gateway's own host, which cannot be deleted",
  onTarget(
    ({ environments }, gateway) =>
      Effect.gen(function* () {
        const local = { id: "gateway", type: "local", status: "available" };
        expect(yield* environments.list()).toContainEqual(expect.objectContaining(local));
        expect(yield* (yield* environments.status("gateway")).refresh()).toMatchObject(local);
        expect((yield* Effect.flip(environments.status("nope")))._tag).toBe("NotFound");
        expect((yield* Effect.flip(environments.delete("worker:nope")))._tag).toBe("NotFound");
        expect((yield* Effect.flip(environments.delete("gateway")))._tag).toBe("Unsupported");
        expect(yield* Effect.flip(environments.create({ profileId: "nope" }))).toMatchObject({
          _tag: "NotFound",
          id: "nope",
        });
        const plain = yield* clientOf(gateway);
        for (const call of [
          plain.environments.create({ profileId: "nope" }),
          plain.environments.delete("gateway"),
        ]) {
          expect(yield* Effect.flip(call)).toMatchObject({
            _tag: "ScopeMissing",
            scope: "environment.write",
          });
        }
      }),
    { scopes: everyScope },
  ),
);
