import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Effect, Schema, Stream } from "effect";
import { hexScript, script } from "../rig/scriptedModel.js";
import { clientOf, dotPng, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { approveAll, dataOf, exec, play } from "../support/runs.js";

describe.each(["scripted/script", "messages/script", "responses/script"])("on %s", (model) => {
  it.scopedLive(
    "thinks, calls tools and answers in true text",
    onTarget((oc) =>
      Effect.gen(function* () {
        const text = "const token = await get();\nnext();";
        const input = hexScript(exec("uname", { text, thinking: "Hm.", chunks: 4, delayMs: 100 }), {
          text,
          cached: 7,
        });
        const { result, events } = yield* play(oc, { input, model });
        expect(result).toMatchObject({
          status: "completed",
          output: { messages: [{ text }, { text }] },
          usage: { cacheReadTokens: 7 },
        });
        expect(dataOf(events, "tool.call.completed")).toMatchObject([{ exitCode: 0 }]);
      }),
    ),
  );

  it.scopedLive(
    "repairs typed output",
    onTarget((oc) =>
      Effect.gen(function* () {
        const value = { note: "Wrap it in <think>reasoning</think>  tags" };
        const input = hexScript(
          { text: "see note [1]" },
          { text: `\`\`\`json\n${JSON.stringify(value)}\n\`\`\`` },
        );
        expect(
          (yield* oc.runs.run({ input, model, output: Schema.Struct({ note: Schema.String }) })).output.value,
        ).toEqual(value);
      }),
    ),
  );

  it.scopedLive(
    "tells a cut answer and a refusal from an empty one, to any reader",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const reader = yield* clientOf(gateway, { scopes: ["session.read"] });
        for (const [finish, code] of [
          ["length", "truncated"],
          ["refusal", "model_error"],
        ] as const) {
          const { result, run } = yield* play(oc, {
            input: script({ text: "Part of", finish, delayMs: 100 }),
            model,
          });
          const expected = { status: "failed", error: { code }, output: { text: "Part of" } };
          expect([result, yield* reader.runs.wait(run.ref)]).toMatchObject([expected, expected]);
        }
      }),
    ),
  );

  it.scopedLive(
    "is cancelled in mid-answer",
    onTarget((oc) =>
      Effect.gen(function* () {
        const run = yield* oc.runs.create({ input: script({ words: 500, delayMs: 50 }), model });
        // The end of a piece waits for the next if it could begin a credential.
        yield* Stream.runDrain(Stream.take(run.text(), 2));
        expect(yield* run.cancel()).toMatchObject({
          status: "cancelled",
          output: { text: expect.stringMatching(/^w0/) },
        });
      }),
    ),
  );
});

it.scopedLive(
  "joins a message's blocks with nothing between them",
  onTarget((oc) =>
    Effect.gen(function* () {
      const blocks = ["By the doc, ", "the gra", "ss is green", "."];
      const input = script(
        { blocks, delayMs: 100, tool: "ls", args: { path: "." } },
        { blocks, delayMs: 100 },
      );
      const { result, run } = yield* play(oc, { input, model: "messages/script" });
      const text = blocks.join("");
      expect(result.output?.messages).toMatchObject([{ text }, { text }]);
      expect([...(yield* Stream.runCollect(run.text()))].join("")).toBe(`${text}\n\n${text}`);
    }),
  ),
);

const pages = [
  "ws/README.md",
  "ws/lib/websocket.js",
  "pg/README.md",
  "pg/lib/connection-parameters.js",
  "pg-connection-string/README.md",
  "effect/src/Redacted.ts",
  "@effect/platform/src/Cookies.ts",
  "ajv/README.md",
];

it.scopedLive.each(pages)("carries %s both ways unchanged", (page) =>
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const text = readFileSync(join("node_modules", page), "utf8");
      const name = unique("page");
      const answer = yield* oc.runs.run(hexScript({ text, chunks: 50 }));
      expect(answer.output.text).toBe(text);
      const { warnings } = yield* oc.runs.run(`${name}\n${text}`);
      expect(warnings).toBeUndefined();
      const seen = (yield* Effect.promise(gateway.modelPrompts)).find((prompt) => prompt.includes(name));
      expect(seen?.includes(text.trim())).toBe(true);
    }),
  )(),
);

it.scopedLive(
  "gives the model a command, an alias and a stop phrase as text",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      for (const input of ["/stop,", "/status\\nplease", "see /opus for details"]) {
        const { output, sessionKey } = yield* oc.runs.run(input);
        expect(output.text).toBe("ok");
        expect((yield* oc.sessions.resolve(sessionKey)).model).toMatch(/^scripted/);
      }
      expect((yield* Effect.promise(gateway.modelPrompts)).join().replaceAll("\u2060", "")).toContain(
        "see /opus for details",
      );
    }),
  ),
);

