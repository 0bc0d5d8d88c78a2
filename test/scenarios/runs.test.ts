import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Effect, Fiber, Schedule, Schema, Stream } from "effect";
import { ApprovalHandler, isRetryable, Transcript } from "../../src/index.js";
import { script } from "../rig/scriptedModel.js";
import {
  clientOf,
  dotPng,
  firstEvent,
  onPrepared,
  onTarget,
  unique,
  untilSaid,
} from "../support/namespaces.js";
import { approveAll, dataOf, exec, play, wholeRun } from "../support/runs.js";

const words = (count: number) => Array.from({ length: count }, (_, at) => `w${at} `).join("");
const eventually = (holds: () => boolean) =>
  Effect.repeat(Effect.sync(holds), { schedule: Schedule.spaced(50), until: (held) => held });

describe("a run's outcome", () => {
  it.scopedLive(
    "keeps its messages in order around calls of tools that it lacks, which have no side effects",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const input = script(
          { text: "First.", tool: "made_up" },
          { tool: "write", args: { path: "never.txt", content: "x" } },
          { text: "Second.", tool: "read", args: { path: "none.txt" } },
          { text: "Third." },
        );
        const live = yield* play(oc, { input, permissionMode: "read-only" });
        const retold = yield* wholeRun(yield* (yield* clientOf(gateway)).runs.get(live.run.ref));
        for (const { events, result } of [live, retold]) {
          expect(result).toMatchObject({ sideEffects: "none", output: { text: "Third." } });
          expect(result.warnings).toEqual([expect.stringContaining("stores no such call")]);
          expect(Transcript.fromEvents(events).items).toMatchObject([
            { text: "First." },
            { toolName: "made_up", status: "failed" },
            { toolName: "write", output: "Tool write not found" },
            { text: "Second." },
            { toolName: "read" },
            { text: "Third." },
          ]);
        }
        expect(yield* Stream.mkString(live.run.text())).toBe("First.\n\nSecond.\n\nThird.");
      }),
    ),
  );
  it.scopedLive(
    "is completed, with its thinking, messages, tool call, approval and usage",
    onTarget((oc, { kind }) =>
      Effect.gen(function* () {
        const { events, result, run } = yield* play(
          oc,
          script(exec("echo hello", { thinking: "hm", text: "First\n\n  I look." }), {
            text: "It said hello.",
            chunks: 3,
            delayMs: 100,
          }),
        );
        expect(result).toMatchObject({
          status: "completed",
          sideEffects: "possible",
          denials: [],
          sessionKey: kind === "open" ? `agent:main:subagent:${run.id}` : `agent:main:${run.id}`,
        });
        expect(result.output?.messages?.map(({ text }) => text)).toEqual([
          "First\n\n  I look.",
          "It said hello.",
        ]);
        expect(result.usage).toEqual({
          inputTokens: 200,
          outputTokens: 4,
          totalTokens: 204,
          costUsd: expect.closeTo(0.000208, 9),
        });
        expect(result.endedAt).toBeGreaterThanOrEqual(result.startedAt as number);
        expect(events.filter((event) => event.recovered || "raw" in event)).toEqual([]);
        expect(Transcript.fromEvents(events).items).toMatchObject([
          { kind: "thinking", text: "hm" },
          { kind: "message" },
          {
            kind: "tool",
            toolName: "exec",
            args: { command: "echo hello" },
            status: "completed",
            output: "hello",
            exitCode: 0,
          },
          { kind: "message", text: "It said hello." },
        ]);
        expect(dataOf(events, "approval.requested")).toMatchObject([
          {
            kind: "tool",
            toolName: "exec",
            command: "echo hello",
            runId: run.id,
            sessionId: result.sessionId,
            risk: "unknown",
          },
        ]);
        expect(dataOf(events, "approval.resolved")).toMatchObject([
          { status: "granted", decision: "allow-once" },
        ]);
        expect(yield* Stream.mkString(run.text())).toMatch(/^First\s+I look\.\n\nIt said hello\.$/);

        // Any event is a cursor.
        for (const [at, { id }] of events.entries()) {
          expect([...(yield* Stream.runCollect(oc.runs.events(run.id, { after: id })))]).toEqual(
            events.slice(at + 1),
          );
        }
        expect((yield* oc.runs.get(run.id)).ref).toEqual(run.ref);
        expect(yield* oc.runs.cancel(run.id)).toEqual(result);
        expect((yield* run.session()).permissionMode).toBe("guarded");
      }),
    ),
  );

  for (const count of [6_000, 40_000]) {
    it.scopedLive(
      `holds all of an answer of ${count} words`,
      onTarget((oc) =>
        Effect.gen(function* () {
          const { result, run } = yield* play(oc, script({ words: count }));
          expect(result.output?.text).toBe(words(count));
          expect(result).toMatchObject({ sideEffects: "none", usage: { outputTokens: count } });
          expect(yield* Stream.mkString(run.text())).toBe(words(count));
        }),
      ),
    );
  }

  const endings = [
    [
      "an empty answer",
      { input: script({ text: "" }, { text: "" }, { text: "" }) },
      "RunFailed",
      "empty_reply",
      false,
    ],
    [
      "NO_REPLY",
      { input: script({ text: "NO_REPLY" }, { text: "NO_REPLY" }, { text: "NO_REPLY" }) },
      "RunFailed",
      "empty_reply",
      false,
    ],
    ["HTTP 400", { input: script({ status: 400 }) }, "RunFailed", "model_error", false],
    [
      "a silent model",
      { input: script({ hangMs: 60_000, text: "late" }), timeout: 1000 },
      "RunTimedOut",
      "timed_out",
      true,
    ],
    [
      "a slow model",
      { input: script({ words: 600, delayMs: 100 }), timeout: 1500 },
      "RunTimedOut",
      "timed_out",
      true,
    ],
  ] as const;
  for (const [what, params, tag, code, retryable] of endings) {
    it.scopedLive(
      `is ${tag} for ${what}`,
      onTarget((oc) =>
        Effect.gen(function* () {
          const { result, run } = yield* play(oc, params);
          const error = yield* Effect.flip(run.result());
          expect(error).toMatchObject({ _tag: tag, result });
          expect(result.error?.code).toBe(code);
          expect(isRetryable(error)).toBe(retryable);
          if (code !== "empty_reply") expect(result.usage).toBeUndefined();
        }),
      ),
    );
  }

  it.scopedLive(
    "is timed out when the limit strikes in a tool, which the Gateway calls a success",
    onTarget((oc, { isReal }) =>
      Effect.gen(function* () {
        const { result, events } = yield* play(oc, {
          input: script({ tool: "exec", args: { command: "sleep 90", yieldMs: 90_000 } }),
          timeout: isReal ? "6 seconds" : "1 second",
        });
        expect(result).toMatchObject({
          status: "timed_out",
          sideEffects: "possible",
          error: { retryable: false },
        });
        expect(result.output).toBeUndefined();
        expect(dataOf(events, "tool.call.failed")).toHaveLength(1);
      }),
    ),
  );

  const cancels = [
    ["early", script({ hangMs: 60_000, text: "late" }), "run.created"],
    ["mid-stream", script({ words: 600, delayMs: 100 }), "assistant.delta"],
    [
      "awaiting an approval",
      script(exec("uname -s", { text: "Let me look.", chunks: 2, delayMs: 150 })),
      "approval.requested",
    ],
  ] as const;
  for (const [when, input, type] of cancels) {
    it.scopedLive(
      `is cancelled ${when}`,
      onTarget((oc) =>
        Effect.gen(function* () {
          const run = yield* oc.runs.create(input);
          yield* firstEvent(run.events(), type);
          if (type === "assistant.delta") yield* untilSaid(run, "w0 w1");
          expect(yield* run.wait({ timeout: 10 })).toMatchObject({ status: "accepted", runId: run.id });
          expect((yield* oc.runs.list({ active: true })).map(({ id }) => id)).toContain(run.id);
          const cancelled = yield* run.cancel();
          expect(cancelled).toMatchObject({ status: "cancelled", sideEffects: "none", denials: [] });
          expect((yield* wholeRun(run)).result).toEqual(cancelled);
          expect((yield* Effect.flip(run.result()))._tag).toBe("RunCancelled");
          expect((yield* oc.runs.list({ active: false })).map(({ id }) => id)).toContain(run.id);
          if (type === "assistant.delta") {
            const text = cancelled.output?.text ?? "";
            expect(text).toBe(words(600).slice(0, Math.max(text.length, "w0 w1".length)));
          }
          if (type === "approval.requested")
            expect(cancelled.output?.messages).toMatchObject([{ text: "Let me look." }]);
        }),
      ),
    );
  }

  it.scopedLive(
    "comes last in a stream, which then fails",
    onTarget((oc) =>
      Effect.gen(function* () {
        const types: string[] = [];
        const error = yield* oc.runs.stream(script({ status: 400 })).pipe(
          Stream.runForEach(({ type }) => Effect.sync(() => types.push(type))),
          Effect.flip,
        );
        expect([types.at(-1), error._tag]).toEqual(["run.failed", "RunFailed"]);
      }),
    ),
  );
});

