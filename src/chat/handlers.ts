// A request goes to the browser only if the app's handler has left it to a person, and the page may answer for its tool.
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import type { QuestionRequest } from "../domain/Question.js";
import { ApprovalHandler, type OnApproval, QuestionHandler } from "../handlers/handlers.js";
import type { RunsService } from "../services/handles.js";

const mostRemembered = 10_000;
const byClient = new WeakMap<RunsService, Map<string, Deferred.Deferred<boolean>>>();

/** Done once this process's handler has had the request, with whether it left it to a person. */
export const leftToPerson = (runs: RunsService, id: string): Deferred.Deferred<boolean> => {
  const known = byClient.get(runs) ?? new Map<string, Deferred.Deferred<boolean>>();
  const verdict = known.get(id) ?? Deferred.unsafeMake<boolean>(FiberId.none);
  byClient.set(runs, known.set(id, verdict));
  if (known.size > mostRemembered) known.delete(known.keys().next().value as string);
  return verdict;
};

/** Which calls a page has a say in, by the name of their tool. */
export interface PageRights {
  readonly approves: (toolName: string) => boolean;
  /** The tool runs in the page, so its calls go there without the app's handler being asked. */
  readonly runs: (toolName: string) => boolean;
}

const withinRights =
  (handle: OnApproval, rights: PageRights): OnApproval =>
  (request) => {
    const { toolName = request.kind } = request;
    if (rights.runs(toolName)) return Effect.succeed(request.askUser());
    return Effect.flatMap(handle(request), (answer) =>
      answer?.decision !== "ask-user" || rights.approves(toolName)
        ? Effect.succeed(answer)
        : Effect.as(
            Effect.logWarning(
              `A call of "${toolName}" was denied, because a chat's page may approve only the app's own tools. Decide it in your handler, or name it in pageApproves.`,
            ),
            request.deny({ reason: "Nobody in this chat may approve it." }),
          ),
    );
  };

/** The caller's handlers, noting what they leave open. Without a question handler, the person is asked. */
export const notingHandlers = (
  runs: RunsService,
  rights: PageRights,
): Effect.Effect<Context.Context<ApprovalHandler | QuestionHandler>, never, ApprovalHandler> =>
  Effect.zipWith(ApprovalHandler, Effect.serviceOption(QuestionHandler), (approvals, questions) => {
    const noting =
      <Request extends { readonly id: string }, Answer>(
        handle: (request: Request) => Effect.Effect<Answer, unknown>,
        leaves: (answer: Answer) => boolean,
      ) =>
      (request: Request) =>
        Effect.onExit(
          Effect.suspend(() => handle(request)),
          (exit) =>
            Deferred.succeed(
              leftToPerson(runs, request.id),
              Exit.isSuccess(exit) && !!exit.value && leaves(exit.value),
            ),
        );
    const onQuestion =
      Option.getOrUndefined(questions)?.handle ??
      ((request: QuestionRequest) => Effect.succeed(request.askUser()));
    return Context.make(ApprovalHandler, {
      ...approvals,
      handle: noting(withinRights(approvals.handle, rights), ({ decision }) => decision === "ask-user"),
    }).pipe(
      Context.add(QuestionHandler, {
        isSet: () => Option.isSome(questions),
        handle: noting(onQuestion, ({ action }) => action === "ask-user"),
      }),
    );
  });
