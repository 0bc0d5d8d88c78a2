// Passes a page's answers to approvals and questions on, and the results of its own tools.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { ApprovalOutcome } from "../domain/Approval.js";
import { isOwnRunId } from "../domain/ids.js";
import type { Answers } from "../domain/Question.js";
import { type Chat, isLeftToPage } from "./Chat.js";
import { hasEnded, type Reading } from "./conversation.js";
import { HttpRefusal, malformed } from "./http.js";
import { deliverResult, type PageResult } from "./pageTools.js";
import type { Telling } from "./updates.js";

/** Each costs several calls to the Gateway, and a page is asked one thing at a time. */
export const mostReplies = 16;

/** A person's answer to a request. Without `answers`, a question is cancelled. */
export type Reply = { readonly id: string } & (
  | { readonly approved: boolean; readonly reason?: string | undefined }
  | { readonly answers: Answers | undefined }
);

const noSuchRequest = new HttpRefusal({ status: 404, message: "This chat has no such request." });

export const changedElsewhere = new HttpRefusal({
  status: 409,
  message: "This chat was changed in another window. Reload it, and try again.",
});

/** Those of a page's results that a run is waiting for. */
export const awaitedResults = (
  { entries, notes }: Reading,
  results: ReadonlyArray<PageResult>,
): ReadonlyArray<PageResult> =>
  entries.flatMap(({ runId, toolCalls }) =>
    toolCalls
      .filter(
        ({ status, toolName }) => status === "running" && notes.message(runId)?.pageTools?.includes(toolName),
      )
      .flatMap(({ id }) => results.find((result) => result.runId === runId && result.callId === id) ?? []),
  );

/**
 * Gives the run that the answers are for. A request that has ended meanwhile stays as it ended, and the run's events
 * say how. `named` is the run that the page takes them to be for.
 */
export const answer = Effect.fnUntraced(function* (
  chat: Chat,
  reading: Reading,
  named: string | undefined,
  replies: ReadonlyArray<Reply>,
  results: ReadonlyArray<PageResult> = [],
) {
  const { oc, sessionKey } = chat;
  const { entries, notes } = reading;
  if (replies.length > mostReplies)
    return yield* malformed(`A request takes at most ${mostReplies} answers.`);
  const isNamed = named !== undefined && isOwnRunId(named);
  const runId = isNamed ? named : (entries.find((entry) => !hasEnded(entry)) ?? entries.at(-1))?.runId;
  if (runId === undefined) return yield* noSuchRequest;
  const isLatest = entries.some((entry) => entry.runId === runId);
  if (!isLatest && notes.wasRewound(runId)) return yield* changedElsewhere;
  const run = yield* chat.attach(runId, notes);

  let outOfDate = entries.at(-1)?.runId !== runId;
  const decided: Array<{ readonly id: string; readonly status: ApprovalOutcome }> = [];
  for (const reply of replies) {
    const { id } = reply;
    // The Gateway soon forgets a request that has ended.
    const found = yield* Effect.gen(function* () {
      return "approved" in reply ? yield* oc.approvals.get(id) : yield* oc.questions.get(id);
    }).pipe(
      Effect.asSome,
      Effect.catchTag("NotFound", () => Effect.succeedNone),
    );
    if (
      Option.match(found, { onNone: () => !isNamed, onSome: (request) => request.sessionKey !== sessionKey })
    )
      return yield* noSuchRequest;
    const isOpen =
      Option.exists(found, ({ status }) => status === "pending") && (yield* isLeftToPage(chat, run, id));
    outOfDate ||= !isOpen;
    if (!("approved" in reply)) {
      if (isOpen) yield* reply.answers ? oc.questions.answer(id, reply.answers) : oc.questions.cancel(id);
    } else if (Option.isSome(found)) {
      const decision = reply.approved ? "allow-once" : "deny";
      const { status } = yield* isOpen
        ? oc.approvals.respond(id, { decision, reason: reply.reason })
        : oc.approvals.get(id);
      if (status === "pending") return yield* noSuchRequest;
      decided.push({ id, status });
    }
  }
  for (const result of results) if (!(yield* deliverResult(chat, notes, result))) outOfDate = true;
  return { run, notes, outOfDate, decided } satisfies Telling;
});
