import type { UIMessageChunk } from "ai";
import { aboutApproval, marksOf } from "../chat/shown.js";
import { lostMessage, type Update } from "../chat/updates.js";

export const questionPrefix = "question:";
export const notAnswered = "The question was not answered.";

/** What a page has of the message that a response goes on with. */
export interface OnPage {
  /** The run's messages whose text it has. */
  readonly texts: ReadonlySet<string>;
  /** Its tool parts, by their ids. `approved` is what the user chose. */
  readonly calls: ReadonlyMap<
    string,
    {
      readonly isOpen: boolean;
      readonly approvalId?: string | undefined;
      readonly approved?: boolean | undefined;
    }
  >;
}

export const nothingOnPage: OnPage = { texts: new Set(), calls: new Map() };

const step: UIMessageChunk = { type: "start-step" };

const input = (toolCallId: string, toolName: string, input: unknown): UIMessageChunk => ({
  type: "tool-input-available",
  toolCallId,
  toolName,
  input,
  dynamic: true,
});

/**
 * `useChat` sends an answer only once every tool part of the last step is complete, so each call has a step of its own.
 * With `throws`, a run's failure is also the error of the request.
 */
export const makeWriter = (
  page: OnPage,
  throws: boolean,
): ((update: Update) => ReadonlyArray<UIMessageChunk>) => {
  let lastCall: { readonly id: string; readonly name: string } | undefined;

  /** A part that is denied must have an approval. Asking anew also wipes a choice that came too late to count. */
  const close = (
    toolCallId: string,
    status: "completed" | "failed" | "denied",
    output: string,
  ): Array<UIMessageChunk> => {
    const { isOpen = true, approvalId = toolCallId, approved } = page.calls.get(toolCallId) ?? {};
    if (!isOpen) return [];
    const askAnew = status === "denied" ? approved !== false : approved === false;
    return [
      ...(askAnew ? [{ type: "tool-approval-request", approvalId, toolCallId } as const] : []),
      status === "denied"
        ? { type: "tool-output-denied", toolCallId }
        : status === "failed"
          ? { type: "tool-output-error", toolCallId, errorText: output, dynamic: true }
          : { type: "tool-output-available", toolCallId, output, dynamic: true },
    ];
  };

  return (update) => {
    switch (update._tag) {
      case "started":
        return [];
      case "open":
      case "text":
      case "close": {
        const { id, of, thinking } = update;
        const kind = thinking ? "reasoning" : "text";
        if (page.texts.has(of)) return [];
        if (update._tag === "text") return [{ type: `${kind}-delta`, id, delta: update.delta }];
        // The page sends this mark back, which is how a later response knows what the page has.
        return update._tag === "open"
          ? [{ type: `${kind}-start`, id, providerMetadata: { openclaw: { id: of } } }]
          : [{ type: `${kind}-end`, id }];
      }
      case "call":
        if (page.calls.has(update.id)) return [];
        lastCall = update;
        return [step, input(update.id, update.name, update.about ?? update.args)];
      case "result":
        return close(update.id, update.status, update.output);
      case "approval": {
        const { request, callId } = update;
        const { id: approvalId, toolName = "request" } = request;
        // A request for a sub-agent's call, or for one in an earlier step, gets a part of its own.
        const call = lastCall && lastCall.id === callId ? lastCall : undefined;
        const toolCallId = call?.id ?? approvalId;
        return [
          ...(call ? [] : [step]),
          input(toolCallId, call?.name ?? toolName, aboutApproval(request)),
          { type: "tool-approval-request", approvalId, toolCallId },
        ];
      }
      case "decided":
        return page.calls.has(update.id)
          ? close(update.id, update.status === "granted" ? "completed" : "denied", "")
          : [];
      case "question":
        lastCall = undefined;
        return [
          step,
          input(questionPrefix + update.request.id, "ask_user", { questions: update.request.questions }),
        ];
      case "answered": {
        const { id, questions, answers } = update;
        const toolCallId = questionPrefix + id;
        // While it is in the last step, `useChat` takes it for an answer to send.
        return [
          ...(page.calls.has(toolCallId) ? [] : [step, input(toolCallId, "ask_user", { questions })]),
          answers
            ? { type: "tool-output-available", toolCallId, output: answers, dynamic: true }
            : { type: "tool-output-error", toolCallId, errorText: notAnswered, dynamic: true },
          step,
        ];
      }
      case "artifact":
        return [{ type: "data-artifact", id: update.artifact.id, data: update.artifact }];
      case "lost":
        return [{ type: "error", errorText: lostMessage }];
      case "end": {
        const marks = marksOf(update.result);
        // A run that never started has stored nothing, although the page shows its message.
        const messageMetadata = update.hasStarted ? marks : { ...marks, outOfDate: true };
        // An empty last step keeps `useChat` from sending a message whose last part is a tool's.
        const ending: Array<UIMessageChunk> = [step, { type: "message-metadata", messageMetadata }];
        if (marks.status === "cancelled") return [...ending, { type: "abort" }];
        if (marks.status === "completed") return [...ending, { type: "finish", finishReason: "stop" }];
        return [
          ...ending,
          throws
            ? { type: "error", errorText: marks.error ?? "The run failed." }
            : { type: "finish", finishReason: "error" },
        ];
      }
    }
  };
};
