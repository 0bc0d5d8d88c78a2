// Both protocols can only add to what they have sent, so a run's events are first put into that form.

import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { ApprovalOutcome, ApprovalSummary } from "../domain/Approval.js";
import type { ArtifactSummary } from "../domain/Artifact.js";
import type { OpenClawEvent } from "../domain/Event.js";
import { forBrowser } from "../domain/forBrowser.js";
import { isTerminal } from "../domain/isTerminal.js";
import { textToAppend } from "../domain/masks.js";
import type { QuestionSummary } from "../domain/Question.js";
import type { RunResult } from "../domain/RunResult.js";
import { type Chat, type ChatRun, waitsForPage } from "./Chat.js";
import { type ChatNotes, noteAsked } from "./notes.js";
import { type EndedQuestion, endedQuestion } from "./questions.js";
import { type CallEnding, isShown, type ShownCall, showCall, showEnding, type View } from "./shown.js";

/** A run to tell to a page, from its start to its end or to where it waits for the page. */
export interface Telling {
  readonly run: ChatRun;
  readonly notes: ChatNotes;
  /** The page has missed something above this answer. */
  readonly outOfDate: boolean;
  /** The page's id for its message could not be stored. */
  readonly hasLostId?: boolean | undefined;
  /** How the approvals that the request answered have really ended. */
  readonly decided?: ReadonlyArray<{ readonly id: string; readonly status: ApprovalOutcome }> | undefined;
}

/** `id` names one unbroken text, which is all or a part of the run's message `of`. */
interface Text {
  readonly id: string;
  readonly of: string;
  readonly thinking: boolean;
}

export type Update =
  | { readonly _tag: "started" }
  | ({ readonly _tag: "open" | "close" } & Text)
  | ({ readonly _tag: "text"; readonly delta: string } & Text)
  | ({ readonly _tag: "call" } & ShownCall)
  | ({ readonly _tag: "result"; readonly id: string } & CallEnding)
  /** `callId` is absent if the call is a sub-agent's. `runsInPage` says that the page is to run it, and not to approve it. */
  | {
      readonly _tag: "approval";
      readonly request: ApprovalSummary;
      readonly callId: string | undefined;
      readonly runsInPage: boolean;
    }
  | { readonly _tag: "decided"; readonly id: string; readonly status: ApprovalOutcome }
  | { readonly _tag: "question"; readonly request: QuestionSummary; readonly callId: string | undefined }
  | ({ readonly _tag: "answered" } & EndedQuestion)
  | { readonly _tag: "artifact"; readonly artifact: ArtifactSummary }
  | { readonly _tag: "end"; readonly result: RunResult; readonly hasStarted: boolean }
  | { readonly _tag: "lost" };

const makeTexts = () => {
  const sent = new Map<string, string>();
  let open: Text | undefined;
  let parts = 0;
  const close = (): Array<Update> => {
    const last = open;
    open = undefined;
    return last ? [{ _tag: "close", ...last }] : [];
  };
  const add = (of: string, delta: string, thinking = false): Array<Update> => {
    if (delta === "") return [];
    const before = open?.of === of ? [] : close();
    if (open === undefined) {
      open = { id: sent.has(of) ? `${of}#${++parts}` : of, of, thinking };
      before.push({ _tag: "open", ...open });
    }
    sent.set(of, (sent.get(of) ?? "") + delta);
    return [...before, { _tag: "text", ...open, delta }];
  };
  const replace = (of: string, text: string): Array<Update> => {
    const rest = textToAppend(sent.get(of) ?? "", text);
    // A stream is trimmed, so a message that has been closed can gain white space once it is stored.
    if (rest?.trim() === "" && open?.of !== of) return [];
    if (rest !== undefined) return add(of, rest);
    const closed = close();
    sent.set(of, "");
    return [...closed, ...add(of, text)];
  };
  return { close, add, replace };
};

