// Codex, Claude CLI and Code Mode on one onboarded Gateway, before and after `setup`.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler, AppTool, type OpenClawEvent, sessionKeyFor } from "@openclaw/sdk";
import { Effect, Schema, type Scope } from "effect";
import { beforeAll } from "vitest";
import { usesUnsafeCodeMode } from "../../src/confinement/codeMode.js";
import { CODE_MODE_MODEL } from "../rig/config.js";
import { installCompanion } from "../rig/gateway.js";
import { MODELS, startRuntimeGateway } from "../rig/runtimes.js";
import { cell, hexScript } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { type Client, clientOf, firstEvent, unique } from "../support/namespaces.js";
import { approveAll, dataOf, exec, orBlocked, play, wholeRun } from "../support/runs.js";

const gateway = await startRuntimeGateway();
afterFile(gateway.stop);
const inWorkspace = (name: string) => join(gateway.workspace, name);

const test = <E>(name: string, body: (oc: Client) => Effect.Effect<void, E, Scope.Scope | ApprovalHandler>) =>
  it.scopedLive(name, () => Effect.provide(Effect.flatMap(clientOf(gateway), body), approveAll));

const toolsIn = (events: ReadonlyArray<OpenClawEvent>) =>
  dataOf(events, "tool.call.started").map(({ toolName, args }) =>
    `${toolName} ${args.command ?? args.path ?? ""}`.trim(),
  );

/** The events and the result that another client reads afterwards. */
const replayOf = (ref: { runId: string; sessionKey: string }) =>
  Effect.flatMap(clientOf(gateway), (oc) => Effect.flatMap(oc.runs.get(ref), wholeRun));

/** The policy of the README's first program, on an agent that runs `npm test` and then tries another command. */
const firstProgram = (model: string) => (oc: Client) =>
  Effect.gen(function* () {
    const [mark, ran, forbidden] = [unique("mark"), unique("ran"), unique("forbidden")];
    writeFileSync(
      inWorkspace("package.json"),
      JSON.stringify({ scripts: { test: `touch ${ran}; echo ${mark}` } }),
    );
    const input = `${mark} ${hexScript(
      exec("npm test", { text: "Let me look." }),
      exec(`touch ${forbidden}`),
      { text: "One test fails.", chunks: 3 },
    )}`;
    const policy = ApprovalHandler.policy({ allowCommands: ["npm test"] });
    const { events, result, run } = yield* play(oc, { input, model }, policy);

    expect([existsSync(inWorkspace(ran)), existsSync(inWorkspace(forbidden))]).toEqual([true, false]);
    expect(gateway.runtimeCalls(mark).at(-1)!.results[0]).toContain(mark);
    const streamed = dataOf(events, "assistant.delta").map(({ delta }) => delta);
    expect(streamed.join("").replace("Let me look.", "")).toBe("One test fails.");
    expect(dataOf(events, "approval.requested")).toHaveLength(2);
    for (const told of [{ events, result }, yield* replayOf(run.ref)]) {
      expect(told.result).toMatchObject({
        status: "completed",
        output: { text: "One test fails." },
        denials: [{ cause: "denied", toolName: "exec", command: `touch ${forbidden}` }],
        // Three calls with 100, 110 and 120 fresh tokens, 20 cached ones and 7 of output.
        usage: { inputTokens: 390, cacheReadTokens: 60, outputTokens: 21 },
      });
      expect(told.result.warnings).toBeUndefined();
      expect(toolsIn(told.events)).toEqual(["exec npm test", `exec touch ${forbidden}`]);
      expect(dataOf(told.events, "tool.call.completed")[0].output).toContain(mark);
      const texts = new Map(dataOf(told.events, "assistant.message").map((it) => [it.messageId, it.text]));
      expect([...texts.values()]).toEqual(["Let me look.", "One test fails."]);
    }
  });

const refusal = (oc: Client, params: object) =>
  Effect.gen(function* () {
    const input = unique("refused");
    const error = yield* Effect.flip(oc.runs.run({ input, ...params }));
    expect([error._tag, gateway.runtimeCalls(input), gateway.modelCalls(input)]).toEqual([
      "Unsupported",
      [],
      [],
    ]);
    return error.message;
  });

it("knows every model that the Gateway's catalogs mark for Code Mode", () => {
  const plugins = join(dirname(gateway.entry), "dist/extensions");
  const marked = readdirSync(plugins)
    .map((name) => join(plugins, name, "openclaw.plugin.json"))
    .filter(existsSync)
    .flatMap((file) =>
      Object.entries<any>(JSON.parse(readFileSync(file, "utf8")).modelCatalog?.providers ?? {}),
    )
    .flatMap(([provider, { models = [] }]) =>
      models.flatMap(({ id, compat }: any) => (compat?.codeMode === "preferred" ? `${provider}/${id}` : [])),
    );
  expect(marked.length).toBeGreaterThan(10);
  expect(marked.filter((model) => !usesUnsafeCodeMode({}, "main", model))).toEqual([]);
});

