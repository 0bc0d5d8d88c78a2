// Both protocols can only add to what they have sent, so events are first put into that form.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { ApprovalSummary } from "../domain/Approval.js";
import type { ArtifactSummary } from "../domain/Artifact.js";
import type { Exchange } from "../domain/Conversation.js";
import { isTerminal } from "../domain/isTerminal.js";
import { textToAppend } from "../domain/masks.js";
import type { QuestionSummary } from "../domain/Question.js";
import type { RunResult } from "../domain/RunResult.js";
import type { TranscriptItem } from "../domain/Transcript.js";
import type { Moment, Telling } from "./Chat.js";

export type Update =
  | { readonly _tag: "open" | "close"; readonly id: string; readonly thinking: boolean }
  | { readonly _tag: "text"; readonly id: string; readonly thinking: boolean; readonly delta: string }
  | { readonly _tag: "call"; readonly id: string; readonly name: string; readonly args: unknown }
  | {
      readonly _tag: "result";
      readonly id: string;
      readonly output: string;
      readonly status: "completed" | "failed" | "denied";
    }
  /** `callId` is absent if the call is a sub-agent's. `alone` says that no other call is open. */
  | {
      readonly _tag: "approval";
      readonly request: ApprovalSummary;
      readonly callId: string | undefined;
      readonly alone: boolean;
    }
  | { readonly _tag: "decided"; readonly id: string; readonly granted: boolean }
  | { readonly _tag: "question"; readonly request: QuestionSummary }
  | { readonly _tag: "artifact"; readonly artifact: ArtifactSummary }
  | { readonly _tag: "end"; readonly result: RunResult }
  | { readonly _tag: "lost" };

/** The call inside `tool_call` shows by itself, and a question as a question. */
export const isShown = (toolName: string): boolean => toolName !== "tool_call" && toolName !== "ask_user";

const makeReader = (): ((moment: Moment) => ReadonlyArray<Update>) => {
  const sent = new Map<string, string>();
  const calls = new Map<string, { denied: boolean }>();
  const callOf = new Map<string, string | undefined>();
  let open: { readonly id: string; readonly of: string; readonly thinking: boolean } | undefined;
  let parts = 0;

  const close = (): Array<Update> => {
    const last = open;
    open = undefined;
    return last ? [{ _tag: "close", id: last.id, thinking: last.thinking }] : [];
  };
  const add = (of: string, delta: string, thinking = false): Array<Update> => {
    if (delta === "") return [];
    const before = open?.of === of ? [] : close();
    if (open === undefined) {
      open = { id: sent.has(of) ? `${of}#${++parts}` : of, of, thinking };
      before.push({ _tag: "open", id: open.id, thinking });
    }
    sent.set(of, (sent.get(of) ?? "") + delta);
    return [...before, { _tag: "text", id: open.id, thinking, delta }];
  };
  const replace = (of: string, text: string): Array<Update> => {
    const rest = textToAppend(sent.get(of) ?? "", text);
    if (rest !== undefined) return add(of, rest);
    const closed = close();
    sent.set(of, "");
    return [...closed, ...add(of, text)];
  };

  return ({ event, asks }) => {
    if (isTerminal(event)) return [...close(), { _tag: "end", result: event.data }];
    const { type, data } = event;
    switch (type) {
      case "assistant.delta":
      case "thinking.delta":
        return add(data.messageId, data.delta, type === "thinking.delta");
      case "assistant.message":
        return replace(data.messageId, data.text);
      case "tool.call.started":
        if (!isShown(data.toolName)) return [];
        calls.set(data.toolCallId, { denied: false });
        return [
          ...close(),
          { _tag: "call", id: data.toolCallId, name: data.toolName, args: data.args ?? {} },
        ];
      case "tool.call.completed":
      case "tool.call.failed": {
        const call = calls.get(data.toolCallId);
        calls.delete(data.toolCallId);
        const ending =
          "error" in data
            ? ({ output: data.error, status: call?.denied ? "denied" : "failed" } as const)
            : ({ output: data.output, status: "completed" } as const);
        return call ? [{ _tag: "result", id: data.toolCallId, ...ending }] : [];
      }
      case "approval.requested": {
        if (!asks) return [];
        const callId =
          !data.childSessionKey && calls.has(data.toolCallId ?? "") ? data.toolCallId : undefined;
        callOf.set(data.id, callId);
        return [...close(), { _tag: "approval", request: data, callId, alone: calls.size === 1 }];
      }
      case "approval.resolved":
        Object.assign(calls.get(callOf.get(data.approvalId) ?? "") ?? {}, {
          denied: data.status === "denied",
        });
        return callOf.has(data.approvalId)
          ? [{ _tag: "decided", id: data.approvalId, granted: data.status === "granted" }]
          : [];
      case "question.requested":
        return asks ? [...close(), { _tag: "question", request: data }] : [];
      case "artifact.created":
        return [{ _tag: "artifact", artifact: data }];
      default:
        return [];
    }
  };
};

/** `write` sees the past too, so that it knows what the browser has; only what it makes of the rest is sent. */
export const render = <Message>(
  { moments }: Telling,
  write: (update: Update) => ReadonlyArray<Message>,
): Stream.Stream<Message> => {
  const read = makeReader();
  return moments.pipe(
    Stream.mapConcat((moment) => {
      const messages = read(moment).flatMap(write);
      return moment.past ? [] : messages;
    }),
    Stream.catchAll(({ message }) =>
      Stream.fromIterableEffect(Effect.as(Effect.logWarning(message), write({ _tag: "lost" }))),
    ),
  );
};

export const lostMessage = "The connection to the assistant was lost. Reload to go on.";

/** What a browser may see of a stored exchange. */
export const shownItems = (
  { items }: Exchange,
  details: boolean | undefined,
): ReadonlyArray<TranscriptItem> =>
  items.flatMap((item): Array<TranscriptItem> => {
    if (item.kind !== "tool") return item.kind === "thinking" && !details ? [] : [item];
    if (!isShown(item.toolName)) return [];
    return [
      details ? item : { ...item, args: {}, output: item.status === "failed" ? "The tool failed." : "" },
    ];
  });
