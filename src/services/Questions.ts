import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { runIdOfTurn } from "../domain/ids.js";
import { decodeInput, Name } from "../domain/input.js";
import type { Answers, QuestionSummary } from "../domain/Question.js";
import { knownOr, present } from "../domain/values.js";

import { notFound, refusedAs } from "../gateway/notFound.js";
import type { QuestionRecord } from "../protocol/generated/types.js";
import { sendAnswers } from "../resources/answers.js";
import { questionSummary } from "../resources/approvals.js";
import { type RequestFilter, requestFilter } from "./requestFilter.js";

const statuses = ["pending", "answered", "cancelled", "expired"] as const;

/** Where a question stands. `unknown` is a status of a newer Gateway. */
export type QuestionStatus = (typeof statuses)[number] | "unknown";

/** What came of an answer. The first one wins. */
export interface QuestionReceipt {
  /** False if the request had already ended. */
  readonly applied: boolean;
  readonly status: QuestionStatus;
}

export type Answering = Effect.Effect<QuestionReceipt, GatewayError | NotFound>;

/** A request for information, as it stood when it was read. */
export interface Question extends QuestionSummary {
  readonly status: QuestionStatus;
  answer(answers: Answers): Answering;
  cancel(): Answering;
}

/**
 * Questions, for a person to answer. Needs `approval.respond`. The Gateway shows every client every
 * question, so pass `only` for whoever may answer just their own: any other is then `NotFound`.
 */
export interface QuestionsService {
  /** The pending ones. */
  list(filter?: RequestFilter): Effect.Effect<ReadonlyArray<Question>, GatewayError>;
  get(id: string): Effect.Effect<Question, GatewayError | NotFound>;
  /** Answers that do not fit are `InvalidInput`, and leave the request open. */
  answer(id: string, answers: Answers, only?: RequestFilter): Answering;
  /** The run goes on without an answer. */
  cancel(id: string, only?: RequestFilter): Answering;
}

const decodeId = decodeInput(Name, "id");
const decodeAnswers = decodeInput(
  Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Array(Schema.String)) }),
  "answers",
);

const noQuestion = (id: string): NotFound =>
  notFound("question", id, "It forgets a question soon after it ends.");
const orNoQuestion = (id: string) => refusedAs(/^QUESTION_NOT_FOUND$/, () => noQuestion(id));

const make = Effect.gen(function* () {
  const core = yield* OpenClawCore;
  const { connection, engine } = core;

  const handle = (record: QuestionRecord): Question => ({
    ...present(questionSummary(record)),
    status: knownOr(statuses, record.status),
    answer: (answers) => answer(record.id, answers),
    cancel: () => resolve(record.id, "cancel"),
  });

  const get: QuestionsService["get"] = (questionId) =>
    Effect.gen(function* () {
      const id = yield* decodeId(questionId);
      return handle((yield* orNoQuestion(id)(connection.call("question.get", { id }))).question);
    });

  const resolve = (questionId: string, answers: Answers | "cancel", only: RequestFilter = {}): Answering =>
    Effect.gen(function* () {
      const select = yield* requestFilter(core, only);
      const request = yield* get(questionId);
      if ((yield* select([request])).length === 0) return yield* noQuestion(request.id);
      if (answers !== "cancel") {
        const secrets = request.questions.flatMap(
          ({ secret, questionId }) => (secret && answers[questionId]) || [],
        );
        const asker = engine.registry.records.find(
          ({ active }) =>
            active?.story.questions.has(request.id) || active?.ref.runId === runIdOfTurn(request.runId ?? ""),
        );
        for (const secret of secrets) asker?.active?.secrets.addAnswer(secret);
      }
      return yield* sendAnswers(connection, request.id, answers).pipe(
        Effect.map(({ status }): QuestionReceipt => ({ applied: true, status: knownOr(statuses, status) })),
        Effect.catchIf(
          (error) => error._tag === "RequestRefused" && error.reason === "QUESTION_ALREADY_TERMINAL",
          () => Effect.map(get(request.id), ({ status }) => ({ applied: false, status })),
        ),
        orNoQuestion(request.id),
      );
    });

  const answer: QuestionsService["answer"] = (id, answers, only) =>
    Effect.flatMap(decodeAnswers(answers), (answers) => resolve(id, answers, only));

  return Questions.of({
    list: (filter = {}) =>
      Effect.gen(function* () {
        const select = yield* requestFilter(core, filter);
        const { questions } = yield* connection.call("question.list", {});
        return yield* select(questions.filter(({ status }) => status === "pending").map(handle));
      }),
    get,
    answer,
    cancel: (id, only) => resolve(id, "cancel", only),
  });
});

/**
 * The `questions` namespace.
 *
 * @example
 * import { Questions } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Questions, (questions) => questions.list());
 */
export class Questions extends Context.Tag("@openclaw/sdk/Questions")<Questions, QuestionsService>() {
  static readonly layer: Layer.Layer<Questions, never, OpenClawCore> = Layer.effect(Questions, make);
}