it.scopedLive(
  "says why the Gateway did not start a run",
  onTarget((oc) =>
    Effect.gen(function* () {
      const { result } = yield* play(oc, { input: "Hello", thinking: "ultra", model: "scripted/plain" });
      expect(result.error).toMatchObject({ code: "not_started", message: expect.stringContaining("off") });
    }),
  ),
);

it.scopedLive(
  "shows the model an image from a data: URL, and refuses what a model cannot do",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const input = unique("look");
      const attachments = [
        {
          fileName: "dot.png",
          mimeType: "image/png",
          content: `data:image/png;base64,${dotPng.toString("base64")}`,
        },
      ];
      yield* oc.runs.run({ input, attachments });
      expect(
        (yield* Effect.promise(gateway.modelPrompts)).find((prompt) => prompt.includes(input)),
      ).toContain("<image>");
      const model = "scripted/plain";
      expect(yield* Effect.flip(oc.runs.run({ input, attachments, model }))).toMatchObject({
        _tag: "Unsupported",
        feature: "attachments",
      });
      expect(yield* Effect.flip(oc.runs.run({ input, limits: { costUsd: 1 }, model }))).toMatchObject({
        _tag: "Unsupported",
        feature: "limits.costUsd",
      });
    }),
  ),
);

it.scopedLive(
  "delivers twenty files, and names one that is missing",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const names = Array.from({ length: 20 }, () => `${unique("file")}.txt`);
      for (const name of names) writeFileSync(join(gateway.workspace, name), name);
      const text = ["Here.", ...[...names, "missing.pdf"].map((name) => `MEDIA:./${name}`)].join("\n");
      const { artifacts, warnings, output } = yield* oc.runs.run(script({ text }));
      expect(artifacts?.map(({ title }) => title).sort()).toEqual(names.sort());
      expect(warnings).toEqual([expect.stringContaining("missing.pdf")]);
      expect(output.text).toBe("Here.");
    }),
  ),
);

it.scopedLive(
  "keeps an answer that the Gateway hides",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const result = yield* oc.runs.run(script({ text: "HEARTBEAT_OK and all is well" }));
      const expected = {
        status: "completed",
        output: { text: "HEARTBEAT_OK and all is well" },
        warnings: [expect.any(String)],
      };
      expect([result, yield* (yield* clientOf(gateway)).runs.wait(result)]).toMatchObject([
        expected,
        expected,
      ]);
    }),
  ),
);

it.scopedLive(
  "reads an ended run the same after a compaction, and never reruns a key that left the history",
  onPrepared(
    (oc, gateway) =>
      Effect.gen(function* () {
        const params = { input: unique("first"), sessionKey: unique("chat"), idempotencyKey: unique("key") };
        const { status, output, usage, runId, sessionKey } = yield* oc.runs.run(params);
        yield* oc.sessions.compact(sessionKey);
        for (const input of ["second", "third"]) yield* oc.runs.run({ input, sessionKey });
        const reader = yield* clientOf(gateway, { scopes: ["session.read"] });
        expect(yield* reader.runs.wait({ runId, sessionKey })).toMatchObject({ status, output, usage });
        expect((yield* oc.sessions.messages(sessionKey)).map(({ role }) => role)).not.toContain("system");

        yield* oc.sessions.compact(sessionKey, { maxLines: 2 });
        const calls = (yield* Effect.promise(gateway.modelPrompts)).filter((prompt) =>
          prompt.includes(params.input),
        ).length;
        const other = yield* clientOf(gateway);
        expect(yield* Effect.flip(other.runs.run(params))).toMatchObject({
          _tag: "OutcomeUnknown",
          retryable: false,
        });
        expect(yield* Effect.flip(other.runs.wait({ runId, sessionKey }))).toMatchObject({
          _tag: "NotFound",
          message: expect.stringContaining("history"),
        });
        expect(
          (yield* Effect.promise(gateway.modelPrompts)).filter((prompt) => prompt.includes(params.input)),
        ).toHaveLength(calls);
      }),
    { scopes: ["agent.run", "session.read", "session.write", "admin"] },
  ),
);

it.scopedLive(
  "fails a cost limit on a model without prices",
  onTarget((oc) =>
    Effect.gen(function* () {
      const params = {
        input: script(exec("ls"), { text: "Done." }),
        model: "scripted/plain",
        limits: { costUsd: 1 },
      };
      const error = yield* Effect.flip(Effect.provide(oc.runs.run(params), approveAll));
      expect(error.message).toMatch(/prices/);
    }),
  ),
);