const makeReader = (
  chat: Chat,
  view: View,
): ((event: OpenClawEvent, asks: boolean) => ReadonlyArray<Update>) => {
  const texts = makeTexts();
  const calls = new Map<string, { readonly name: string; readonly args: unknown; isTold: boolean }>();
  const callOf = new Map<string, string>();
  const denied = new Set<string>();
  let asking: { readonly id: string; readonly args: unknown } | undefined;
  let hasStarted = false;

  const tellCall = (id: string, isAsked = false): Array<Update> => {
    const call = calls.get(id);
    if (call === undefined || call.isTold) return [];
    call.isTold = true;
    return [...texts.close(), { _tag: "call", ...showCall(view, id, call.name, call.args, isAsked) }];
  };

  return (event, asks) => {
    const shown = view.details ? event : forBrowser(event);
    if (shown === undefined) return [];
    if (isTerminal(shown)) return [...texts.close(), { _tag: "end", result: shown.data, hasStarted }];
    const { type, data } = event;
    switch (type) {
      case "run.started":
        hasStarted = true;
        return [{ _tag: "started" }];
      case "assistant.delta":
      case "thinking.delta":
        return texts.add(data.messageId, data.delta, type === "thinking.delta");
      case "assistant.message":
        return texts.replace(data.messageId, data.text);
      case "tool.call.started": {
        const { toolCallId: id, toolName: name, args } = data;
        if (name === "ask_user") asking = { id, args };
        if (!isShown(name)) return [];
        calls.set(id, { name, args, isTold: false });
        // A page can be asked only about the last call that it was told of, so such a call is told when it is asked.
        return chat.mayAsk(name, args) || view.runsInPage(name) ? texts.close() : tellCall(id);
      }
      case "tool.call.completed":
      case "tool.call.failed": {
        const { toolCallId: id, toolName } = data;
        const questionId = asking?.id === id ? view.requestOf(id) : undefined;
        if (questionId !== undefined)
          return [
            ...texts.close(),
            {
              _tag: "answered",
              ...endedQuestion(questionId, asking?.args, "output" in data ? data.output : ""),
            },
          ];
        if (!calls.has(id)) return [];
        const ending = showEnding(
          view,
          toolName,
          "error" in data ? data : { output: data.output },
          denied.has(id),
        );
        const updates: Array<Update> = [...tellCall(id), { _tag: "result", id, ...ending }];
        calls.delete(id);
        return updates;
      }
      case "approval.requested": {
        const callId =
          !data.childSessionKey && calls.has(data.toolCallId ?? "") ? data.toolCallId : undefined;
        if (callId !== undefined) callOf.set(data.id, callId);
        if (!asks || shown.type !== type) return [];
        const runsInPage = callId !== undefined && view.runsInPage(data.toolName ?? "");
        return [
          ...tellCall(callId ?? "", true),
          ...texts.close(),
          { _tag: "approval", request: shown.data, callId, runsInPage },
        ];
      }
      case "approval.resolved": {
        const callId = callOf.get(data.approvalId) ?? "";
        if (data.status === "denied" || data.status === "expired") denied.add(callId);
        return data.status === "granted" ? tellCall(callId) : [];
      }
      case "question.requested":
        return asks ? [...texts.close(), { _tag: "question", request: data, callId: asking?.id }] : [];
      case "artifact.created":
        return [{ _tag: "artifact", artifact: data }];
      default:
        return [];
    }
  };
};

/** Whether nothing can follow this update in its response. */
export const endsResponse = ({ _tag }: Update): boolean =>
  _tag === "approval" || _tag === "question" || _tag === "lost";

/** What a protocol made of one update. */
export interface Written<Message> {
  readonly messages: ReadonlyArray<Message>;
  readonly isLast?: boolean;
}

export const upToLast = <Message>(written: Stream.Stream<Written<Message>>): Stream.Stream<Message> =>
  written.pipe(
    Stream.takeUntil(({ isLast }) => isLast === true),
    Stream.mapConcat(({ messages }) => messages),
  );

/** The whole run so far. A protocol's writer leaves out what its page already has. */
export const updatesOf = (chat: Chat, { run, decided = [] }: Telling, view: View): Stream.Stream<Update> =>
  Stream.suspend(() => {
    const read = makeReader(chat, view);
    const remember = (update: Update): Effect.Effect<unknown, { readonly message: string }> =>
      "callId" in update && update.callId !== undefined
        ? noteAsked(chat.core.engine.site, run.ref, update.callId, update.request.id)
        : Effect.void;
    return Stream.concat(
      Stream.fromIterable(decided.map((one): Update => ({ _tag: "decided", ...one }))),
      run.events({ onExpired: "restart" }).pipe(
        Stream.mapConcatEffect((event) =>
          Effect.map(waitsForPage(chat, run, event), (asks) => read(event, asks)),
        ),
        Stream.tap(remember),
        Stream.takeUntil(endsResponse),
        Stream.catchAll(({ message }) => Effect.as(Effect.logWarning(message), { _tag: "lost" } as const)),
      ),
    );
  });

export const lostMessage = "The connection to the assistant was lost. Reload to go on.";
