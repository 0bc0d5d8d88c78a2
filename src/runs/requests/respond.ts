import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as FiberMap from "effect/FiberMap";
import * as Option from "effect/Option";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { isHeldId } from "../../companion/protocol.js";
import { type ApprovalAnswer, type ApprovalSummary, approvalRequest } from "../../domain/Approval.js";
import { type QuestionSummary, questionRequest } from "../../domain/Question.js";
import type { OnApproval, OnQuestion } from "../../handlers/handlers.js";
import { sendAnswers, sendDecision } from "../../resources/answers.js";
import { callCompanion } from "../../resources/companion.js";
import type { ActiveRun } from "../ActiveRun.js";

const whyMasked = "The Gateway masked or cut this command, so nobody could see what would run.";

const cancel: OnQuestion = (request) => Effect.succeed(request.cancel());

const warn = (run: ActiveRun, what: string, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.logWarning(`${what} ${run.redact(Cause.pretty(cause))}`);

const decide = (run: ActiveRun, onApproval: OnApproval, summary: ApprovalSummary): Effect.Effect<void> =>
  Effect.gen(function* () {
    const request = approvalRequest(run.requests.exact(summary));
    const isAnswer = (answer: ApprovalAnswer | undefined): boolean =>
      ["allow-once", "allow-always", "deny", "ask-user"].includes(answer?.decision ?? "");
    const { decision, reason, inside } = yield* Effect.suspend(() =>
      summary.masked ? Effect.succeed(request.deny({ reason: whyMasked })) : onApproval(request),
    ).pipe(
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
    if (decision === "ask-user" || run.stop.cause) return;
    // What is not on offer becomes the next narrower decision that is.
    const narrower = decision === "allow-always" ? "allow-once" : "deny";
    const offered = [decision, narrower] as const;
    const sent = offered.find((one) => summary.decisions.includes(one)) ?? "deny";
    if (sent !== decision)
      yield* Effect.logWarning(`This request does not offer ${decision}, so it gets ${sent}.`);
    if (isHeldId(summary.id)) {
      const params = {
        id: summary.id,
        allow: sent !== "deny",
        reason: reason === undefined ? reason : String(reason).slice(0, 10_000),
        inside,
      };
      return run.requests.tellEnding(
        (yield* callCompanion(run.site.connection, "decide", params, "approval.respond")).ending,
      );
    }
    if (reason !== undefined) run.requests.noteReason(summary.id, String(reason));
    if (sent === "deny" && reason !== undefined && summary.kind === "tool")
      yield* run.steering.explainDenial(String(reason));
    const { approval } = yield* sendDecision(run.site.connection, summary, sent);
    run.requests.tellOutcome(approval);
  }).pipe(Effect.catchAll((error) => warn(run, "An approval could not be answered.", Cause.fail(error))));

const reply = (run: ActiveRun, onQuestion: OnQuestion, summary: QuestionSummary): Effect.Effect<void> => {
  const { connection } = run.site;
  const send = (answers: Parameters<typeof sendAnswers>[2]): Effect.Effect<void, unknown> =>
    sendAnswers(connection, summary.id, answers).pipe(
      Effect.catchIf(
        (error) => error._tag === "RequestRefused" && error.reason === "QUESTION_ALREADY_TERMINAL",
        () => Effect.void,
      ),
    );
  return Effect.gen(function* () {
    const request = questionRequest(summary);
    const given = yield* onQuestion(request);
    if (given.action === "ask-user") return;
    if (given.action !== "answer") return yield* send("cancel");
    for (const { questionId, secret } of summary.questions) {
      if (secret) [given.answers[questionId] ?? []].flat().forEach(run.secrets.addAnswer);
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
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const fibers = yield* FiberMap.make<string>();
    const handled = new Set<string>();

    const handle = (id: string, work: Effect.Effect<void>): void => {
      if (run.stop.cause || handled.has(id)) return;
      handled.add(id);
      // Not at once: a request that is retold may be closed again in the same breath.
      FiberMap.unsafeSet(fibers, id, fork(Effect.interruptible(work), { immediate: false }));
    };
    const handleOpen = (): void => {
      const { onApproval, answersForRun, onQuestion = answersForRun && cancel } = run.handlers.current ?? {};
      if (onApproval) for (const one of run.story.openApprovals) handle(one.id, decide(run, onApproval, one));
      if (onQuestion) for (const one of run.story.openQuestions) handle(one.id, reply(run, onQuestion, one));
    };
    const interrupt = (id: string): void =>
      Option.getOrUndefined(FiberMap.unsafeGet(fibers, id))?.unsafeInterruptAsFork(FiberId.none);

    run.handlers.onChange(handleOpen);
    run.story.listen(({ type, data }) => {
      if (type === "approval.requested" || type === "question.requested") handleOpen();
      else if (type === "approval.resolved") interrupt(data.approvalId);
      else if (type === "question.answered") interrupt(data.id);
    });
  });
