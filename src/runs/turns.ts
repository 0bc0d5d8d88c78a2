import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { GatewayError, NotFound, OutcomeUnknown, SessionBusy } from "../domain/errors.js";
import { stripMarks } from "../domain/marks.js";
import type { TurnRows } from "../events/Narrator.js";
import { runStartedBy, textOf } from "../events/rows.js";
import { notFound } from "../gateway/notFound.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import type { Beginning } from "./begin.js";
import { followTurn, type TurnEnd } from "./follow.js";
import { reportedReply } from "./look.js";
import { readAnswer, repairPrompt } from "./output.js";
import { isOwnRunId, turnIdOf } from "./params.js";
import { encodePrompt } from "./prompt.js";
import { leftHistory, sendTurn } from "./send.js";
import type { WireMode } from "./session.js";
import { abortTurn, stopBackgroundWork } from "./stops.js";
import { cancelled, type Ending, failed, notStarted, timedOut } from "./verdict.js";
import type { Watch } from "./Watch.js";

const defaultOutputRetries = 2;

/** What a run's turns came to. */
export interface Outcome {
  readonly ending: Ending;
  readonly rows: ReadonlyArray<HistoryRow>;
  readonly prompt?: HistoryRow | undefined;
  /** The Gateway keeps other words of the last message than the model wrote, or none. */
  readonly rewritten?: boolean | undefined;
  /** The JSON that the run's output schema accepted. */
  readonly json?: unknown;
  /** A successor called tools before it was stopped. */
  readonly successorActed?: boolean;
}

export const noRun = (runId: string): NotFound =>
  notFound("run", runId, "A run in a session of your choosing is found by { runId, sessionKey }.");

/** The Gateway took the message and has no trace of it: it answered by itself, or it went down first. */
const vanished = ({ turn: { notice } }: Watch): Ending =>
  notice
    ? notStarted(textOf(notice))
    : failed("not_started", "The Gateway accepted the run but never began it. It may have restarted.", true);

/** Nothing of a run that ended badly may go on: neither a restarted Gateway's successor nor its background work. */
const stopRemains = ({ run }: Watch, { status, successor }: Ending): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const { connection } = run.site;
    const responsible = run.custody !== undefined || run.stopCause !== undefined;
    if (run.scope !== "agent.run") return;
    const stopsSuccessor = successor !== undefined && (responsible || isOwnRunId(run.ref.runId));
    // Where the abort is refused, the successor's own task still stops it.
    if (stopsSuccessor) yield* Effect.ignore(abortTurn(connection, run.ref.sessionKey, successor));
    const leftWork = responsible && status !== "completed" && run.story.tools.size > 0;
    if (stopsSuccessor || leftWork) yield* stopBackgroundWork(connection, run.ref);
  });

/** Follows a run through its turns: the first, and one more for each answer that is sent back for its shape. */
export const followTurns = (
  watch: Watch,
  { sending: first, sentAt }: Beginning,
  onGoing: () => void,
): Effect.Effect<Outcome, GatewayError | NotFound | OutcomeUnknown | SessionBusy> =>
  Effect.gen(function* () {
    const { run } = watch;
    const { runId } = run.subject;
    const timeoutMs = run.joined ? undefined : first?.timeoutMs;
    const began = yield* Clock.currentTimeMillis;
    const earlier: Array<TurnRows> = [];
    let prompt: HistoryRow | undefined;
    // The Gateway's clock started a little before ours.
    const following = {
      earlier,
      noTimeoutBefore: (sentAt ?? began) + (timeoutMs ?? 0) / 2 - 1000,
      limitAt: timeoutMs && (sentAt ?? began) + timeoutMs,
      onGoing,
    };

    const answerOf = ({ stored }: TurnEnd) => run.narrator.wordingOf([...stored].at(-1) ?? "");

    const conclude = (end: TurnEnd, ending: Ending, json?: unknown): Effect.Effect<Outcome, GatewayError> => {
      const { history, next } = end.turn;
      const successorRows = ending.successor && next ? history.rows.slice(history.rows.indexOf(next)) : [];
      run.narrator.settle(end.stored, ending.status !== "completed");
      run.story.closeAll();
      const successorActed = successorRows.some(({ stopReason }) => stopReason === "toolUse");
      return Effect.as(stopRemains(watch, ending), {
        ending,
        rows: earlier.flatMap(({ rows }) => rows),
        prompt,
        rewritten: answerOf(end)?.rewritten,
        json,
        successorActed,
      });
    };

    for (let turn = 0; ; turn++) {
      const end = yield* followTurn(watch, following);
      earlier.push({ rows: end.turn.rows, reported: reportedReply(watch) });
      prompt ??= end.turn.prompt;
      if (end.ending === "forgotten") return yield* leftHistory(run.ref);
      if (end.ending === "absent" && run.joined && !run.story.created) return yield* noRun(runId);
      const ending = end.ending === "absent" ? (run.stopCause ? cancelled : vanished(watch)) : end.ending;
      if (ending.status !== "completed" || ending.successor) return yield* conclude(end, ending);

      const nextId = turnIdOf(runId, turn + 1);
      if (end.turn.next && runStartedBy(end.turn.next) === nextId) {
        watch.beginTurn(nextId);
        run.markSent(nextId);
        watch.gap();
        continue;
      }
      const schema = run.custody?.output;
      if (schema === undefined) return yield* conclude(end, ending);
      const answer = answerOf(end) ?? { text: "" };
      const output = yield* Effect.either(readAnswer(schema, { ...answer, text: stripMarks(answer.text) }));
      if (Either.isRight(output)) return yield* conclude(end, ending, output.right.json);
      // Once somebody else has spoken in the session, a correction would be out of place.
      if (turn >= (run.custody?.outputRetries ?? defaultOutputRetries) || end.turn.next) {
        const message = `The answer does not fit the output schema: ${output.left.join("; ")}`;
        return yield* conclude(end, { ...ending, ...failed("output_invalid", message, true) });
      }

      const leftMs = timeoutMs && timeoutMs - ((yield* Clock.currentTimeMillis) - began);
      if (leftMs !== undefined && leftMs <= 0) return yield* conclude(end, timedOut);
      const { info } = end.turn.history;
      const sending = {
        ...first,
        message: yield* encodePrompt(run.site.connection, run.subject.agentId, repairPrompt(output.left)),
        timeoutMs: leftMs,
        expectedPermissionMode: (info.permissionMode ?? null) as WireMode,
        expectedLeafEntryId: info.activeLeafEntryId ?? null,
      };
      watch.beginTurn(nextId);
      if (!(yield* sendTurn(watch, sending, {}))) return yield* conclude(end, cancelled);
    }
  });
