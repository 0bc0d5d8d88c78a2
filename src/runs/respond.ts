import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { type ApprovalAnswer, type ApprovalSummary, approvalRequest } from "../domain/Approval.js";
import { type QuestionSummary, questionRequest } from "../domain/Question.js";
import type { ActiveRun, Custody } from "./ActiveRun.js";
import { sendAnswers, sendDecision } from "./answers.js";
import { tellApprovalOutcome } from "./Requests.js";
import { despiteLostReplies } from "./stops.js";

const warn = (run: ActiveRun, what: string, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.logWarning(`${what} ${run.site.connection.redact(Cause.pretty(cause))}`);

const decide = (run: ActiveRun, { onApproval }: Custody, summary: ApprovalSummary): Effect.Effect<void> =>
  Effect.gen(function* () {
    const request = approvalRequest(summary);
    const isAnswer = (answer: ApprovalAnswer | undefined): boolean =>
      ["allow-once", "allow-always", "deny", "ask-user"].includes(answer?.decision ?? "");
    const { decision, reason } = yield* Effect.suspend(() => onApproval(request)).pipe(
      Effect.filterOrDieMessage(
        isAnswer,
        "Return request.approveOnce(), approveAlways(), deny() or askUser().",
      ),
      Effect.catchAllCause((cause) =>
        Effect.as(
          warn(run, "The approval handler failed, so the request is denied.", cause),
          request.deny({ reason: "The approval handler failed." }),
        ),
      ),
    );
    if (decision === "ask-user" || run.stopCause) return;
    // What is not on offer becomes the next narrower decision that is.
    const narrower = decision === "allow-always" ? "allow-once" : "deny";
    const offered = [decision, narrower] as const;
    const sent = offered.find((one) => summary.decisions.includes(one)) ?? "deny";
    if (sent !== decision)
      yield* Effect.logWarning(`This request does not offer ${decision}, so it gets ${sent}.`);
    if (reason !== undefined) run.reasons.set(summary.id, run.clean(String(reason)));
    const { approval } = yield* despiteLostReplies(sendDecision(run.site.connection, summary, sent));
    tellApprovalOutcome(run, approval);
  }).pipe(Effect.catchAll((error) => warn(run, "An approval could not be answered.", Cause.fail(error))));

const reply = (run: ActiveRun, { onQuestion }: Custody, summary: QuestionSummary): Effect.Effect<void> => {
  const { connection } = run.site;
  const send = (answers: Parameters<typeof sendAnswers>[2]): Effect.Effect<void, unknown> =>
    despiteLostReplies(sendAnswers(connection, summary.id, answers)).pipe(
      Effect.catchIf(
        (error) => error._tag === "RequestRefused" && error.reason === "QUESTION_ALREADY_TERMINAL",
        () => Effect.void,
      ),
    );
  return Effect.gen(function* () {
    const request = questionRequest(summary);
    const given = onQuestion ? yield* onQuestion(request) : request.cancel();
    if (given.action === "ask-user") return;
    if (given.action !== "answer") return yield* send("cancel");
    for (const { questionId, secret } of summary.questions) {
      if (secret) [given.answers[questionId] ?? []].flat().forEach(run.keepSecret);
    }
    yield* send(given.answers);
  }).pipe(
    Effect.catchAllCause((cause) =>
      Effect.andThen(
        warn(run, "A question could not be answered, so it is cancelled.", cause),
        Effect.ignore(send("cancel")),
      ),
    ),
  );
};

/** Gives each of a run's requests to its handler once, and interrupts the handler if the request ends first. */
export const respondToRequests = (run: ActiveRun): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope;
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const handled = new Map<string, Fiber.RuntimeFiber<void>>();
    // Not at once: a request that is retold may be closed again in the same breath.
    const handle = (id: string, work: (custody: Custody) => Effect.Effect<void>): void => {
      if (run.custody === undefined || run.stopCause || handled.has(id)) return;
      handled.set(id, fork(Effect.interruptible(work(run.custody)), { scope, immediate: false }));
    };
    const handleOpen = (): void => {
      for (const summary of run.story.openApprovals)
        handle(summary.id, (custody) => decide(run, custody, summary));
      for (const summary of run.story.openQuestions)
        handle(summary.id, (custody) => reply(run, custody, summary));
    };
    run.observers.add({
      custody: handleOpen,
      event: ({ type, data }) => {
        if (type === "approval.requested" || type === "question.requested") handleOpen();
        else if (type === "approval.resolved")
          handled.get(data.approvalId)?.unsafeInterruptAsFork(FiberId.none);
        else if (type === "question.answered") handled.get(data.id)?.unsafeInterruptAsFork(FiberId.none);
      },
    });
  });
