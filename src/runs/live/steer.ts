import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { wording } from "../../companion/protocol.js";
import { type GatewayError, type OutcomeUnknown, RunEnded } from "../../domain/errors.js";
import { newSteerId } from "../../domain/ids.js";
import { readTurn, wasAccepted } from "../../resources/history.js";
import type { ActiveRun } from "../ActiveRun.js";
import { planRun } from "../start/params.js";
import { encodePrompt } from "../start/prompt.js";
import type { Steer } from "./Steers.js";

/** Sooner, the Gateway would make it a run of its own. During a question, it would take it for the answer. */
const mayBeSent = ({ story, stop }: ActiveRun): boolean =>
  story.started !== undefined &&
  !stop.cause &&
  story.openQuestions.length === 0 &&
  ![...story.tools.values()].some(
    ({ open, started: { toolName, args } }) =>
      open && (toolName === "ask_user" || (Predicate.hasProperty(args, "id") && args.id === "ask_user")),
  );

/** After a lost reply the transcript says whether the message came. One that did not is sent again, under its id. */
const deliver = (
  { site: { connection }, subject: { sessionKey } }: ActiveRun,
  { id, message, attachments }: Steer,
): Effect.Effect<boolean, GatewayError | OutcomeUnknown> =>
  connection
    .callOnce(
      "chat.send",
      { sessionKey, idempotencyKey: id, message, attachments, queueMode: "steer" },
      { scope: "agent.run" },
    )
    .pipe(
      Effect.as(true),
      Effect.catchTag("OutcomeUnknown", (unknown) =>
        Effect.mapBoth(readTurn(connection, sessionKey, id, "agent.run"), {
          onFailure: () => unknown,
          onSuccess: (turn) => wasAccepted(turn, id),
        }),
      ),
    );

const send = (run: ActiveRun, one: Steer): Effect.Effect<void, GatewayError | OutcomeUnknown> =>
  Effect.suspend(() => {
    const { id, input } = one;
    const replied = run.steers.beginSending(id);
    return deliver(run, one).pipe(
      Effect.andThen((arrived) => {
        if (input !== undefined) {
          if (arrived) run.story.tell("run.steered", { id, input: run.redactContent(input) });
          else run.steers.putBack(one);
        }
        // A stop that overtook it has withdrawn nothing.
        run.stop.deliver();
      }),
      Effect.ensuring(Effect.sync(replied)),
    );
  });

export const runEnded = (runId: string): RunEnded =>
  new RunEnded({ runId, message: `The run ${runId} has ended. Send a follow-up to its session instead.` });

export const steer = Effect.fnUntraced(function* (
  run: ActiveRun,
  text: string,
): Effect.fn.Return<void, GatewayError | OutcomeUnknown | RunEnded> {
  const { connection } = run.site;
  yield* connection.requireScope("agent.run");
  const { input, prompt, attachments } = yield* planRun({ input: text }, connection.hello().policy);
  const message = yield* encodePrompt(connection, run.subject.agentId, prompt);
  if (run.steers.closed || run.stop.cause) return yield* runEnded(run.subject.runId);
  const one = { id: newSteerId(run.subject.runId, "s"), input, message, attachments };
  if (mayBeSent(run) && !run.steers.waiting) yield* send(run, one);
  else run.steers.hold(one);
});

/** Sends the steers that are held as soon as the run can take them, in order. */
export const sendHeldSteers = (run: ActiveRun): Effect.Effect<void, never, Scope.Scope> =>
  Effect.map(Effect.zip(Effect.runtime<never>(), Effect.scope), ([runtime, scope]) => {
    let sending = false;
    const flush = (): void => {
      const next = !sending && run.steers.waiting && mayBeSent(run) ? run.steers.take() : undefined;
      if (next === undefined) return;
      sending = true;
      const sent = Effect.catchAll(send(run, next), (error) => {
        if (error._tag !== "RequestRefused" || !error.retryable)
          return Effect.sync(() => run.warn(`A steer may not have reached the agent. ${error.message}`));
        run.steers.putBack(next);
        return Effect.sleep("1 second");
      });
      Runtime.runFork(runtime)(sent, { scope }).addObserver(() => {
        sending = false;
        flush();
      });
    };
    run.steers.onChange(flush);
    run.story.listen(flush);
    flush();
  });

/** The Gateway takes no reason with a denial, but the model reads a message that waits when the denial comes. */
export const explainDenial = (run: ActiveRun, reason: string): Effect.Effect<void> =>
  Effect.suspend(() =>
    !mayBeSent(run) || run.scope !== "agent.run"
      ? Effect.void
      : encodePrompt(
          run.site.connection,
          run.subject.agentId,
          `(${wording.denied}, not by the user: ${reason.slice(0, 2_000)})`,
        ).pipe(
          Effect.flatMap((message) => send(run, { id: newSteerId(run.subject.runId, "n"), message })),
          Effect.timeout("5 seconds"),
          Effect.ignore,
        ),
  );
