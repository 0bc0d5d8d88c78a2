import type { AGUIEvent } from "@ag-ui/core";
import { lostMessage, type Update } from "../chat/updates.js";
import { present } from "../domain/values.js";

/** An event with its `type` as text, so that the package's enum is not needed at run time. */
export type Event = AGUIEvent extends infer One
  ? One extends { type: infer Type extends string }
    ? { [Key in keyof One]: Key extends "type" ? `${Type}` : One[Key] }
    : never
  : never;

/** The browser's own ids, which are only given back. */
export interface Thread {
  readonly threadId: string;
  readonly runId: string;
}

const approvalSchema = {
  type: "object",
  properties: { approved: { type: "boolean" } },
  required: ["approved"],
};

/** A model may use the same call id in every run. */
export const callIdIn = (runId: string, id: string): string => `${runId}:${id}`;

/** `onPage` has the ids of the page's messages and calls, and `${id}:result` for each call whose result it has. */
export const eventsOf =
  (thread: Thread, runId: string, onPage: ReadonlySet<string>) =>
  (update: Update): ReadonlyArray<Event> => {
    const callId = (id: string): string => callIdIn(runId, id);
    if ("of" in update && onPage.has(update.of)) return [];
    switch (update._tag) {
      case "open":
        return update.thinking
          ? [
              { type: "REASONING_START", messageId: update.id },
              { type: "REASONING_MESSAGE_START", messageId: update.id, role: "reasoning" },
            ]
          : [{ type: "TEXT_MESSAGE_START", messageId: update.id, role: "assistant" }];
      case "text":
        return [
          {
            type: update.thinking ? "REASONING_MESSAGE_CONTENT" : "TEXT_MESSAGE_CONTENT",
            messageId: update.id,
            delta: update.delta,
          },
        ];
      case "close":
        return update.thinking
          ? [
              { type: "REASONING_MESSAGE_END", messageId: update.id },
              { type: "REASONING_END", messageId: update.id },
            ]
          : [{ type: "TEXT_MESSAGE_END", messageId: update.id }];
      case "call": {
        const toolCallId = callId(update.id);
        if (onPage.has(toolCallId)) return [];
        return [
          { type: "TOOL_CALL_START", toolCallId, toolCallName: update.name },
          { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(update.args) },
          { type: "TOOL_CALL_END", toolCallId },
        ];
      }
      case "result":
        if (onPage.has(`${callId(update.id)}:result`)) return [];
        return [
          {
            type: "TOOL_CALL_RESULT",
            messageId: `${callId(update.id)}:result`,
            toolCallId: callId(update.id),
            role: "tool",
            content: update.output || "Done.",
            metadata: { status: update.status },
          },
        ];
      case "approval": {
        if (update.runsInPage && update.callId !== undefined) {
          const pendingToolCallIds = [callId(update.callId)];
          return [{ type: "RUN_FINISHED", ...thread, outcome: { type: "success", pendingToolCallIds } }];
        }
        const { id, summary, toolName, command, args, envKeys } = update.request;
        const interrupt = {
          id,
          reason: update.callId ? "tool_call" : "confirmation",
          message: summary,
          responseSchema: approvalSchema,
          metadata: present({ toolName, command, args, envKeys }),
          ...(update.callId && { toolCallId: callId(update.callId) }),
        };
        return [{ type: "RUN_FINISHED", ...thread, outcome: { type: "interrupt", interrupts: [interrupt] } }];
      }
      case "question": {
        const { id, questions } = update.request;
        const properties = Object.fromEntries(
          questions.map(({ questionId, question, multiSelect }) => [
            questionId,
            {
              description: question,
              ...(multiSelect ? { type: "array", items: { type: "string" } } : { type: "string" }),
            },
          ]),
        );
        const interrupt = {
          id,
          reason: "input_required",
          message: questions.map(({ question }) => question).join("\n"),
          responseSchema: { type: "object", properties, required: Object.keys(properties) },
          metadata: { questions },
        };
        return [{ type: "RUN_FINISHED", ...thread, outcome: { type: "interrupt", interrupts: [interrupt] } }];
      }
      case "artifact":
        return [{ type: "CUSTOM", name: "artifact", value: update.artifact }];
      case "started":
      case "decided":
      case "answered":
        return [];
      case "lost":
        return [{ type: "RUN_ERROR", message: lostMessage }];
      case "end": {
        const { error, usage: used } = update.result;
        const { inputTokens = 0, outputTokens = 0, totalTokens = 0 } = used ?? {};
        const usage = used && { usage: [{ inputTokens, outputTokens, totalTokens }] };
        if (update.result.status === "cancelled")
          return [{ type: "RUN_FINISHED", ...thread, outcome: { type: "cancelled" }, ...usage }];
        return [
          error
            ? { type: "RUN_ERROR", message: error.message, code: error.code, ...usage }
            : { type: "RUN_FINISHED", ...thread, ...usage },
        ];
      }
    }
  };
