import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import {
  type KeptAnswer,
  type ModelHost,
  type ModelOutcome,
  type ModelRequest,
  messagesOf,
} from "../../../companion/generation.js";
import type { CallUsage } from "./Reply.js";
import { interrupt, type World } from "./World.js";

/** An answer of `models.generate`, while its steps write it. */
export interface Draft {
  readonly world: World;
  text: string;
  tokens: number;
  usage: CallUsage;
  /** Set by a step that ends the answer early. */
  ending?: "truncated" | "failed";
}

const play = (world: World, request: ModelRequest, model: string): Effect.Effect<ModelOutcome> =>
  Effect.gen(function* () {
    const { agentId, instructions } = request;
    const messages = messagesOf(request);
    const prompt = messages.at(-1)?.content ?? "";
    const runId = world.newId();
    world.records.prompts.push(prompt);
    world.records.setups.push({ runId, instructions, tools: [], builtInTools: [] });
    const context = { runId, sessionKey: "", agentId, model, cwd: "", attachments: [] };
    const steps = world.options.respond(prompt, { ...context, messages: () => messages });
    const draft: Draft = { world, text: "", tokens: 0, usage: {} };
    let played = 0;
    for (const step of steps) {
      if (step.generate === undefined)
        return { status: "unavailable", reason: `models.generate has no tools for the step "${step.name}".` };
      played++;
      yield* step.generate(draft);
      if (draft.ending) break;
    }
    for (const { name } of Array.isArray(steps) ? steps.slice(played) : [])
      world.records.unusedSteps.push({ runId, step: name });

    const { inputTokens: input = 100, outputTokens: output = draft.tokens, cacheReadTokens } = draft.usage;
    const { costUsd = input / 1e6 + output / 5e5 } = draft.usage;
    const usage = draft.ending === "failed" ? {} : { input, output, cacheRead: cacheReadTokens, costUsd };
    const status = draft.ending ?? (draft.text.trim() === "" ? "empty" : "answered");
    return { status, text: draft.text, model, usage };
  });

/** Answers `models.generate` with the steps that `respond` gives, as it does a run. */
export function fakeModels(world: World): ModelHost {
  const answers = new Map<string, KeptAnswer>();
  return {
    answers: {
      read: async (id) => answers.get(id),
      write: async (id, answer) => void answers.set(id, answer),
      remove: async (id) => void answers.delete(id),
    },
    complete: (request, signal) =>
      new Promise((resolve) => {
        const model = request.model ?? world.agents.get(request.agentId)?.model ?? world.models[0] ?? "";
        if (!world.models.includes(model))
          return resolve({ status: "unknown-model", reason: `model not allowed: ${model}` });
        const fiber = world.fork(
          Effect.matchCause(play(world, request, model), {
            onSuccess: resolve,
            onFailure: (cause) => resolve({ status: "unavailable", reason: Cause.pretty(cause) }),
          }),
        );
        signal.addEventListener("abort", () => {
          interrupt(fiber);
          resolve({ status: "stopped" });
        });
      }),
  };
}
