import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Transcript } from "@openclaw/sdk";
import { Effect, Schema } from "effect";
import { startProxy } from "../rig/proxy.js";
import { hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { clientOf, firstEvent, onPrepared, unique } from "../support/namespaces.js";
import { approveAll, dataOf, play, wholeRun } from "../support/runs.js";

/** The task begins with words, because the Gateway quotes its start to the parent. */
const spawn = (...steps: ModelStep[]): ModelStep => ({
  tool: "tool_call",
  args: { id: "sessions_spawn", args: { task: `${"Please do this. ".repeat(20)}${hexScript(...steps)}` } },
});
const wait: ModelStep = { tool: "sessions_yield", args: {} };
/** A child's answer, which has its parent say `text`. */
const thenSay = (text: string, rest: ModelStep = {}): ModelStep => ({ text: hexScript({ text }), ...rest });
const write = (path: string, rest: ModelStep = {}): ModelStep => ({
  tool: "write",
  args: { path, content: "x" },
  ...rest,
});
const statuses = (events: Parameters<typeof dataOf>[0]) =>
  Transcript.fromEvents(events).tasks.map(({ status }) => status);

describe.concurrent("a run that delegates", () => {
  for (const [how, step] of [
    ["yields", wait],
    ["does not yield", { text: "Started." }],
  ] as const)
    it.scopedLive(
      `ends with the last answer and the whole tree's usage when it ${how}`,
      onPrepared((oc, gateway) =>
        Effect.gen(function* () {
          const input = hexScript(
            spawn({ tool: "read", args: { path: "/etc/passwd" }, hangMs: 2000 }, thenSay('{"sum":3}')),
            step,
          );
          const { result, events, run } = yield* play(oc, {
            input,
            output: Schema.Struct({ sum: Schema.Int }),
          });
          expect(result).toMatchObject({
            status: "completed",
            output: { value: { sum: 3 } },
            usage: { inputTokens: 500 },
            sideEffects: "none",
          });
          const [began, ended] = dataOf(events, "task.updated").filter(({ status }) => status !== "queued");
          expect([began.status, ended.status]).toEqual(["running", "completed"]);
          const child = yield* wholeRun(
            yield* oc.runs.get({ runId: ended.runId, sessionKey: ended.childSessionKey }),
          );
          expect(result.denials).toEqual(child.result.denials);
          expect(dataOf(child.events, "tool.call.started")).toMatchObject([{ toolName: "read" }]);
          const rebuilt = yield* (yield* clientOf(gateway)).runs.wait(run.id);
          expect(rebuilt).toMatchObject({
            status: "completed",
            usage: result.usage,
            output: { messages: result.output?.messages },
          });
        }),
      ),
    );

  it.scopedLive(
    "waits for two children, one of which has its own, through cut sockets",
    onPrepared((_, gateway) =>
      Effect.gen(function* () {
        const proxy = yield* Effect.acquireRelease(
          Effect.promise(() => startProxy(gateway.url)),
          ({ stop }) => Effect.promise(stop),
        );
        const [oc, cut] = [
          yield* clientOf({ url: proxy.url, token: gateway.token }),
          Effect.sync(() => proxy.cut()),
        ];
        const file = unique("nested");
        const inner = spawn(write(file, { hangMs: 3000 }), thenSay(hexScript({ text: "All done." })));
        const run = yield* oc.runs.create(
          hexScript(spawn(thenSay("All done.", { hangMs: 1000 })), spawn(inner, wait), wait),
        );
        yield* firstEvent(run.events(), "task.updated");
        yield* Effect.forkScoped(Effect.repeatN(Effect.delay(cut, 1500), 6));
        const { result, events } = yield* wholeRun(run);
        expect(result).toMatchObject({
          status: "completed",
          output: { text: "All done." },
          sideEffects: "possible",
        });
        expect(statuses(events)).toEqual(["completed", "completed"]);
        expect(existsSync(join(gateway.workspace, file))).toBe(true);
      }).pipe(Effect.provide(approveAll)),
    ),
  );

  it.scopedLive(
    "tells of a child that fails",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const { events } = yield* play(oc, {
          input: hexScript(spawn({ status: 400, hangMs: 1000 }), { text: "Started." }),
          timeout: "60 seconds",
        });
        expect(statuses(events)).toEqual(["failed"]);
      }),
    ),
  );

  for (const [stage, step] of [
    ["its own turn", { text: "Late.", hangMs: 20_000 }],
    ["the wait", wait],
  ] as const)
    it.scopedLive(
      `leaves nothing going when it is cancelled in ${stage}`,
      onPrepared((oc, gateway) =>
        Effect.gen(function* () {
          const file = unique("late");
          const run = yield* oc.runs.create(hexScript(spawn(write(file, { hangMs: 9000 })), step));
          yield* firstEvent(run.events(), "task.updated");
          yield* Effect.sleep(2000);
          expect((yield* run.cancel()).status).toBe("cancelled");
          expect(statuses((yield* wholeRun(run)).events)).toEqual(["cancelled"]);
          yield* Effect.sleep(10_000);
          expect(existsSync(join(gateway.workspace, file))).toBe(false);
          expect((yield* (yield* clientOf(gateway)).runs.wait(run.id)).status).toBe("cancelled");
        }).pipe(Effect.provide(approveAll)),
      ),
    );

  it.scopedLive(
    "is cancelled in the turn that its child caused",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const run = yield* oc.runs.create(
          hexScript(spawn({ text: hexScript({ words: 300, delayMs: 100 }), hangMs: 1000 }), wait),
        );
        yield* firstEvent(run.events(), "assistant.delta");
        expect((yield* run.cancel()).status).toBe("cancelled");
        expect((yield* run.session()).active).toBe(false);
      }),
    ),
  );

  it.scopedLive(
    "stops its child and no other run of the session",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const sessionKey = unique("shared");
        const run = yield* oc.runs.create({
          input: hexScript(spawn({ text: "Late.", hangMs: 60_000 }), { text: "Started." }),
          sessionKey,
        });
        yield* firstEvent(run.events(), "assistant.message");
        const other = yield* (yield* clientOf(gateway)).runs.create({
          input: hexScript({ text: "Mine.", hangMs: 5000 }),
          sessionKey,
        });
        // The companion gives a session to one run at a time.
        yield* firstEvent(other.events(), gateway.kind === "companion" ? "run.queued" : "run.started");
        expect((yield* run.cancel()).status).toBe("cancelled");
        expect((yield* other.result()).output.text).toBe("Mine.");
      }),
    ),
  );

  it.scopedLive(
    "is stopped by a limit that is passed inside a child",
    onPrepared((oc, gateway) =>
      Effect.gen(function* () {
        const mark = unique("mark");
        const steps = Array.from({ length: 20 }, (_, at) => write(`${mark}-${at}`, { hangMs: 700 }));
        const { result } = yield* play(oc, {
          input: hexScript(spawn(...steps), wait),
          limits: { tokens: 450 },
        });
        expect(result.error).toMatchObject({ code: "limit_exceeded", limit: "tokens" });
        expect(existsSync(join(gateway.workspace, `${mark}-10`))).toBe(false);
      }),
    ),
  );
});

describe.concurrent("a command that outlasts its call", () => {
  const long = (command: string, rest = {}): ModelStep => ({
    tool: "exec",
    args: { command, yieldMs: 1000, ...rest },
  });

  it.scopedLive(
    "is waited for, with the turn that it wakes",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const { result, events } = yield* play(
          oc,
          hexScript(long("sleep 4 && false"), { text: "Started." }, { text: "It failed." }),
        );
        expect(dataOf(events, "tool.call.completed")).toMatchObject([{ running: true }]);
        expect(result.output?.text).toBe("It failed.");
        expect(result.tasks).toBeUndefined();
        expect(Transcript.fromEvents(events).toolCalls).toMatchObject([{ status: "completed", exitCode: 1 }]);
      }),
    ),
  );

  it.scopedLive(
    "is listed if it passes the wait, or was put in the background",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const { result } = yield* play(oc, {
          input: hexScript(long("sleep 60"), long("sleep 61", { background: true }), { text: "Started." }),
          waitForCommands: "4 seconds",
        });
        expect(result).toMatchObject({
          status: "completed",
          tasks: [{ status: "running" }, { status: "running" }],
        });
        for (const { id } of result.tasks!) yield* oc.tasks.cancel(id);
      }),
    ),
  );
});
