import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { announceAttempt } from "../../src/testing/fake/runner.js";
import { speak } from "../../src/testing/fake/speech.js";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { type ModelStep, nextStep, piecesOf, promptOf, saidIn } from "../rig/scriptedModel.js";
import { afterFile } from "./afterFile.js";
import { mediaAt, toolStep } from "./scriptedTools.js";
import { tempDir } from "./tempDir.js";

/** The Gateway merges text into about one frame in this time. */
const FRAME_MS = 75;
const MEDIA_LINE = /^MEDIA:(.+)$/gm;

const merged = (pieces: string[], size: number): string[] =>
  Array.from({ length: Math.ceil(pieces.length / size) }, (_, at) =>
    pieces.slice(at * size, (at + 1) * size).join(""),
  );

const textStep = ({ thinking, delayMs }: ModelStep, pieces: string[]): Step => ({
  name: "text",
  generate: (draft) =>
    Effect.sync(() => void Object.assign(draft, { text: pieces.join(""), tokens: pieces.length })),
  play: (run) => {
    const text = pieces.join("");
    const files = [...text.matchAll(MEDIA_LINE)].map(([, path]) => mediaAt(resolve(run.session.cwd, path!)));
    run.reply.attachments.push(...files.filter((file) => file !== undefined));
    if (thinking || files.length > 0) {
      // Such text comes in one piece, once the model has finished.
      const whole = speak(
        run,
        [files.length > 0 ? text.replace(MEDIA_LINE, "").trim() : text],
        pieces.length,
        undefined,
      );
      return delayMs ? Effect.delay(whole, delayMs * pieces.length) : whole;
    }
    const size = delayMs
      ? Math.min(pieces.length, Math.ceil(FRAME_MS / delayMs))
      : Math.ceil(pieces.length / 20);
    return speak(run, merged(pieces, size), pieces.length, delayMs ? delayMs * size : undefined);
  },
});

/** The Gateway stores an empty reply and asks the model once more. */
const retry: Step = {
  name: "retry",
  play: (run) =>
    Effect.sync(() => {
      run.reply.end();
      announceAttempt(run);
    }),
};

const callsOf = (step: ModelStep): Step => {
  const calls = [step, ...(step.alongside ?? [])].map(({ tool, args = {} }) => toolStep(tool!, args));
  const together = (run: Parameters<Step["play"]>[0]) =>
    Effect.forEach(calls, ({ play }) => play(run), { concurrency: "unbounded", discard: true });
  return step.alongside ? { name: step.tool!, play: together } : calls[0]!;
};

/** Makes a fake obey `script` prompts as the real Gateway does, adding to `prompts` at each model call. */
export const obeyScripts = (prompts: string[] = [], said: string[][] = []): FakeGateway.Respond =>
  function* (_, context) {
    for (let retried = false; ; ) {
      const messages = context.messages();
      const step = nextStep(messages);
      const pieces = piecesOf(step, messages);
      prompts.push(promptOf(messages));
      said.push(saidIn(messages));
      if (step.hangMs) yield Step.wait(step.hangMs);
      if (step.status)
        return yield Step.fail("LLM request failed: the provider refused it.", { status: step.status });
      if (step.cached) yield Step.usage({ cacheReadTokens: step.cached });
      if (step.thinking) yield Step.think(step.thinking);
      if (pieces.length > 0) yield textStep(step, pieces);
      if (step.finish === "length") return yield Step.truncate();
      if (step.tool) yield callsOf(step);
      else if (retried || context.sessionKey === "" || !["", "NO_REPLY"].includes(pieces.join("").trim()))
        return;
      else {
        retried = true;
        yield retry;
      }
    }
  };

/** A fake on a loopback WebSocket that obeys `script` prompts in a real folder. It stops when the test file ends. */
export async function startScriptedFake(options: FakeGateway.Options = {}) {
  const workspace = join(tempDir(), "workspace");
  mkdirSync(workspace);
  const token = crypto.randomUUID();
  const prompts: string[] = [];
  const scope = Effect.runSync(Scope.make());
  afterFile(() => Effect.runPromise(Scope.close(scope, Exit.void)));
  // Like the real one, which offers `allow-always` only when it is not root.
  const allowAlways = process.getuid?.() !== 0;
  const defaults = {
    token,
    workspace,
    allowAlways,
    tickInterval: 30_000,
    endingTakes: 20,
    respond: obeyScripts(prompts),
  };
  const fake = await Effect.runPromise(Scope.extend(FakeGateway.serve({ ...defaults, ...options }), scope));
  return {
    fake,
    url: fake.url,
    token: options.token ?? token,
    workspace,
    modelPrompts: async () => [...prompts],
  };
}