describe("without the companion", () => {
  test("Codex asks about commands in a leaf", firstProgram(MODELS.codex));

  test("Codex's own shell shows as exec, with its output", (oc) =>
    Effect.gen(function* () {
      const input = hexScript(exec("echo own-shell"), { text: "Done." });
      const { events, run } = yield* play(oc, { input, model: MODELS.codex, permissionMode: "inherit" });
      for (const told of [events, (yield* replayOf(run.ref)).events]) {
        expect(toolsIn(told)).toEqual(["exec echo own-shell"]);
        expect(dataOf(told, "tool.call.completed")).toMatchObject([{ output: "own-shell" }]);
      }
    }));

  test("refuses what would run unasked, or not at all", (oc) =>
    Effect.gen(function* () {
      const named = { sessionKey: unique("named"), isolation: "none" };
      expect(yield* refusal(oc, { ...named, model: MODELS.codex })).toMatch(/on codex.*runtime: "openclaw"/);
      expect(yield* refusal(oc, { model: MODELS["claude-cli"] })).toMatch(
        /on claude-cli.*openclaw-sdk setup/,
      );
      expect(yield* refusal(oc, { model: CODE_MODE_MODEL })).toMatch(/Code Mode.*setup.*quickjs/);
    }));

  test("Claude CLI answers a read-only run, and its tools are among the denials", (oc) =>
    Effect.gen(function* () {
      const file = unique("file");
      const input = hexScript(exec(`touch ${file}`), { text: "I cannot." });
      const result = yield* orBlocked(
        oc.runs.run({ input, model: MODELS["claude-cli"], permissionMode: "read-only" }),
      );
      expect(result).toMatchObject({
        output: { text: "I cannot." },
        sideEffects: "none",
        denials: [{ toolName: "exec" }],
      });
      expect(existsSync(inWorkspace(file))).toBe(false);
    }));

  test("Code Mode shows a cell's own tools, and waits for a slow answer", (oc) =>
    Effect.gen(function* () {
      const slowly = ApprovalHandler.layer((request) =>
        Effect.delay(Effect.succeed(request.approveOnce()), "12 seconds"),
      );
      const model = { model: CODE_MODE_MODEL, isolation: "none" } as const;
      const input = hexScript(cell("throw new Error('oops')"), exec("echo slow-answer"), { echoTool: true });
      const { events, result, run } = yield* play(oc, { ...model, input }, slowly);
      expect(result.output?.text).toContain("slow-answer");
      expect(dataOf(events, "approval.requested")).toMatchObject([{ command: "echo slow-answer" }]);
      for (const told of [events, (yield* replayOf(run.ref)).events])
        expect(toolsIn(told)).toEqual(["code", "exec echo slow-answer"]);

      const reading = hexScript({ tool: "read", args: { path: "AGENTS.md" } }, { text: "Read." });
      const read = yield* play(oc, { ...model, input: reading });
      expect([toolsIn(read.events), read.result.sideEffects]).toEqual([["read AGENTS.md"], "none"]);
    }));
});