describe("a command", () => {
  it.scopedLive(
    "does not run when it is denied, or when a Gateway without the companion refuses it unasked",
    onTarget((oc, { workspace, kind }) =>
      Effect.gen(function* () {
        const [denied, refused] = [unique("denied"), unique("refused")];
        const { result } = yield* play(
          oc,
          script(exec(`mkdir ${denied}`), exec(`echo a > ${refused}`), { text: "Neither ran." }),
          ApprovalHandler.policy({ allowCommands: [`echo a > ${refused}`] }),
        );
        const redirects = kind === "companion";
        expect(result).toMatchObject({ status: "completed", sideEffects: redirects ? "possible" : "none" });
        const denials = [
          {
            cause: "denied",
            command: `mkdir ${denied}`,
            reason: expect.stringMatching(/^The policy refused it: no rule allows mkdir/),
            approvalId: expect.any(String),
          },
          {
            cause: "refused",
            command: `echo a > ${refused}`,
            message: expect.stringContaining("cannot safely bind"),
          },
        ];
        expect(result.denials).toMatchObject(redirects ? denials.slice(0, 1) : denials);
        expect([denied, refused].map((name) => existsSync(join(workspace, name)))).toEqual([
          false,
          redirects,
        ]);
      }),
    ),
  );

  it.scopedLive(
    "stops when the effect is interrupted",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const name = unique("sleeper");
        const pidFile = join(workspace, `${name}.pid`);
        writeFileSync(join(workspace, `${name}.sh`), `echo $$ > ${pidFile}\nexec sleep 120\n`);
        const running = yield* oc.runs
          .run(script(exec(`bash ${name}.sh`), { hangMs: 120_000 }))
          .pipe(Effect.provide(approveAll), Effect.fork);
        yield* eventually(() => existsSync(pidFile) && readFileSync(pidFile, "utf8").endsWith("\n"));
        const pid = Number(readFileSync(pidFile, "utf8"));
        const isAlive = () => Effect.runSync(Effect.isSuccess(Effect.try(() => process.kill(pid, 0))));
        expect(isAlive()).toBe(true);
        yield* Fiber.interrupt(running);
        yield* eventually(() => !isAlive());
      }),
    ),
  );
});

