import type { UIMessage } from "ai";
import { hasEnded, type Reading } from "../chat/conversation.js";
import { keptFilesOf } from "../chat/files.js";
import type { ChatMetadata } from "../chat/params.js";
import { answerMarks, promptMarks, type ShownItem, shownItems, viewOf } from "../chat/shown.js";
import { notAnswered, questionPrefix } from "./chunks.js";

type Message = UIMessage<ChatMetadata>;

const partOf = (item: ShownItem, approvalId: string): Message["parts"][number] => {
  if (item.kind === "user") return { type: "data-steer", data: { text: item.text } };
  if (item.kind === "question") {
    const { id, questions, answers } = item;
    const call = {
      type: "dynamic-tool",
      toolCallId: questionPrefix + id,
      toolName: "ask_user",
      input: { questions },
    } as const;
    return answers
      ? { ...call, state: "output-available", output: answers }
      : { ...call, state: "output-error", errorText: notAnswered };
  }
  if (item.kind !== "tool")
    return { type: item.kind === "message" ? "text" : "reasoning", text: item.text, state: "done" };
  const { id: toolCallId, name: toolName, about, args, status, output } = item;
  const call = { type: "dynamic-tool", toolCallId, toolName, input: about ?? args } as const;
  if (status === "denied")
    return { ...call, state: "output-denied", approval: { id: approvalId, approved: false } };
  return status === "failed"
    ? { ...call, state: "output-error", errorText: output }
    : {
        ...call,
        state: "output-available",
        output,
        ...(about && { approval: { id: approvalId, approved: true } }),
      };
};

export const messagesOf = ({ entries, notes }: Reading, details: boolean | undefined): Array<Message> =>
  entries.flatMap((entry): Array<Message> => {
    const { runId, messageId, prompt, artifacts } = entry;
    const asked: Message = {
      id: messageId,
      role: "user",
      metadata: promptMarks(entry),
      parts: [
        ...(prompt.text === "" ? [] : [{ type: "text", text: prompt.text } as const]),
        ...keptFilesOf(prompt).map((data) => ({ type: "data-attachment", data }) as const),
      ],
    };
    // The resuming GET tells an answer that is going. If another message waits below it, its place is kept for it.
    if (!hasEnded(entry))
      return entry === entries.at(-1)
        ? [asked]
        : [asked, { id: runId, role: "assistant", metadata: {}, parts: [{ type: "step-start" }] }];
    const view = viewOf(notes, runId, details);
    const parts = [
      ...shownItems(entry, view).map((item) => partOf(item, notes.requestOf(runId, item.id) ?? item.id)),
      ...artifacts.map((data) => ({ type: "data-artifact", id: data.id, data }) as const),
      { type: "step-start" } as const,
    ];
    return [asked, { id: runId, role: "assistant", metadata: answerMarks(entry, view), parts }];
  });