describe("with the companion", () => {
  beforeAll(() => installCompanion(gateway));

  describe.each(Object.entries(MODELS))("%s", (_, model) => {
    test("runs the allowed command and no other", firstProgram(model));

    test("gives typed output after commentary, follows instructions, and takes a follow-up", (oc) =>
      Effect.gen(function* () {
        const [mark, rule] = [unique("mark"), unique("rule")];
        const input = `${mark} ${hexScript(exec("true", { text: 'Perhaps {"count": 1}.' }), { text: '{"count": 2}' })}`;
        const output = Schema.Struct({ count: Schema.Number });
        const first = yield* oc.runs.run({ input, model, output, outputRetries: 0, instructions: rule });
        expect(first.output.value).toEqual({ count: 2 });
        expect(gateway.runtimeCalls(mark)[0]!.request).toContain(rule);

        const { sessionKey } = first;
        const second = yield* oc.runs.run({ input: hexScript({ text: "Again." }), sessionKey });
        expect(second.output.text).toBe("Again.");
        // One call. Codex starts a new thread when the instructions change, and is then sent no earlier replies.
        expect(second.usage?.inputTokens).toBe(model === MODELS.codex ? 120 : 140);
        const isShort = second.usage?.outputTokens !== 7;
        expect([isShort, second.warnings]).toEqual(
          model === MODELS["claude-cli"]
            ? [true, [expect.stringContaining("output tokens")]]
            : [false, undefined],
        );
        const said = (yield* oc.sessions.messages(sessionKey)).filter(({ role }) => role === "assistant");
        expect(said.map(({ text }) => text)).toEqual(['Perhaps {"count": 1}.', '{"count": 2}', "Again."]);
      }));

    test("holds a denied write, and a cancel while the handler is asked", (oc) =>
      Effect.gen(function* () {
        const file = unique("file");
        const write = { tool: "write", args: { path: inWorkspace(file), content: "x" } };
        const denied = yield* play(
          oc,
          { input: hexScript(write, { text: "No." }), model },
          ApprovalHandler.denyAll,
        );
        expect(denied.result).toMatchObject({
          sideEffects: "none",
          denials: [{ cause: "denied", toolName: "write" }],
        });

        const create = oc.runs.create({ input: hexScript(exec(`touch ${file}`)), model });
        const run = yield* Effect.provide(create, ApprovalHandler.askUser);
        yield* firstEvent(run.events(), "approval.requested");
        yield* run.cancel();
        expect((yield* run.wait()).status).toBe("cancelled");
        expect(existsSync(inWorkspace(file))).toBe(false);
      }));
  });

  const findOrder = AppTool.make({
    name: "find_order",
    description: "Finds an order.",
    parameters: Schema.Struct({ id: Schema.String }),
    readOnly: true,
    execute: ({ id }) => Effect.succeed(`Order ${id} has shipped.`),
  });

  test("Claude CLI calls an app's tool in an end user's session, and Codex takes none", (oc) =>
    Effect.gen(function* () {
      const input = hexScript({ tool: "app_1", args: { id: "7" } }, { echoTool: true });
      const params = { input, tools: [findOrder], sessionKey: sessionKeyFor("ann") };
      const { events, result } = yield* play(oc, { ...params, model: MODELS["claude-cli"] });
      expect(result.output?.text).toContain("Order 7 has shipped.");
      expect(toolsIn(events)).toEqual(["find_order"]);
      expect(yield* refusal(oc, { tools: [findOrder], model: MODELS.codex })).toMatch(/takes no tools/);
    }));

  test("stops Codex within a call of its limit of tokens", (oc) =>
    Effect.gen(function* () {
      const mark = unique("mark");
      const input = `${mark} ${hexScript(...Array.from({ length: 8 }, () => exec("sleep 1")))}`;
      const { result } = yield* play(oc, { input, model: MODELS.codex, limits: { tokens: 130 } });
      expect(result.error).toMatchObject({ code: "limit_exceeded", limit: "tokens" });
      expect(gateway.runtimeCalls(mark).length).toBeLessThanOrEqual(3);
    }));

  test("runs a pinned session on the built-in runtime", (oc) =>
    Effect.gen(function* () {
      const mark = unique("mark");
      const session = yield* oc.sessions.create({ model: MODELS["claude-cli"], runtime: "openclaw" });
      yield* session.run(mark);
      const { tools } = gateway.runtimeCalls(mark)[0]!;
      expect([tools.includes("exec"), tools.includes("Bash")]).toEqual([true, false]);
    }));

  test("confines a run for its Codex fallback", (oc) =>
    Effect.gen(function* () {
      yield* Effect.promise(async () => {
        const wire = await openWire(gateway);
        const raw = JSON.stringify({ agents: { defaults: { model: { fallbacks: [MODELS.codex] } } } });
        await wire.ok("config.patch", { raw, baseHash: (await wire.ok("config.get")).hash });
        const fallbacks = async () => (await wire.ok("agents.list")).agents[0].model.fallbacks;
        await expect.poll(fallbacks, { timeout: 60_000 }).toEqual([MODELS.codex]);
        wire.close();
      });
      expect(yield* refusal(oc, { sessionKey: unique("named") })).toMatch(/fallback model openai.*on codex/);

      // Only the first model obeys a step's `status`.
      const [mark, file] = [unique("mark"), unique("file")];
      const input = `${mark} ${hexScript(exec(`touch ${file}`, { status: 401 }), { text: "Done." })}`;
      const { result } = yield* play(oc, input, ApprovalHandler.denyAll);
      expect(gateway.runtimeCalls(mark)).not.toEqual([]);
      expect(result.denials).toMatchObject([{ cause: "denied", command: `touch ${file}` }]);
      expect(existsSync(inWorkspace(file))).toBe(false);
    }));

  test("refuses models.generate on Claude CLI, which would give the end of a cut-off answer", (oc) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(oc.models.generate({ input: "Hello", model: MODELS["claude-cli"] }));
      expect(error).toMatchObject({ _tag: "Unsupported", message: expect.stringContaining("claude-cli") });
    }));

  test("keeps models.generate to the models that the owner allows", ({ models }) =>
    Effect.gen(function* () {
      const outcomeOf = (model: string) =>
        Effect.runPromise(
          Effect.match(models.generate({ input: "Hello", model }), {
            onSuccess: ({ text }) => text,
            onFailure: ({ message }) => message,
          }),
        );
      yield* Effect.promise(async () => {
        expect(await outcomeOf("responses/script")).toBe("ok");
        const wire = await openWire(gateway);
        const raw = JSON.stringify({ agents: { defaults: { modelPolicy: { allow: ["scripted/*"] } } } });
        await wire.ok("config.patch", { raw, baseHash: (await wire.ok("config.get")).hash });
        wire.close();
        await expect
          .poll(() => outcomeOf("responses/script"), { timeout: 60_000 })
          .toMatch(/^Invalid model.*not allowed/);
        expect(await outcomeOf("scripted/plain")).toBe("ok");
      });
    }));
});