describe("a prompt", () => {
  const commandLike = [
    "/new",
    "/stop",
    "stop",
    "Note: Stop!",
    "/status",
    "/think high",
    "[x]/reset",
    "Note: /new",
    "a /model x b /verbose on",
    "!ls",
    "$weather",
    "/weather now",
  ];
  const ordinary = ["Read /tmp and /usr/bin/ls, then stop", "Is /new a route? echo $HOME $x!"];
  it.scopedLive(
    "reaches the model as text, and an ordinary one unmarked",
    onTarget((oc, { modelPrompts }) =>
      Effect.forEach(
        [...commandLike, ...ordinary],
        (input) =>
          Effect.gen(function* () {
            const { sessionKey, output } = yield* oc.runs.run(input);
            expect(output.text, input).toBe("ok");
            const seen = yield* Effect.promise(modelPrompts);
            const asSent = ordinary.includes(input)
              ? seen
              : seen.map((prompt) => prompt.replaceAll("\u2060", ""));
            expect(
              asSent.some((prompt) => prompt.includes(input)),
              input,
            ).toBe(true);
            expect((yield* oc.sessions.messages(sessionKey))[0]?.text).toBe(input);
          }),
        { concurrency: 4 },
      ),
    ),
  );

  it.scopedLive(
    "takes attachments, a model and a thinking level",
    onTarget((oc) =>
      Effect.gen(function* () {
        const [{ id, provider }] = (yield* oc.models.list()) as any;
        const attachments = [
          { fileName: "dot.png", mimeType: "IMAGE/PNG", content: dotPng },
          { fileName: "notes.txt", mimeType: "text/plain", content: "some notes" },
        ];
        const params = {
          input: "Look.",
          attachments,
          model: `${provider}/${id}`,
          thinking: "low",
          idempotencyKey: unique("key"),
        } as const;
        expect((yield* oc.runs.run(params)).output.text).toBe("ok");
      }),
    ),
  );

  it.scopedLive(
    "is refused with the field's name when something is wrong, and the client goes on",
    onTarget((oc) =>
      Effect.gen(function* () {
        const image = (bytes: number) => [
          { fileName: "a.png", mimeType: "image/png", content: new Uint8Array(bytes) },
        ];
        const wrong: Array<[unknown, string]> = [
          ["", "input"],
          [" \r\n", "input"],
          ["a\0b", "input"],
          ["x".repeat(27_000_000), "input"],
          [{}, "input"],
          [undefined, "params"],
          [{ input: "hi", timeout: -1 }, "timeout"],
          [{ input: "hi", timeout: 0 }, "timeout"],
          [{ input: "hi", timeout: "soon" }, "timeout"],
          [{ input: "hi", timeOut: 5 }, "timeOut"],
          [{ input: "hi", thinking: "hard" }, "thinking"],
          [{ input: "hi", limits: { token: 1 } }, "limits.token"],
          [{ input: "hi", output: {} }, "output"],
          [{ input: "hi", attachments: image(7_000_000) }, "attachments.0.content"],
          [{ input: "hi", agentId: "other", sessionKey: "agent:main:x" }, "agentId"],
          [{ input: "hi", model: "no/such" }, "model"],
        ];
        for (const [params, field] of wrong) {
          expect({ ...(yield* Effect.flip(oc.runs.run(params as string))) }).toMatchObject({
            _tag: "InvalidInput",
            field,
          });
        }
        expect({ ...(yield* Effect.flip(oc.runs.run({ input: "hi", agentId: "nobody" }))) }).toMatchObject({
          _tag: "NotFound",
          resource: "agent",
        });
        const tidied = { input: "hi", agentId: " Main ", timeout: " 2 Minutes\r\n", ifBusy: "Queue " };
        expect((yield* oc.runs.run(tidied as any)).status).toBe("completed");
      }),
    ),
  );

  it.scopedLive(
    "runs in a session that would not ask only when told to inherit its mode",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const { key: sessionKey } = yield* oc.sessions.create({ permissionMode: "inherit" });
        expect(yield* Effect.flip(oc.runs.run({ input: "hi", sessionKey }))).toMatchObject({
          _tag: "InvalidInput",
          field: "permissionMode",
        });
        const inherit = { sessionKey, permissionMode: "inherit" } as const;
        expect(
          yield* Effect.flip(oc.runs.run({ input: "hi", ...inherit, model: "other/model" })),
        ).toMatchObject({ _tag: "Unsupported", feature: "model" });
        const { events, result } = yield* play(
          oc,
          { input: script(exec("echo unasked"), { echoTool: true }), ...inherit },
          ApprovalHandler.denyAll,
        );
        expect([result.output?.text, dataOf(events, "approval.requested")]).toEqual(["unasked", []]);
      }),
    ),
  );
});

