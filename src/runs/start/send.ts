import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import { type GatewayError, type InvalidInput, OutcomeUnknown, SessionBusy } from "../../domain/errors.js";
import { invalid } from "../../domain/input.js";
import type { RunRef } from "../../domain/RunResult.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import { phrases } from "../../gateway/phrases.js";
import type { Params } from "../../protocol/methods.js";
import { type History, isBusy, readState } from "../../resources/history.js";
import { textOf } from "../../resources/rows.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { Watch } from "../live/Watch.js";
import { readKept, readTurn } from "../reading.js";
import { notesOf } from "../record/notes.js";
import { leftTrace, type SentTurn, wasAccepted } from "../record/turns.js";
import { ranModel } from "../record/verdict.js";
import { whileRefusedForNow } from "./backoff.js";
import type { Plan } from "./params.js";
import { isSamePrompt } from "./samePrompt.js";

export type Sending = Omit<Params<"chat.send">, "sessionKey" | "idempotencyKey" | "queueMode">;

/** Each replica that starts in a new session at the same moment can set its mode once. */
const mostRenewals = 16;

export const keyReused = (): InvalidInput =>
  invalid("idempotencyKey", "it was already used for a different prompt or session; a key names one attempt");

const keyRewound = (): InvalidInput =>
  invalid("idempotencyKey", "its run took place, and sessions.rewind has since taken it back; use a new key");

export const leftHistory = (ref: RunRef): OutcomeUnknown =>
  new OutcomeUnknown({
    method: "chat.history",
    ...ref,
    message: `The run ${ref.runId} took place, but a reset or a compaction has taken it out of its session's history. Keep a durable journal to read such runs.`,
  });

export const checkSamePrompt = (
  stored: string | undefined,
  prompt: string,
): Effect.Effect<void, InvalidInput> =>
  stored === undefined || isSamePrompt(stored, prompt) ? Effect.void : Effect.fail(keyReused());

export const storedPrompt = ({ prompt }: SentTurn): string | undefined => prompt && textOf(prompt);

export const checkStoredPrompt = (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
  prompt: string,
): Effect.Effect<void, GatewayError> =>
  Effect.flatMap(readTurn(connection, sessionKey, runId, "agent.run"), (turn) =>
    checkSamePrompt(storedPrompt(turn), prompt),
  );

export const sessionBusy = (sessionKey: string): SessionBusy =>
  new SessionBusy({
    sessionKey,
    retryable: true,
    message: `Another run is using the session ${sessionKey}. Try later, or let this one queue with ifBusy: "queue".`,
  });

/** Reads the run's session. Gives `keyUsed` if the run was sent before, by this client or by another. */
export const readUnlessSent = (
  run: ActiveRun,
  prompt: string,
): Effect.Effect<History | "keyUsed", GatewayError> =>
  Effect.gen(function* () {
    const { runId, sessionKey } = run.ref;
    const turn = yield* readTurn(run.site.connection, sessionKey, runId, "agent.run");
    if (wasAccepted(turn))
      return yield* Effect.as(checkSamePrompt(storedPrompt(turn), prompt), "keyUsed" as const);
    if (turn.history.sessionId === undefined) return turn.history;
    // An attempt that was stopped before it stored a row is known only by its note.
    const [{ endings }, report] = yield* Effect.zip(
      readKept(run.site, sessionKey, "agent.run"),
      run.site.connection.call("agent.wait", { runId, timeoutMs: 0 }, { scope: "agent.run" }),
      { concurrent: true },
    );
    const { ending, rewound } = notesOf(runId, endings, turn.history.info.autoLabel);
    if (rewound) return yield* keyRewound();
    return leftTrace(turn) || ranModel(report) || ending ? "keyUsed" : turn.history;
  });

/**
 * Waits for the session to have no run. A message sent sooner could be taken as the answer to a question.
 * Given the prompt of a run with a key, it gives `keyUsed` if another client sends that run meanwhile.
 */
export const awaitIdle = (
  watch: Watch,
  keyedPrompt: string | undefined,
): Effect.Effect<History | "keyUsed", GatewayError> =>
  Effect.gen(function* () {
    const { run } = watch;
    const { site, subject, story } = run;
    for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 30_000)) {
      yield* watch.alarm.close;
      if (watch.behind) yield* watch.subscribe;
      const seen = yield* readState(site.connection, subject.sessionKey, "agent.run");
      const mayBeSent = !isBusy(seen) || seen.inFlightRunId === subject.runId || story.started;
      const state = keyedPrompt !== undefined && mayBeSent ? yield* readUnlessSent(run, keyedPrompt) : seen;
      if (state === "keyUsed" || !isBusy(state)) return state;
      story.tell("run.queued", { waitingFor: "session" });
      // A run's last frame comes a moment before its session is free.
      if (Option.isSome(yield* Effect.timeoutOption(watch.alarm.await, pauseMs))) pauseMs = 25;
    }
  });

/**
 * How the Gateway answered a send.
 * - `unsure`: the reply was lost.
 * - `moved`: the session has changed, perhaps by this very message.
 * - `conflict`: the id was sent with other text, perhaps only in what the SDK adds.
 * - `pending`: another send of the id is under way, which the Gateway may still refuse.
 * - `unbound`: the session has its mode back, after a restart or because a replica created it at the same moment.
 */
