import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { ApprovalHandler } from "../../src/handlers/handlers.js";
import { startGateway } from "../rig/gateway.js";
import { OLDER_VERSION } from "../rig/install.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, dotPng, everyScope } from "../support/namespaces.js";
import { all } from "../support/polling.js";

it.scopedLive(
  "works on Gateway 2026.8.2",
  () =>
    Effect.gen(function* () {
      const gateway = yield* Effect.acquireRelease(
        // This version's onboarding chooses a profile that hides the tool which is invoked below.
        Effect.promise(() =>
          startGateway({ narrowed: true, version: OLDER_VERSION, config: { tools: { profile: "full" } } }),
        ),
        ({ stop }) => Effect.promise(stop),
      );
      const oc = yield* clientOf(gateway, { scopes: everyScope });

      // With a second agent, this version refuses every call that names none.
      const agent = yield* oc.agents.create({ name: "Second" });
      expect((yield* oc.models.list()).map(({ ref }) => ref)).toContain("scripted/script");
      expect((yield* oc.models.status()).providers.map(({ provider }) => provider)).toContain("scripted");
      expect((yield* oc.tools.list()).map((tool) => tool.name)).toContain("exec");
      expect((yield* oc.tools.invoke("agents_list")).text).toContain("main");
      expect((yield* oc.environments.list())[0]?.id).toBe("gateway");

      const run = yield* agent.run(
        script({ tool: "exec", args: { command: "uname -s" } }, { echoTool: true }),
      );
      const result = yield* run.result();
      expect(result.output.text).toMatch(/Linux|Darwin/);
      expect(result).toMatchObject({ denials: [], sessionKey: expect.stringMatching(/^agent:second:/) });
      const types = (yield* all(run.events())).map((event) => event.type);
      expect(types).toEqual(
        expect.arrayContaining(["approval.requested", "approval.resolved", "tool.call.completed"]),
      );

      const session = yield* oc.sessions.create({ key: "notes" });
      const delivery = script(
        { tool: "write", args: { path: "a.md", content: "# a" } },
        { text: "Here\nMEDIA:./a.md" },
      );
      const [artifact] = yield* oc.artifacts.list({ runId: (yield* session.run(delivery)).runId });
      expect(new TextDecoder().decode((yield* artifact!.download()).bytes)).toBe("# a");
      expect((yield* artifact!.url()).url).toMatch(/^http:/);
      expect((yield* (yield* session.fork()).messages())[0]?.text).toBe(delivery);
      // The Gateway's own heartbeat is a task too, and comes when it likes.
      const running = yield* oc.tasks.list({ status: "running" });
      expect(running.filter(({ title }) => !title?.startsWith("heartbeat-"))).toEqual([]);
      expect(yield* session.abort()).toEqual({ aborted: false });
      yield* session.delete();
      expect((yield* oc.sessions.list()).map(({ key }) => key)).not.toContain(session.key);

      writeFileSync(join(gateway.workspace, "dot.png"), dotPng);
      const seen = yield* oc.runs.run(script({ tool: "read", args: { path: "dot.png" } }, { text: "seen" }));
      const [image] = yield* oc.artifacts.list({ runId: seen.runId });
      expect(yield* Effect.flip(image!.url())).toMatchObject({
        _tag: "Unsupported",
        message: expect.stringContaining("2026.8.2"),
      });
    }).pipe(Effect.provide(ApprovalHandler.policy({ allowCommands: ["uname -s"] }))),
  600_000,
);
