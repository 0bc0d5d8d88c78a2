import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ApprovalAnswer, ApprovalRequest } from "../domain/Approval.js";
import type { QuestionReply, QuestionRequest } from "../domain/Question.js";
import { type ApprovalRules, compileRules, toolsDeniedBy } from "./policy.js";

/** Decides one approval. If it fails, the request is denied. */
export type OnApproval<E = unknown, R = never> = (
  request: ApprovalRequest,
) => Effect.Effect<ApprovalAnswer, E, R>;

/** Answers one question. If it fails, the question is cancelled. */
export type OnQuestion<E = unknown, R = never> = (
  request: QuestionRequest,
) => Effect.Effect<QuestionReply, E, R>;

/** Gives a handler the services that it needs now, so that it can run from any fiber later. */
export const withServices = <Request, Answer, E, R>(
  handle: (request: Request) => Effect.Effect<Answer, E, R>,
): Effect.Effect<(request: Request) => Effect.Effect<Answer, E>, never, R> =>
  Effect.map(Effect.context<R>(), (services) => (request) => Effect.provide(handle(request), services));

/**
 * Decides what a run may do. Whatever starts or attaches to a run needs one.
 *
 * @example
 * import { ApprovalHandler } from "@openclaw/sdk";
 * const testsOnly = ApprovalHandler.policy({ allowCommands: ["npm test"] });
 */
export class ApprovalHandler extends Context.Tag("@openclaw/sdk/ApprovalHandler")<
  ApprovalHandler,
  {
    readonly handle: OnApproval;
    /** @internal */
    readonly deniedTools?: ReadonlyArray<string>;
  }
>() {
  /** Your own handler. It is interrupted when its request expires, is cancelled or is answered elsewhere. */
  static layer<E = never, R = never>(
    handle: OnApproval<E, R>,
  ): Layer.Layer<ApprovalHandler, never, NoInfer<R>> {
    return Layer.effect(
      ApprovalHandler,
      Effect.map(withServices(handle), (handle) => ({ handle })),
    );
  }

  /** Decides by rules, and denies what they do not cover. A misspelt rule is a defect when the layer is built. */
  static policy<E = never, R = never>(
    rules: ApprovalPolicy<E, R>,
  ): Layer.Layer<ApprovalHandler, never, NoInfer<R>> {
    return Layer.unwrapEffect(
      Effect.map(compileRules(rules), (byRule) => {
        const { fallback } = rules;
        const rest =
          typeof fallback === "function"
            ? ApprovalHandler.layer(fallback)
            : (fallback ?? ApprovalHandler.denyAll);
        const handler = Effect.map(ApprovalHandler, ({ handle, deniedTools = [] }) => ({
          deniedTools: [...deniedTools, ...toolsDeniedBy(rules)],
          handle: (request: ApprovalRequest) =>
            Effect.flatMap(byRule(request), (verdict) => {
              if (verdict._tag === "allow")
                return Effect.succeed({
                  ...request.approveOnce({ reason: "A rule allows it." }),
                  ...(verdict.inside && { inside: verdict.inside }),
                });
              if (verdict._tag === "open" && fallback) return handle(request);
              const why = verdict._tag === "deny" ? "a rule denies" : "no rule allows";
              return Effect.succeed(
                request.deny({ reason: `The policy refused it: ${why} ${verdict.part.slice(0, 200)}` }),
              );
            }),
        }));
        return Layer.provide(Layer.effect(ApprovalHandler, handler), rest);
      }),
    );
  }

  /** Denies every request. */
  static readonly denyAll: Layer.Layer<ApprovalHandler> = Layer.succeed(ApprovalHandler, {
    handle: (request) => Effect.succeed(request.deny()),
  });

  /** Leaves every request open, for a person to answer through `Approvals`. */
  static readonly askUser: Layer.Layer<ApprovalHandler> = Layer.succeed(ApprovalHandler, {
    handle: (request) => Effect.succeed(request.askUser()),
  });
}

/**
 * Answers a run's questions. Without one, a question is cancelled and the run goes on.
 *
 * @example
 * import { QuestionHandler } from "@openclaw/sdk";
 * const byPeople = QuestionHandler.askUser;
 */
export class QuestionHandler extends Context.Tag("@openclaw/sdk/QuestionHandler")<
  QuestionHandler,
  {
    readonly handle: OnQuestion;
    /** @internal The Promise API has a handler that waits for the caller's. */
    readonly isSet?: () => boolean;
  }
>() {
  /** Your own handler. It is interrupted when its question expires, is cancelled or is answered elsewhere. */
  static layer<E = never, R = never>(
    handle: OnQuestion<E, R>,
  ): Layer.Layer<QuestionHandler, never, NoInfer<R>> {
    return Layer.effect(
      QuestionHandler,
      Effect.map(withServices(handle), (handle) => ({ handle })),
    );
  }

  /** Leaves every question open, for a person to answer through `Questions`. */
  static readonly askUser: Layer.Layer<QuestionHandler> = Layer.succeed(QuestionHandler, {
    handle: (request) => Effect.succeed(request.askUser()),
  });
}

/** Rules, and what decides the rest. */
export interface ApprovalPolicy<E = never, R = never> extends ApprovalRules {
  /** A handler, or a layer such as `ApprovalHandler.askUser`. The default denies. */
  readonly fallback?: OnApproval<E, R> | Layer.Layer<ApprovalHandler, never, R> | undefined;
}
