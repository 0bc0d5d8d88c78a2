import { expect, it } from "@effect/vitest";
import { Transcript } from "@openclaw/sdk";
import { Effect, Schema, Stream } from "effect";
import { hexScript, script } from "../rig/scriptedModel.js";
import { clientOf, firstEvent, onTarget, unique } from "../support/namespaces.js";
import { dataOf, exec, play, wholeRun } from "../support/runs.js";

const code = 'const token = await getToken();\n  fetch("https://me:hunter2@example.com");\n';
const Coin = Schema.Struct({ token: Schema.String });
const printed = (run: { text(): Stream.Stream<string, unknown> }) =>
  Effect.map(Stream.runCollect(run.text()), (pieces) => [...pieces]);

it.scopedLive(
  "gives code back as the model wrote it, once, to its starter and to a later reader",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const before = { text: code, tool: "ls", args: { path: "." } };
      const { run, result } = yield* play(oc, hexScript(before, { text: code, chunks: 9, delayMs: 90 }));
      expect(result.output?.messages?.map(({ text }) => text.trim())).toEqual([code.trim(), code.trim()]);
      expect(result.output?.text).toBe(code);
      expect(result.warnings).toBeUndefined();
      expect((yield* printed(run)).join("").match(/getToken/g)).toHaveLength(2);

      const later = yield* (yield* clientOf(gateway)).runs.wait(run.ref);
      const isKept = gateway.kind === "companion";
      expect(later.output?.messages).toMatchObject([
        isKept
          ? { text: expect.stringContaining(code.trim()) }
          : { text: expect.stringContaining("***"), masked: true },
        { text: code },
      ]);
      expect(later.warnings).toEqual(isKept ? undefined : [expect.stringContaining("masked")]);
    }),
  ),
);

it.scopedLive(
  "decodes a value from the model's own text, and never from a masked copy",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const input = hexScript({ text: '```json\n{"token":"USDC"}\n```' });
      const { runId, output } = yield* oc.runs.run({ input, output: Coin });
      expect(output.value).toEqual({ token: "USDC" });
      // The Gateway masks this even with the companion.
      const secret = "sk-aaaabbbbccccddddeeeeffff";
      const long = yield* oc.runs.run({
        input: hexScript({ text: `{"pad":"${"x ".repeat(2100)}","token":"${secret}"}` }),
        output: Coin,
      });
      expect(long.output.value).toEqual({ token: secret });

      const other = yield* clientOf(gateway);
      expect((yield* (yield* other.runs.attach(runId, { output: Coin })).result()).output.value).toEqual({
        token: "USDC",
      });
      const error = yield* Effect.flip(
        (yield* other.runs.attach(long.runId, { output: Coin, outputRetries: 0 })).result(),
      );
      expect(error).toMatchObject({ _tag: "OutputInvalid", errors: [expect.stringContaining("masked")] });
    }),
  ),
);

it.scopedLive(
  "gets a prompt to the model as written, again in a repair, and joins its key",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const line = `const token = await ${unique("get")}();`;
      const steps = (text: string) => `${line}\n${text}`;
      const params = { input: steps("Name a coin."), idempotencyKey: unique("key") };
      const error = yield* Effect.flip(oc.runs.run({ ...params, output: Coin, outputRetries: 1 }));
      expect(error._tag).toBe("OutputInvalid");
      const prompts = yield* Effect.promise(gateway.modelPrompts);
      expect(prompts.filter((prompt) => prompt.includes(line))).toHaveLength(2);

      const other = yield* clientOf(gateway);
      const differsUnderTheMask = { ...params, input: params.input.replace("await", "yield") };
      expect(yield* Effect.flip(other.runs.run(differsUnderTheMask))).toMatchObject({
        field: "idempotencyKey",
      });
      const joined = yield* Effect.flip(other.runs.run(params));
      expect(joined).toMatchObject({ _tag: "OutputInvalid", message: error.message });
      const [first] = yield* other.sessions.messages(joined.result.sessionKey);
      expect(first).toMatchObject(
        gateway.kind === "companion"
          ? { text: params.input }
          : { text: params.input.replace("await", "***"), masked: true },
      );
    }),
  ),
);

