import * as Schema from "effect/Schema";

/** A request for information: one to three questions, answered together. */
export const QuestionSummary = Schema.Struct({
  id: Schema.String,
  runId: Schema.optional(Schema.String),
  sessionKey: Schema.optional(Schema.String),
  /** Milliseconds since the epoch, by the Gateway's clock. */
  expiresAt: Schema.optional(Schema.Number),
  questions: Schema.Array(
    Schema.Struct({
      questionId: Schema.String,
      header: Schema.String,
      question: Schema.String,
      options: Schema.Array(
        Schema.Struct({ label: Schema.String, description: Schema.optional(Schema.String) }),
      ),
      multiSelect: Schema.Boolean,
      /** Free text is refused. */
      optionsOnly: Schema.optional(Schema.Literal(true)),
      /** The answer is a credential, and is kept out of events and logs. */
      secret: Schema.Boolean,
    }),
  ),
}).annotations({ identifier: "QuestionSummary" });
export interface QuestionSummary extends Schema.Schema.Type<typeof QuestionSummary> {}

/** Answers by `questionId`: an option's label or free text, or several for a multiple choice. */
export type Answers = Readonly<Record<string, string | ReadonlyArray<string>>>;

/** What a question handler decides. */
export type QuestionReply =
  { readonly action: "answer"; readonly answers: Answers } | { readonly action: "cancel" | "ask-user" };

/** A request as a handler gets it. The handler returns the value of one of these methods. */
export interface QuestionRequest extends QuestionSummary {
  answer(answers: Answers): QuestionReply;
  /** The run goes on without an answer. */
  cancel(): QuestionReply;
  /** Leaves the request open, for a person to answer through `Questions`. */
  askUser(): QuestionReply;
}

export const questionRequest = (summary: QuestionSummary): QuestionRequest => ({
  ...summary,
  answer: (answers) => ({ action: "answer", answers }),
  cancel: () => ({ action: "cancel" }),
  askUser: () => ({ action: "ask-user" }),
});
