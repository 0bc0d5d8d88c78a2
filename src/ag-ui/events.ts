import type { AGUIEvent, Message } from "@ag-ui/core";
import { hasEnded } from "../chat/Chat.js";
import { lostMessage, shownItems, type Update } from "../chat/updates.js";
import type { Exchange } from "../domain/Conversation.js";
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

export const eventsOf =
  (thread: Thread, runId: string) =>
  (update: Update): ReadonlyArray<Event> => {
    // A model may use the same call id in every run.
    const callId = (id: string): string => `${runId}:${id}`;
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
        return [
          { type: "TOOL_CALL_START", toolCallId, toolCallName: update.name },
          { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(update.args) },
          { type: "TOOL_CALL_END", toolCallId },
        ];
      }
      case "result":
        return [
          {
            type: "TOOL_CALL_RESULT",
            messageId: `${callId(update.id)}:result`,
            toolCallId: callId(update.id),
            role: "tool",
            content: update.output || "Done.",
          },
        ];
      case "approval": {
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
      case "decided":
        return [];
      case "lost":
        return [{ type: "RUN_ERROR", message: lostMessage }];
      case "end": {
        const { error, usage: used } = update.result;
        const { inputTokens = 0, outputTokens = 0, totalTokens = 0 } = used ?? {};
        const usage = used && { usage: [{ inputTokens, outputTokens, totalTokens }] };
        return [
          error
            ? { type: "RUN_ERROR", message: error.message, code: error.code, ...usage }
            : { type: "RUN_FINISHED", ...thread, ...usage },
        ];
      }
    }
  };

/** A run that is going has only its prompt here, as its events follow. */
export const messagesOf = (exchange: Exchange, details: boolean | undefined): ReadonlyArray<Message> => [
  { id: `${exchange.runId}:user`, role: "user", content: exchange.prompt.text },
  ...(hasEnded(exchange) ? shownItems(exchange, details) : []).flatMap((item): Array<Message> => {
    if (item.kind === "user") return [{ id: item.id, role: "user", content: item.text }];
    if (item.kind !== "tool")
      return [
        item.kind === "message"
          ? { id: item.id, role: "assistant", content: item.text }
          : { id: item.id, role: "reasoning", content: item.text },
      ];
    const id = `${exchange.runId}:${item.id}`;
    return [
      {
        id,
        role: "assistant",
        toolCalls: [
          {
            id,
            type: "function",
            function: { name: item.toolName, arguments: JSON.stringify(item.args ?? {}) },
          },
        ],
      },
      { id: `${id}:result`, role: "tool", toolCallId: id, content: item.output || "Done." },
    ];
  }),
];