it.scopedLive(
  "joins a key whose prompt begins like an envelope",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const params = { input: "[Tue 2026-01-06 08:00 UTC] disk is full", idempotencyKey: unique("key") };
      const first = yield* oc.runs.run(params);
      expect((yield* (yield* clientOf(gateway)).runs.run(params)).runId).toBe(first.runId);
    }),
  ),
);

it.scopedLive(
  "fails an answer that the token limit cut, and keeps its text",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const { result, run } = yield* play(oc, script({ text: "One, two, th", finish: "length", cached: 40 }));
      const expected = {
        status: "failed",
        error: { code: "truncated", retryable: false },
        output: { text: "One, two, th" },
        usage: { inputTokens: 140, cacheReadTokens: 40 },
      };
      expect(result).toMatchObject(expected);
      const reader = yield* clientOf(gateway, { scopes: ["session.read"] });
      expect(yield* reader.runs.wait(run.ref)).toMatchObject(expected);
    }),
  ),
);

it.scopedLive(
  "prints no silence token, and keeps an answer that begins like one",
  onTarget((oc) =>
    Effect.gen(function* () {
      const silent = { text: "NO_REPLY", chunks: 8, delayMs: 100 };
      expect(yield* printed((yield* play(oc, script(silent, silent, silent))).run)).toEqual([]);
      expect((yield* printed((yield* play(oc, script({ ...silent, text: "NO" }))).run)).join("")).toBe("NO");
    }),
  ),
);

it.scopedLive(
  "keeps an ending that the Gateway does not store, and says so",
  onTarget((oc) =>
    Effect.gen(function* () {
      const { output, warnings } = yield* oc.runs.run(script({ text: "The word is NO_REPLY" }));
      expect(output.text).toBe("The word is NO_REPLY");
      expect(warnings).toEqual([expect.stringContaining("other words")]);
    }),
  ),
);

it.scopedLive(
  "folds a live and a rebuilt run to the same transcript",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const steps = [
        exec("ls /no/such/folder", { text: "First\n\na look." }),
        exec("uname"),
        { text: "Done 🦞." },
      ];
      const { run, events } = yield* play(oc, script(...steps));
      const rebuilt = yield* wholeRun(yield* (yield* clientOf(gateway)).runs.get(run.ref));
      const [live, later] = [events, rebuilt.events].map(Transcript.fromEvents);
      expect(live!.toolCalls.map(({ exitCode }) => exitCode)).toEqual([2, 0]);
      expect(later!.items).toEqual(live!.items);
      const { startedAt: _, endedAt: __, ...outcome } = live!.result!;
      expect(later!.result).toMatchObject(outcome);
    }),
  ),
);

it.scopedLive(
  "never splits a character between two pieces of text",
  onTarget((oc) =>
    Effect.gen(function* () {
      const text = "🌊".repeat(40);
      const run = yield* oc.runs.create(script({ blocks: text.match(/.{1,7}/g)!, delayMs: 100 }));
      const pieces = [...(yield* Stream.runCollect(run.text()))];
      expect([pieces.join(""), pieces.filter((piece) => !piece.isWellFormed())]).toEqual([text, []]);
    }),
  ),
);

it.scopedLive(
  "masks a credential that comes in pieces, and loses no text that only begins like one",
  onTarget((oc, { token }) =>
    Effect.gen(function* () {
      const said = `${token} is not ${token.slice(0, 3)}`;
      const { events } = yield* play(oc, hexScript({ thinking: said, text: said, chunks: 9, delayMs: 90 }));
      for (const type of ["assistant.delta", "thinking.delta"] as const) {
        const pieces = dataOf(events, type).map(({ delta }) => delta);
        expect(pieces.join(""), type).toBe(`[redacted] is not ${token.slice(0, 3)}`);
      }
    }),
  ),
);

it.scopedLive(
  "keeps the last characters of a stopped answer, which were held back as a credential's possible start",
  onTarget((oc, { token }) =>
    Effect.gen(function* () {
      const text = `It ends in ${token.slice(0, 3)}`;
      const run = yield* oc.runs.create(hexScript({ text, delayMs: 200_000 }));
      yield* firstEvent(run.events(), "assistant.delta");
      expect((yield* run.cancel()).output?.text).toBe(text);
      expect(yield* Stream.mkString(run.text())).toBe(text);
    }),
  ),
);
