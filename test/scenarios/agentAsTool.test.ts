import { expect, it } from "@effect/vitest";
import { ApprovalHandler, AppTool, Budget, type RunParams, sessionKeyFor } from "@openclaw/sdk";
import { Deferred, Effect, Schema } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, onTarget, unique } from "../support/namespaces.js";
import { exec, stuckHandler } from "../support/runs.js";
import { projectKind } from "../support/target.js";

const test = it.scopedLive.skipIf(projectKind() !== "companion");

const expert = (params: RunParams<unknown, AppTool>) =>
  AppTool.fromRun({ name: "expert", description: "Asks an expert", run: () => params });
const ask = { tool: "app_1", args: { input: "Why?" } };
const askAndEcho = script(ask, { echoTool: true });

test(
  "counts another agent's run once in its parent's usage and budget, also for a later reader",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const inner = expert({ input: script({ text: '{"n":7}' }), output: Schema.Struct({ n: Schema.Int }) });
      const tools = [expert({ input: askAndEcho, tools: [inner] })];
      const [result, spent] = yield* Effect.zip(
        oc.runs.run({ input: askAndEcho, tools }),
        Effect.flatMap(Budget, (budget) => budget.spent),
      ).pipe(Effect.provide(Budget.layer()));
      // The two outer runs make two model calls each, and the innermost makes one.
      const oneCall = (yield* oc.runs.run("Hi")).usage!.inputTokens!;
      expect([result.output.text, result.usage?.inputTokens]).toEqual(['{"n":7}', 5 * oneCall]);
      expect(spent.tokens).toBe(result.usage?.totalTokens);

      const plain = yield* oc.runs.run({ input: askAndEcho, tools: [expert({ input: "Hi" })] });
      const later = yield* (yield* clientOf(gateway)).runs.wait(plain.runId);
      expect([later.usage, plain.usage?.inputTokens]).toEqual([plain.usage, 3 * oneCall]);
    }),
  ),
);

test(
  "asks the parent's handler for the other agent, and stops both with one cancel",
  onTarget((oc) =>
    Effect.gen(function* () {
      const { handle, asked } = yield* stuckHandler<{ runId: string; command?: string | undefined }>();
      const tools = [expert({ input: script(exec("echo hi")) })];
      const run = yield* Effect.provide(
        oc.runs.create({ input: askAndEcho, tools }),
        ApprovalHandler.layer(handle),
      );
      const { runId, command } = yield* asked;
      expect([command, runId === run.id]).toEqual(["echo hi", false]);
      expect((yield* run.cancel()).status).toBe("cancelled");
      expect((yield* oc.runs.wait(runId, { timeout: 0 })).status).toBe("cancelled");
    }),
  ),
);

test(
  "stops the parent when the other agent passes the parent's limit",
  onTarget((oc) =>
    Effect.gen(function* () {
      const look = { tool: "read", args: { path: "missing.txt" } };
      const tools = [expert({ input: script(look, look, { hangMs: 600_000 }) })];
      const error = yield* Effect.flip(oc.runs.run({ input: askAndEcho, tools, limits: { toolCalls: 2 } }));
      expect(error).toMatchObject({ _tag: "LimitExceeded", limit: "toolCalls" });
    }),
  ),
);

test(
  "gives an end user's other agent a private session, and leaves none behind",
  onTarget((oc) =>
    Effect.gen(function* () {
      const seen = yield* Deferred.make<string>();
      const where = AppTool.make({
        name: "where",
        description: "Notes its session",
        parameters: Schema.Struct({}),
        execute: (_, { sessionKey }) => Deferred.succeed(seen, sessionKey),
      });
      const tools = [
        expert({ input: script({ tool: "app_1" }, { status: 400, error: "No." }), tools: [where] }),
      ];
      const sessionKey = sessionKeyFor(unique("ann"));
      const { output } = yield* oc.runs.run({ input: askAndEcho, tools, sessionKey });
      expect(output.text).toContain("The agent did not finish.");
      const childKey = yield* seen;
      expect([/:user-/.test(childKey), childKey.endsWith(sessionKey)]).toEqual([true, false]);
      expect((yield* Effect.flip(oc.sessions.resolve(childKey)))._tag).toBe("NotFound");
    }),
  ),
);
