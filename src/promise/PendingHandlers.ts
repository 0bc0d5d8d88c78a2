import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { ApprovalAnswer, ApprovalRequest } from "../domain/Approval.js";
import type { QuestionReply, QuestionRequest } from "../domain/Question.js";
import { ApprovalHandler, QuestionHandler } from "../handlers/handlers.js";
import type { Handler, Handlers } from "./types.js";

/** Where one kind of request waits for its handler. */
class Tray<Request, Answer> {
  private readonly ready: Effect.Latch;

  constructor(
    private handler: Handler<Request, Answer> | undefined,
    private readonly refuse: (request: Request) => Answer,
  ) {
    this.ready = Effect.unsafeMakeLatch(handler !== undefined);
  }

  readonly isSet = (): boolean => this.handler !== undefined;

  readonly handle = (request: Request): Effect.Effect<Answer, unknown> =>
    Effect.andThen(
      this.ready.await,
      Effect.tryPromise({
        try: async (signal) => (this.handler ?? this.refuse)(request, { signal }),
        catch: (error) => error,
      }),
    );

  open(handler: Handler<Request, Answer> | undefined = this.handler): this {
    this.handler = handler;
    this.ready.unsafeOpen();
    return this;
  }
}

/** Holds one run's requests until it is given handlers, or until the caller waits on it without having given any. */
export class PendingHandlers {
  readonly approvals: Tray<ApprovalRequest, ApprovalAnswer>;
  readonly questions: Tray<QuestionRequest, QuestionReply>;

  constructor({ onApproval, onQuestion }: Handlers) {
    this.approvals = new Tray(onApproval, (request) =>
      request.deny({ reason: "The run has no onApproval handler." }),
    );
    this.questions = new Tray(onQuestion, (request) => request.cancel());
  }

  get handlers(): Context.Context<ApprovalHandler | QuestionHandler> {
    return Context.add(Context.make(ApprovalHandler, this.approvals), QuestionHandler, this.questions);
  }

  open(): void {
    this.approvals.open();
    this.questions.open();
  }
}
