// What a page may see of a run. A run that is going and one that is stored are shown by the same rules.

import * as Predicate from "effect/Predicate";
import type { ApprovalSummary } from "../domain/Approval.js";
import { publicResult } from "../domain/forBrowser.js";
import type { RunResult } from "../domain/RunResult.js";
import type { TranscriptMessage } from "../domain/Transcript.js";
import { present } from "../domain/values.js";
import { denialPhrases, unwrapError } from "../gateway/phrases.js";
import { heldApproval } from "../resources/companion.js";
import { type Entry, hasEnded } from "./conversation.js";
import type { ChatNotes } from "./notes.js";
import type { ChatMetadata } from "./params.js";
import { type EndedQuestion, endedQuestion } from "./questions.js";

/** How one run is shown. */
export interface View {
  readonly details: boolean;
  /** The id of the request that a page was shown for this call. That page has seen the call's arguments. */
  readonly requestOf: (callId: string) => string | undefined;
  readonly runsInPage: (toolName: string) => boolean;
}

export const viewOf = (notes: ChatNotes, runId: string, details: boolean | undefined): View => {
  const pageTools = notes.message(runId)?.pageTools ?? [];
  return {
    details: details === true,
    requestOf: (callId) => notes.requestOf(runId, callId),
    runsInPage: (toolName) => pageTools.includes(toolName),
  };
};

export interface ShownCall {
  readonly id: string;
  readonly name: string;
  readonly args: unknown;
  /** What the page was asked to approve, if it was. */
  readonly about?: object | undefined;
}

export interface CallEnding {
  readonly status: "completed" | "failed" | "denied";
  readonly output: string;
}

/** The call inside `tool_call` shows by itself, and a question as a question. */
export const isShown = (toolName: string): boolean => toolName !== "tool_call" && toolName !== "ask_user";

export const aboutApproval = ({ summary, command, args, envKeys }: ApprovalSummary): object =>
  present({ summary, command, args, envKeys });

export const showCall = (
  view: View,
  id: string,
  name: string,
  given: unknown,
  isAsked = false,
): ShownCall => {
  const args = Predicate.isRecord(given) ? given : {};
  if (!isAsked && view.requestOf(id) === undefined)
    return { id, name, args: view.details || view.runsInPage(name) ? args : {} };
  const call = {
    id,
    kind: "approval",
    runId: "",
    sessionKey: "",
    toolName: name,
    args,
    expiresAt: 0,
  } as const;
  return { id, name, args, about: aboutApproval(heldApproval(call)) };
};

/** A run that is read from its stored rows has no approvals, so a denial is also known by its wording. */
const saysDenied = (error: string): boolean =>
  denialPhrases.some(
    ([words, cause]) => (cause === "denied" || cause === "expired") && words.test(unwrapError(error)),
  );

export const showEnding = (
  view: View,
  toolName: string,
  ending: { readonly output: string } | { readonly error: string },
  wasDenied: boolean,
): CallEnding => {
  const mayRead = view.details || view.runsInPage(toolName);
  if (!("error" in ending)) return { status: "completed", output: mayRead ? ending.output : "" };
  return wasDenied || saysDenied(ending.error)
    ? { status: "denied", output: "The call was denied." }
    : { status: "failed", output: mayRead ? unwrapError(ending.error) : "The tool failed." };
};

export type ShownItem =
  | TranscriptMessage
  | ({ readonly kind: "tool" } & ShownCall & CallEnding)
  | ({ readonly kind: "question" } & EndedQuestion);

/** The items of an exchange that has ended. One that is going is told from its start by a response. */
export const shownItems = (entry: Entry, view: View): ReadonlyArray<ShownItem> =>
  (hasEnded(entry) ? entry.items : []).flatMap((item): Array<ShownItem> => {
    if (item.kind !== "tool") return item.kind === "thinking" && !view.details ? [] : [item];
    const { id, toolName, args, status, output } = item;
    const questionId = toolName === "ask_user" ? view.requestOf(id) : undefined;
    if (questionId !== undefined) return [{ kind: "question", ...endedQuestion(questionId, args, output) }];
    if (!isShown(toolName)) return [];
    const wasDenied = entry.result?.denials.some(
      ({ toolCallId, cause }) => toolCallId === id && (cause === "denied" || cause === "expired"),
    );
    const ending = showEnding(
      view,
      toolName,
      status === "failed" ? { error: output } : { output },
      !!wasDenied,
    );
    return [{ kind: "tool", ...showCall(view, id, toolName, args), ...ending }];
  });

/** `result` must be one that the page may see. */
export const marksOf = ({ status, usage, error, output }: RunResult): ChatMetadata =>
  present({
    status: status === "accepted" ? undefined : status,
    usage,
    error: status === "cancelled" ? undefined : error?.message,
    masked: output?.messages?.some(({ masked }) => masked) || undefined,
  });

export const answerMarks = ({ result, messages }: Entry, { details }: View): ChatMetadata =>
  present({
    ...(result ? marksOf(details ? result : publicResult(result)) : { status: "completed" as const }),
    masked: messages.some(({ masked }) => masked) || undefined,
  });

export const promptMarks = ({ prompt, hasEarlier }: Entry): ChatMetadata =>
  present({ masked: prompt.masked, hasEarlier: hasEarlier || undefined });