describe("typed output", () => {
  const Review = Schema.Struct({ score: Schema.Int.pipe(Schema.between(1, 5)), due: Schema.Date });
  const good = '{"score":4,"due":"2030-01-02T00:00:00.000Z"}';

  it.scopedLive(
    "is sent back until it fits, as one run",
    onTarget((oc, { modelPrompts }) =>
      Effect.gen(function* () {
        const tag = unique("review");
        const input =
          `${tag} ` +
          script(
            { text: "No JSON here." },
            { text: good.replace("4", "9") },
            { text: `See here: ${good}. Done.` },
          );
        const { result, run } = yield* play(oc, { input, output: Review });
        expect(result.usage?.inputTokens).toBe(300);
        expect(result.output?.messages).toHaveLength(3);
        expect((yield* run.result()).output.value).toEqual({ score: 4, due: new Date("2030-01-02") });
        const last = (yield* Effect.promise(modelPrompts)).findLast((prompt) => prompt.includes(tag));
        expect(last).toContain('"maximum":5');
        expect(last).toContain("score: Expected a number between 1 and 5, actual 9");
      }),
    ),
  );

  it.scopedLive(
    "is OutputInvalid once the retries are used up",
    onTarget((oc) =>
      Effect.gen(function* () {
        const input = script({ text: "{}" }, { text: '{"score":1}' }, { text: good });
        expect(yield* Effect.flip(oc.runs.run({ input, output: Review, outputRetries: 1 }))).toMatchObject({
          _tag: "OutputInvalid",
          text: '{"score":1}',
          errors: ["due: is missing"],
          result: { status: "failed", usage: { inputTokens: 200 } },
        });
      }),
    ),
  );
});

describe("a limit", () => {
  const reads = [exec("true"), exec("true"), { hangMs: 120_000, text: "never" }];
  for (const limits of [{ tokens: 150 }, { costUsd: 0.00015 }, { toolCalls: 1 }]) {
    it.scopedLive(
      `stops a run that passes ${JSON.stringify(limits)}`,
      onTarget((oc) =>
        Effect.gen(function* () {
          const { result, run } = yield* play(oc, { input: script(...reads), limits });
          const error = yield* Effect.flip(run.result());
          expect(error).toMatchObject({
            _tag: "LimitExceeded",
            limit: Object.keys(limits)[0],
            retryable: false,
            result,
          });
          expect(result.usage?.totalTokens).toBe(200);
        }),
      ),
    );
  }

  it.scopedLive(
    "that is met exactly is not passed",
    onTarget((oc) =>
      Effect.map(oc.runs.run({ input: "hi", limits: { tokens: 101, toolCalls: 0 } }), ({ usage }) =>
        expect(usage?.totalTokens).toBe(101),
      ),
    ),
  );
});
