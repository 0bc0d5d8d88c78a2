import { AnswerFiles } from "./answerFiles.js";
import { type ModelHost, type ModelOutcome, type ModelRequest, messagesOf } from "./generation.js";
import type { Completion, PluginApi } from "./pluginApi.js";
import { pluginId } from "./protocol.js";

function outcomeOf({ text, stopReason, provider, model, usage = {} }: Completion): ModelOutcome {
  // A provider's error does not throw. It comes as a stop reason, with whatever text there was by then.
  const ending = stopReason === "length" ? "truncated" : stopReason === "stop" ? undefined : "failed";
  return {
    status: ending ?? (text.trim() === "" ? "empty" : "answered"),
    text,
    model: `${provider}/${model}`,
    usage: {
      input: usage.inputTokens,
      output: usage.outputTokens,
      cacheRead: usage.cacheReadTokens,
      cacheWrite: usage.cacheWriteTokens,
      costUsd: usage.costUsd,
    },
  };
}

async function complete(
  { runtime }: PluginApi,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<ModelOutcome> {
  const { agentId, instructions, temperature, maxOutputTokens } = request;
  let model: string | undefined;
  if (request.model !== undefined) {
    // The Gateway holds a session to the owner's list of allowed models, but not a plugin.
    const cfg = runtime.config.current();
    const usual = runtime.modelConfig.resolveDefaultModelForAgent({ cfg, agentId });
    const allowed = runtime.modelConfig.resolveAllowedModelRef({
      cfg,
      agentId,
      catalog: [],
      raw: request.model,
      defaultProvider: usual.provider,
      defaultModel: usual.model,
    });
    if ("error" in allowed) return { status: "unknown-model", reason: allowed.error };
    model = `${allowed.ref.provider}/${allowed.ref.model}`;
  }
  try {
    // The Gateway's other mode, through an agent's runtime, hands a cut-off answer over as if it were whole.
    const completion = await runtime.llm.complete({
      agentId,
      model,
      signal,
      temperature,
      systemPrompt: instructions,
      messages: messagesOf(request),
      maxTokens: maxOutputTokens,
      purpose: `${pluginId}.generate`,
    });
    return outcomeOf(completion);
  } catch (error) {
    const { code, message } = error as Error & { readonly code?: string };
    const reason = message.replace(/^Plugin LLM completion failed: /, "");
    if (code === "LLM_COMPLETION_NOT_AUTHORIZED") return { status: "forbidden", reason };
    return { status: reason.startsWith("Unknown model") ? "unknown-model" : "unavailable", reason };
  }
}

export const answerFilesOf = ({ runtime }: PluginApi): AnswerFiles =>
  new AnswerFiles(runtime.state.resolveStateDir(process.env));

/** The Gateway's models, as `models.generate` uses them. */
export function gatewayModels(api: () => PluginApi): ModelHost {
  const files = answerFilesOf(api());
  return {
    complete: (request, signal) => complete(api(), request, signal),
    answers: {
      read: (id) => files.read(id),
      // The answer has been paid for, so its caller gets it even if the disk is full.
      write: (id, answer) =>
        files
          .write(id, answer)
          .catch((error) => api().logger.warn(`${pluginId} could not store an answer: ${error}`)),
      remove: (id) => files.remove(id),
    },
  };
}
