import type { Message } from "@ag-ui/core";
import { type Entry, hasEnded } from "../chat/conversation.js";
import { keptFilesOf } from "../chat/files.js";
import type { ChatNotes } from "../chat/notes.js";
import { answerMarks, promptMarks, shownItems, viewOf } from "../chat/shown.js";
import { present } from "../domain/values.js";
import { callIdIn } from "./events.js";

/** An answer can be any number of messages, or none, so the user's message says how it ended. */
export const messagesOf = (entry: Entry, notes: ChatNotes, details: boolean | undefined): Array<Message> => {
  const { runId, messageId, prompt } = entry;
  const view = viewOf(notes, runId, details);
  const { status, error } = hasEnded(entry) ? answerMarks(entry, view) : {};
  const attachments = prompt.attachments.length > 0 ? keptFilesOf(prompt) : undefined;
  const answer = shownItems(entry, view).flatMap((item): Array<Message> => {
    // In this protocol a question is an interrupt, and never a message.
    if (item.kind === "question") return [];
    if (item.kind !== "tool") {
      const role = item.kind === "user" ? "user" : item.kind === "message" ? "assistant" : "reasoning";
      return [{ id: item.id, role, content: item.text, ...(item.masked && { metadata: { masked: true } }) }];
    }
    const id = callIdIn(runId, item.id);
    const call = {
      id,
      type: "function",
      function: { name: item.name, arguments: JSON.stringify(item.args) },
    } as const;
    return [
      { id, role: "assistant", toolCalls: [call] },
      {
        id: `${id}:result`,
        role: "tool",
        toolCallId: id,
        content: item.output || "Done.",
        metadata: { status: item.status },
        ...(item.status !== "completed" && { error: item.output }),
      },
    ];
  });
  const metadata = present({ ...promptMarks(entry), status, error, attachments });
  return [{ id: messageId, role: "user", content: prompt.text, metadata }, ...answer];
};
