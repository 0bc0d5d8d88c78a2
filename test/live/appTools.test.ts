import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import {
  ApprovalHandler,
  AppTool,
  generateIdentity,
  sessionKeyFor,
  ToolFailure,
  ToolImage,
} from "@openclaw/sdk";
import { Context, Effect, Redacted, Schema } from "effect";
import { runIdFor } from "../../src/domain/ids.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, dotPng, unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { launch } from "../support/program.js";
import { dataOf, play, wholeRun } from "../support/runs.js";

const { onGateway } = ownGateway({ companion: ["--tool", "find_order"] });

class User extends Context.Tag("User")<User, string>() {}
const findOrder = AppTool.make({
  name: "find_order",
  description: "Finds an order",
  parameters: Schema.Struct({ id: Schema.Int }),
  readOnly: true,
  execute: ({ id }) =>
    Effect.delay(
      Effect.map(User, (user) => ({ id, user })),
      300,
    ),
});
const simple = (name: string, execute: () => Effect.Effect<unknown, unknown>, rest = {}) =>
  AppTool.make({ name, description: "A tool", parameters: Schema.Struct({}), execute, ...rest });

it.scopedLive(
  "gives each call the services of its own caller, on two clients of one device",
  onGateway((_, gateway) =>
    Effect.gen(function* () {
      const input = script({ tool: "find_order", args: { id: 7 } }, { echoTool: true });
      const results = yield* Effect.forEach(
        ["ann", "bob"],
        (user) =>
          Effect.flatMap(clientOf(gateway), (oc) =>
            oc.runs.run({ input, sessionKey: sessionKeyFor(user), tools: [findOrder] }),
          ).pipe(Effect.provideService(User, user)),
        { concurrency: 2 },
      );
      expect(results.map(({ output, sideEffects }) => [JSON.parse(output.text).user, sideEffects])).toEqual([
        ["ann", "none"],
        ["bob", "none"],
      ]);
    }),
  ),
);

it.scopedLive(
  "shows the model the instructions and exactly the listed tools, for that run alone",
  onGateway((oc, { modelCalls, workspace }) =>
    Effect.gen(function* () {
      writeFileSync(join(workspace, "USER.md"), "The owner likes kippers.");
      const [sessionKey, mark] = [unique("shop"), unique("mark")];
      const tools = [simple("Weather", () => Effect.void), simple("find_order", () => Effect.void)];
      yield* oc.runs.run({
        input: mark,
        sessionKey,
        instructions: "You are the shop's assistant.",
        tools,
        builtInTools: ["read"],
      });
      yield* oc.runs.run({
        input: "Again",
        sessionKey,
        instructions: { replace: "Be brief." },
        builtInTools: [],
      });
      yield* oc.runs.run({ input: "Once more", sessionKey });
      const [first, replaced, plain] = modelCalls(mark);
      expect(first!.tools.map(({ name }) => name).sort()).toEqual([
        "app_1",
        "find_order",
        "read",
        "tool_call",
        "tool_describe",
        "tool_search",
      ]);
      expect(first!.system).toContain("You are the shop's assistant.");
      expect(first!.system).not.toContain("kippers");
      expect(replaced!.tools).toEqual([]);
      expect(replaced!.system.length).toBeLessThan(plain!.system.length / 10);
      expect(plain!.system).toContain("kippers");
      expect(JSON.stringify(plain)).not.toMatch(/shop's assistant|Be brief|find_order|app_1/);
    }),
  ),
);

it.scopedLive(
  "tells each call under the tool's own name, live and rebuilt",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const tools = [
        simple("picture", () => Effect.succeed(new ToolImage({ bytes: dotPng, mimeType: "image/png" })), {
          readOnly: true,
        }),
        simple("shy", () => Effect.fail(new Error("password=hunter2")), { readOnly: true }),
        simple("frank", () => new ToolFailure({ message: "No such order." }), { readOnly: true }),
        simple("refund", () => Effect.die("It ran."), { needsApproval: true }),
      ];
      const input = script(...tools.map((_, at) => ({ tool: `app_${at + 1}`, args: {} })), { text: "Done." });
      const { events, result, run } = yield* play(oc, { input, tools }, ApprovalHandler.denyAll);
      const rebuilt = yield* wholeRun(yield* (yield* clientOf(gateway)).runs.get(run.ref));
      for (const told of [{ events, result }, rebuilt]) {
        expect(dataOf(told.events, "tool.call.started")).toMatchObject(
          tools.map(({ name }) => ({ toolName: name, source: "app" })),
        );
        expect(dataOf(told.events, "tool.call.failed").map(({ error }) => error)).toEqual([
          "The tool failed.",
          "No such order.",
          "Denied by the app.",
        ]);
        expect(told.result).toMatchObject({
          sideEffects: "none",
          denials: [{ toolName: "refund", cause: "denied" }],
        });
      }
      expect((yield* run.toolSpace()).get("frank")).toMatchObject({
        source: "app",
        schema: { type: "object" },
        readOnly: true,
      });
    }),
  ),
);

it.scopedLive(
  "finishes the run of a process that was killed in a call, without repeating its write",
  onGateway((_, gateway) =>
    Effect.gen(function* () {
      const { url, token } = gateway;
      const identity = Redacted.value(generateIdentity());
      const input = script({ tool: "app_1", args: {} }, { tool: "app_1", args: {} }, { text: "Done." });
      const worker = launch([
        "node",
        "--import",
        "tsx",
        "test/support/toolWorker.ts",
        JSON.stringify({ url, token, identity }),
        input,
      ]);
      expect(yield* Effect.promise(() => worker.prints(/executing/))).toBe(true);
      worker.kill();
      let calls = 0;
      const heir = yield* clientOf(gateway, { identity });
      const { events, result } = yield* wholeRun(
        yield* heir.runs.attach(runIdFor(input), {
          tools: [simple("refund", () => Effect.sync(() => ++calls))],
        }),
      );
      expect(dataOf(events, "tool.call.failed")).toMatchObject([
        { error: expect.stringContaining("may or may not") },
      ]);
      expect([calls, result.status]).toEqual([1, "completed"]);
    }),
  ),
);
