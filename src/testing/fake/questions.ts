import type * as Duration from "effect/Duration";
import { toMillis } from "effect/Duration";
import * as Effect from "effect/Effect";
import type { MethodHandlers } from "./MethodHandlers.js";
import type { Connection } from "./state/Connection.js";
import { invalid } from "./state/RefusedCall.js";
import type { Answers, Asked, Question, Resolution } from "./state/records.js";
import type { Session } from "./state/Session.js";
import { type Tool, type ToolResult, toolResult } from "./state/ToolCall.js";
import type { World } from "./state/World.js";

/** Questions go to every client with the scope, whatever its device. */
const hearsQuestions = (client: Connection): boolean => client.may("questions");

function resultOf(asked: ReadonlyArray<Asked>, { status, answers }: Resolution): ToolResult {
  const details = answers ? { status, answers } : { status: "no_answer" };
  const summary = answers
    ? asked.map(({ id, header }) => `${header}: ${answers.answers[id]?.join(", ")}`).join("\n")
    : `The question was ${status}; proceed with best judgment.`;
  return toolResult(`${summary}\n\n${JSON.stringify(details, null, 2)}`, details);
}

export const askUserTool =
  (asked: ReadonlyArray<Asked>, expiresIn: Duration.DurationInput = "15 minutes"): Tool =>
  ({ run }) =>
    Effect.async((resume) => {
      const { world, session } = run;
      if (run.input.sender?.may("questions") === false) {
        resume(
          Effect.succeed(toolResult("Session-scoped access requires a verified user profile", {}, true)),
        );
        return;
      }
      const record = {
        id: `ask_${world.next()}`,
        questions: asked.map(({ id, ...rest }) => ({ questionId: id, ...rest, isOther: true })),
        agentId: session.agentId,
        sessionKey: session.key,
        runId: run.id,
        createdAtMs: world.now(),
        expiresAtMs: world.now() + toMillis(expiresIn),
        status: "pending",
      };
      const question: Question = { asked, record, resolve };
      const cancelExpiry = world.after(expiresIn, () => resolve({ status: "expired" }));
      const withdraw = () => resolve({ status: "cancelled" });
      function resolve(resolution: Resolution): void {
        cancelExpiry();
        run.onEnd.delete(withdraw);
        question.record = { ...record, ...resolution };
        question.resolve = session.question = undefined;
        world.publish("question.resolved", hearsQuestions, () => ({ id: record.id, ...resolution }));
        resume(Effect.succeed(resultOf(asked, resolution)));
      }
      run.onEnd.add(withdraw);
      session.question = question;
      world.questions.set(record.id, question);
      world.publish("question.requested", hearsQuestions, () => record);
    });

function reply(world: World, question: Question, answers?: Answers): Resolution {
  const resolution = answers ? { status: "answered", answers: { answers } } : { status: "cancelled" };
  world.records.answers.push({ runId: question.record.runId, ...resolution.answers });
  question.resolve?.(resolution);
  return resolution;
}

/** A message to a session with an open question is taken as the answer. */
export function answerWithText(world: World, { question }: Session, text: string): boolean {
  if (question) reply(world, question, Object.fromEntries(question.asked.map(({ id }) => [id, [text]])));
  return question !== undefined;
}

function checkAnswers(asked: ReadonlyArray<Asked>, answers: Answers): void {
  const wrong = (id: string, why: string) =>
    invalid(`question '${id}' ${why}`, { reason: "QUESTION_INVALID_ANSWER" });
  const unknown = Object.keys(answers).find((key) => !asked.some(({ id }) => id === key));
  if (unknown !== undefined) throw wrong(unknown, "is not part of this request");
  for (const { id, multiSelect } of asked) {
    const given = answers[id] ?? [];
    if (given.length === 0 || given.some((text) => !text.trim())) throw wrong(id, "requires an answer");
    if (given.length > 1 && !multiSelect) throw wrong(id, "does not allow multiple answers");
  }
}

export function questionHandlers(world: World): MethodHandlers {
  function find(id: string): Question {
    const question = world.questions.get(id);
    if (!question) throw invalid(`question '${id}' was not found`, { reason: "QUESTION_NOT_FOUND" });
    return question;
  }
  return {
    "question.list": () => ({
      questions: [...world.questions.values()].filter(({ resolve }) => resolve).map(({ record }) => record),
    }),

    "question.get": ({ id }) => ({ question: find(id).record }),

    "question.resolve": (params) => {
      const question = find(params.id);
      if (!question.resolve) {
        const message = `question '${params.id}' is already ${question.record.status}`;
        throw invalid(message, { reason: "QUESTION_ALREADY_TERMINAL" });
      }
      if (!("answers" in params)) return reply(world, question);
      checkAnswers(question.asked, params.answers.answers);
      return reply(world, question, params.answers.answers);
    },
  };
}
