// A question's events are not stored, so a question that has ended is read from its call of `ask_user`.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { Answers, QuestionSummary } from "../domain/Question.js";

const Asked = Schema.Struct({
  questions: Schema.Array(
    Schema.Struct({
      questionId: Schema.propertySignature(Schema.String).pipe(Schema.fromKey("id")),
      header: Schema.optionalWith(Schema.String, { default: () => "" }),
      question: Schema.String,
      options: Schema.optionalWith(
        Schema.Array(Schema.Struct({ label: Schema.String, description: Schema.optional(Schema.String) })),
        { default: () => [] },
      ),
      multiSelect: Schema.optionalWith(Schema.Boolean, { default: () => false }),
    }),
  ),
});
const decodeAsked = Schema.decodeUnknownOption(Asked);
const decodeResult = Schema.decodeUnknownOption(
  Schema.parseJson(
    Schema.Struct({
      answers: Schema.Struct({
        answers: Schema.Record({ key: Schema.String, value: Schema.Array(Schema.String) }),
      }),
    }),
  ),
);

/** A question that a page was asked. Without `answers`, it was cancelled or has expired. */
export interface EndedQuestion {
  readonly id: string;
  readonly questions: QuestionSummary["questions"];
  readonly answers: Answers | undefined;
}

/** The tool's result is a summary for the model, a blank line, and the answers as JSON. */
export const endedQuestion = (id: string, args: unknown, output: string): EndedQuestion => {
  const asked = Option.getOrUndefined(decodeAsked(args))?.questions ?? [];
  const given = Option.getOrUndefined(decodeResult(output.slice(output.lastIndexOf("\n\n{") + 2)))?.answers
    .answers;
  const answers =
    given &&
    asked.map(({ questionId, multiSelect }) => {
      const chosen = given[questionId] ?? [];
      return [questionId, multiSelect ? chosen : (chosen[0] ?? "")] as const;
    });
  return {
    id,
    questions: asked.map((question) => ({ ...question, secret: false })),
    answers: answers && Object.fromEntries(answers),
  };
};
