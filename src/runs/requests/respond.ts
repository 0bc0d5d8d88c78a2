import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import type * as Scope from "effect/Scope";
import { type ApprovalAnswer, approvalRequest } from "../../domain/Approval.js";
import { type QuestionSummary, questionRequest } from "../../domain/Question.js";
import { present } from "../../domain/values.js";
import type { OnApproval, OnQuestion } from "../../handlers/handlers.js";
import { type Answerable, sendAnswers, untilAcknowledged } from "../../resources/answers.js";
import type { ActiveRun } from "../ActiveRun.js";

const whyMasked = "The Gateway masked or cut this command, so nobody could see what would run.";

const cancel: OnQuestion = (request) => Effect.succeed(request.cancel());

const warn = (run: ActiveRun, what: string, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.logWarning(`${what} ${run.redact(Cause.pretty(cause))}`);

const isAnswer = (answer: ApprovalAnswer | undefined): boolean =>
  ["allow-once", "allow-always", "deny", "ask-user"].includes(answer?.decision ?? "");

const decide = (
  run: ActiveRun,
  onApproval: OnApproval,
  { summary, heldBy, answer }: Answerable,
): Effect.Effect<void> =>
  Effect.gen(function* () {
    // The Gateway lists the variables that the companion has emptied as if the agent had set them.
    const envKeys = summary.envKeys?.filter(
      (name) => heldBy !== "gateway" || !run.binding?.emptied.includes(name),
    );
    const request = approvalRequest(present({ ...summary, envKeys: envKeys?.length ? envKeys : undefined }));
    const needsSandbox = summary.command !== undefined && run.commandRefusal;
    const refusal = summary.masked ? whyMasked : needsSandbox && `It was not run: ${needsSandbox}.`;
    const denial = request.deny({ reason: "The approval handler failed." });
    const given = yield* Effect.suspend(() =>
      refusal ? Effect.succeed(request.deny({ reason: refusal })) : onApproval(request),
    ).pipe(
      Effect.filterOrDieMessage(
        isAnswer,
        "Return request.approveOnce(), approveAlways(), deny() or askUser().",
      ),
      Effect.catchAllCause((cause) =>
        Effect.as(warn(run, "The approval handler failed, so the request is denied.", cause), denial),
      ),
    );
    if (given.decision === "ask-user" || run.stop.cause) return;
    // What is not on offer becomes the next narrower decision that is.
    const choices = [given.decision, given.decision === "allow-always" ? "allow-once" : "deny"] as const;
    const decision = choices.find((one) => summary.decisions.includes(one)) ?? "deny";
    if (decision !== given.decision)
      yield* Effect.logWarning(`This request does not offer ${given.decision}, so it gets ${decision}.`);
    const reason = given.reason === undefined ? undefined : String(given.reason);
    if (reason !== undefined && heldBy === "gateway") {
      run.requests.reasons.set(summary.id, reason);
      if (decision === "deny" && summary.kind === "tool") yield* run.steering.explainDenial(reason);
    }
    // An answer that is refused must not leave the call waiting.
    const resolution = yield* Effect.catchAll(
      untilAcknowledged(answer({ ...given, decision, reason })),
      ({ message }) =>
        untilAcknowledged(
          answer({ decision: "deny", reason: `The app's answer could not be used. ${message}` }),
        ),
    );
    run.requests.tellResolved(summary.id, resolution);
  }).pipe(Effect.catchAll((error) => warn(run, "An approval could not be answered.", Cause.fail(error))));

const reply = (run: ActiveRun, onQuestion: OnQuestion, summary: QuestionSummary): Effect.Effect<void> => {
  const send = (answers: Parameters<typeof sendAnswers>[2]): Effect.Effect<void, unknown> =>
    untilAcknowledged(sendAnswers(run.site.connection, summary.id, answers)).pipe(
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
    const fork = yield* FiberMap.makeRuntime<never, string>();
    const handled = new Set<string>();
    const handle = (id: string, work: Effect.Effect<void>): void => {
      if (run.stop.cause || handled.has(id)) return;
      handled.add(id);
      // The handler starts a moment later, because a request that is read from the transcript may turn out to be closed
      // already.
      fork(id, Effect.interruptible(work), { immediate: false });
    };
    const handleOpen = (): void => {
      const { onApproval, answersForRun, onQuestion = answersForRun && cancel } = run.handlers.current ?? {};
      for (const { id } of run.story.openApprovals) {
        const approval = run.requests.approvals.get(id);
        if (onApproval && approval) handle(id, decide(run, onApproval, approval));
      }
      if (onQuestion) for (const one of run.story.openQuestions) handle(one.id, reply(run, onQuestion, one));
    };
    run.handlers.onChange(handleOpen);
    run.story.listen(({ type, data }) => {
      if (type === "approval.requested" || type === "question.requested") handleOpen();
      // A new fiber under a request's id interrupts its handler.
      else if (type === "approval.resolved") fork(data.approvalId, Effect.void);
      else if (type === "question.answered") fork(data.id, Effect.void);
    });
  });