type Reply = "started" | "exists" | "pending" | "unsure" | "moved" | "conflict" | "unbound";

/**
 * Sends a turn's message so that it runs once. Gives `joined` if another client had sent the run's prompt first, and
 * `stopped` if the run was stopped before the message went out.
 *
 * The Gateway forgets idempotency keys, so what makes a second send harmless is `expectedLeafEntryId`:
 * once the message has landed, the session has moved and the same request is refused.
 */
export const sendTurn = (
  watch: Watch,
  sending: Sending,
  {
    ifBusy,
    idempotencyKey,
    input = sending.message,
  }: Partial<Pick<Plan, "ifBusy" | "idempotencyKey" | "input">>,
): Effect.Effect<"sent" | "joined" | "stopped", GatewayError | OutcomeUnknown | SessionBusy> =>
  Effect.suspend(() => {
    const { run } = watch;
    const { connection, stops } = run.site;
    const { sessionKey } = run.subject;
    const turnId = run.turns.id;
    let inDoubt = false;
    let renewals = 0;

    const attempt = (expectedLeafEntryId: string | null | undefined): Effect.Effect<Reply, GatewayError> =>
      connection
        .callOnce(
          "chat.send",
          { ...sending, sessionKey, idempotencyKey: turnId, queueMode: "followup", expectedLeafEntryId },
          { scope: "agent.run" },
        )
        .pipe(
          Effect.map(
            ({ status }): Reply =>
              status === "in_flight"
                ? "pending"
                : status === "started" || status === undefined
                  ? "started"
                  : "exists",
          ),
          Effect.retry(whileRefusedForNow),
          Effect.catchTag("OutcomeUnknown", () => Effect.succeed<Reply>("unsure")),
          Effect.catchTag("RequestRefused", (refusal): Effect.Effect<Reply, GatewayError> => {
            if (refusal.reason === "run-ended") return Effect.succeed("exists");
            if (refusal.reason === "active-leaf-changed") return Effect.succeed("moved");
            if (refusal.reason === "chat-request-conflict") return Effect.succeed("conflict");
            // Another process has archived the session since this one looked.
            if (phrases.archived.test(refusal.message))
              return Effect.flatMap(run.site.archiver.wake(sessionKey), (woken) =>
                woken ? attempt(expectedLeafEntryId) : refusal,
              );
            if (refusal.reason !== "session-settings-changed") return refusal;
            const changed = invalid(
              "sessionKey",
              `the session ${sessionKey} was deleted or changed its mode meanwhile`,
            );
            return run.binding?.gated && ++renewals <= mostRenewals ? Effect.succeed("unbound") : changed;
          }),
        );

    const send = Effect.gen(function* () {
      let leaf = sending.expectedLeafEntryId;
      for (let lost = 0; ; ) {
        // In doubt, even a stopped run is sent again: only a reply proves that there is something to abort.
        if (!inDoubt && Option.isNone(yield* run.stop.unless(Effect.andThen(connection.ready, stops.flush))))
          return "stopped";
        let reply = yield* attempt(leaf);
        if (reply === "unsure") {
          inDoubt = true;
          if (++lost > 20) return yield* unknown("its reply was lost again and again");
        }
        if (reply !== "started" && reply !== "exists") {
          const turn = yield* readTurn(connection, sessionKey, turnId, "agent.run");
          if (wasAccepted(turn)) {
            if (!inDoubt && turnId === run.subject.runId) yield* checkSamePrompt(storedPrompt(turn), input);
            reply = "exists";
          }
        }
        if (reply === "unbound" && !(yield* run.binding?.renew ?? Effect.succeed(true))) return "stopped";
        if (reply === "pending") yield* Effect.sleep("200 millis");
        if (reply === "conflict") return yield* keyReused();
        if (reply === "exists" && !inDoubt && turnId === run.subject.runId) return "joined";
        if (reply === "exists") watch.gap();
        if (reply === "started" || reply === "exists") return "sent";
        if (reply === "moved") {
          inDoubt = false;
          if (ifBusy === "fail" && !run.story.created) return yield* sessionBusy(sessionKey);
          const idle = yield* run.stop.unless(awaitIdle(watch, idempotencyKey && input));
          if (Option.isNone(idle)) return "stopped";
          if (idle.value === "keyUsed") return "joined";
          // The run that took the session may have displaced this one's binding.
          if (run.binding && !(yield* run.binding.renew)) return "stopped";
          leaf = idle.value.info.activeLeafEntryId ?? null;
        }
      }
    });

    const unknown = (why: string): OutcomeUnknown => {
      const message = `The run may or may not have started: ${why}. Look it up later with runs.wait({ runId, sessionKey }).`;
      return new OutcomeUnknown({ method: "chat.send", ...run.ref, message });
    };
    return send.pipe(
      Effect.mapError((error) =>
        inDoubt && error._tag !== "OutcomeUnknown" ? unknown(error.message.replace(/\.$/, "")) : error,
      ),
      Effect.onExit((exit) =>
        Effect.sync(() => (Exit.isSuccess(exit) ? exit.value === "sent" : inDoubt) && run.markSent()),
      ),
    );
  });
