import type { UIMessageChunk } from "ai";
import { lostMessage, type Update } from "../chat/updates.js";
import { present } from "../domain/values.js";

export const questionPrefix = "question:";

/**
 * `useChat` sends an answer only once every tool part of the last step is complete. So a request that comes while
 * other calls are open gets a step and a part of its own.
 */
export const makeWriter = (): ((update: Update) => ReadonlyArray<UIMessageChunk>) => {
  const inStep = new Map<string, string>();
  const standalone = new Set<string>();
  const input = (toolCallId: string, toolName: string, input: unknown): UIMessageChunk => ({
    type: "tool-input-available",
    toolCallId,
    toolName,
    input,
    dynamic: true,
  });
  const newStep = (): UIMessageChunk => {
    inStep.clear();
    return { type: "start-step" };
  };
  let asked = false;

  return (update) => {
    switch (update._tag) {
      case "open": {
        // Or `useChat` would take an answered question for one to send again.
        const step = asked ? [newStep()] : [];
        asked = false;
        return [...step, { type: update.thinking ? "reasoning-start" : "text-start", id: update.id }];
      }
      case "text":
        return [
          { type: update.thinking ? "reasoning-delta" : "text-delta", id: update.id, delta: update.delta },
        ];
      case "close":
        return [{ type: update.thinking ? "reasoning-end" : "text-end", id: update.id }];
      case "call":
        inStep.set(update.id, update.name);
        return [input(update.id, update.name, update.args)];
      case "result": {
        const { id: toolCallId, output, status } = update;
        if (status === "completed")
          return [{ type: "tool-output-available", toolCallId, output, dynamic: true }];
        return status === "denied" && !standalone.has(toolCallId)
          ? [{ type: "tool-output-denied", toolCallId }]
          : [{ type: "tool-output-error", toolCallId, errorText: output, dynamic: true }];
      }
      case "approval": {
        const {
          request: { id, toolName = "request", summary, command, args, envKeys },
          callId = "",
          alone,
        } = update;
        const shown = present({ summary, command, args, envKeys });
        const name = alone ? inStep.get(callId) : undefined;
        if (name !== undefined)
          return [
            input(callId, name, shown),
            { type: "tool-approval-request", approvalId: id, toolCallId: callId },
          ];
        standalone.add(id).add(callId);
        return [
          newStep(),
          input(id, toolName, shown),
          { type: "tool-approval-request", approvalId: id, toolCallId: id },
        ];
      }
      case "decided":
        if (!standalone.has(update.id)) return [];
        return [
          update.granted
            ? { type: "tool-output-available", toolCallId: update.id, output: "", dynamic: true }
            : { type: "tool-output-denied", toolCallId: update.id },
        ];
      case "question":
        asked = true;
        return [
          newStep(),
          input(questionPrefix + update.request.id, "ask_user", { questions: update.request.questions }),
        ];
      case "artifact":
        return [{ type: "data-artifact", id: update.artifact.id, data: update.artifact }];
      case "lost":
        return [{ type: "error", errorText: lostMessage }];
      case "end": {
        const { status, usage, error } = update.result;
        // An empty last step keeps `useChat` from sending a message whose last part is a tool's.
        const ending: Array<UIMessageChunk> = [
          newStep(),
          { type: "message-metadata", messageMetadata: present({ status, usage }) },
        ];
        if (status === "completed") return [...ending, { type: "finish", finishReason: "stop" }];
        return [
          ...ending,
          status === "cancelled"
            ? { type: "abort" }
            : { type: "error", errorText: error?.message ?? "The run failed." },
        ];
      }
    }
  };
};
