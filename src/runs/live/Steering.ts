import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { wording } from "../../companion/protocol.js";
import { type GatewayError, type OutcomeUnknown, RunEnded } from "../../domain/errors.js";
import { newSteerId, steerOf } from "../../domain/ids.js";
import type { Params } from "../../protocol/methods.js";
import { runStartedBy } from "../../resources/rows.js";
import { isOpenTask } from "../../resources/tasks.js";
import { nothingKept, readSnapshot, readTurn } from "../reading.js";
import { pendingSteers, type Snapshot } from "../record/decide.js";
import { wasAccepted } from "../record/turns.js";
import type { Site } from "../Site.js";
import { whileRefusedForNow } from "../start/backoff.js";
import { planRun } from "../start/params.js";
import { encodePrompt } from "../start/prompt.js";
import type { Story } from "../story/Story.js";
import type { Stop } from "./Stop.js";

/** The Gateway takes a message for the answer to an open question, unless it is a follow-up and has a file. */
const notAnAnswer = {
  type: "file",
  fileName: "note.txt",
  mimeType: "text/plain",
  content: btoa("The user sent this message while you were working."),
};

export const runEnded = (runId: string): RunEnded =>
  new RunEnded({ runId, message: `The run ${runId} has ended. Send a follow-up to its session instead.` });

/** The messages that are added to a live run. None waits in this process: the Gateway keeps each until it is read. */
export class Steering {
  #sending = 0;
  #closed = false;
  /** Another run has spoken in the session, or a follow-up waits, which a steer would overtake. */
  #mustQueue = false;
  readonly #mayBegin = Effect.unsafeMakeLatch();
  readonly #unread = new Set<string>();
  /** What this client's steers said, by their ids. The Gateway's copy may be masked. */
  readonly inputs = new Map<string, string>();

  constructor(
    private readonly run: {
      readonly story: Story;
      readonly site: Site;
      readonly stop: Stop;
      readonly joined: boolean;
      readonly binding: { readonly bootId: string | undefined } | undefined;
    },
  ) {
    // Before its start, the Gateway would keep a steer until the run's whole turn is over.
    run.story.listen(({ type }) => type === "run.started" && this.#mayBegin.unsafeOpen());
  }

  get isSending(): boolean {
    return this.#sending > 0;
  }

  /** The steers that the Gateway has, or may have, and for which it has stored no row. */
  get unread(): ReadonlyArray<string> {
    return [...this.#unread];
  }

  /** Takes in what a reading shows. Another client's steer is in neither list for a moment before it runs. */
  see(snapshot: Snapshot): void {
    for (const id of pendingSteers(snapshot, "queued")) this.#unread.add(id);
    for (const row of snapshot.sent.history.rows) this.#unread.delete(runStartedBy(row) ?? "");
    this.#mustQueue = snapshot.nextPrompt !== undefined || (this.#mustQueue && this.#unread.size > 0);
  }

  get wasAnyDropped(): boolean {
    return this.unread.some((id) => !steerOf(id)?.isNote);
  }

  close(): void {
    this.#closed = true;
    this.#mayBegin.unsafeOpen();
  }

  /** Succeeds once the Gateway has the message. */
  steer(text: string): Effect.Effect<void, GatewayError | OutcomeUnknown | RunEnded> {
    return Effect.gen(this, function* () {
      const { site, story, stop } = this.run;
      const { runId, agentId } = story.subject;
      yield* site.connection.requireScope("agent.run");
      const { input, prompt, attachments } = yield* planRun({ input: text }, site.connection.hello().policy);
      const message = yield* encodePrompt(site.connection, agentId, prompt);
      yield* this.#mayBegin.await;
      const idempotencyKey = newSteerId(runId, "s");
      this.inputs.set(idempotencyKey, input);
      // The Gateway ignores the guard below in a message that says "steer", and steers with one that names no mode.
      const { mode = "steer", byChannel } =
        (yield* site.capabilities("agent.run")).config.messages?.queue ?? {};
      const steersByDefault = mode === "steer" && byChannel === undefined;
      for (; ; yield* Effect.sleep("200 millis")) {
        const guard = this.run.joined ? yield* this.guardAgainstEnding : {};
        if (this.#closed || stop.cause) return yield* runEnded(runId);
        if (guard === undefined) continue;
        this.#mustQueue ||= this.isAsking || (this.run.joined && !steersByDefault);
        const sent = this.send(
          this.#mustQueue
            ? {
                ...guard,
                idempotencyKey,
                message,
                queueMode: "followup",
                attachments: attachments ?? [notAnAnswer],
              }
            : {
                ...guard,
                idempotencyKey,
                message,
                queueMode: this.run.joined ? undefined : "steer",
                attachments,
              },
        );
        const hasMoved = (error: GatewayError | OutcomeUnknown | RunEnded): boolean =>
          error._tag === "RequestRefused" && error.reason === "active-leaf-changed";
        if (yield* Effect.catchIf(Effect.as(sent, true), hasMoved, () => Effect.succeed(false))) return;
      }
    });
  }

  /**
   * A run's starter ends it without asking other clients, and would miss a steer that came after its last reading. So
   * another client sends only while the answer has yet to be stored, with a guard that fails once it has been.
   */
  private get guardAgainstEnding(): Effect.Effect<
    Pick<Params<"chat.send">, "expectedLeafEntryId"> | undefined,
    GatewayError
  > {
    const { site, story } = this.run;
    const how = {
      scope: "agent.run",
      kept: nothingKept,
      heard: { id: story.subject.runId },
      workKnown: story.work.size,
    } as const;
    return Effect.map(readSnapshot(site.connection, story.subject, how), ({ turns, work, sent }) => {
      const isAnswering = turns.some(({ active, rowsAndSteers }) => {
        const last = rowsAndSteers.at(-1);
        return active && (last?.role !== "assistant" || last.stopReason === "toolUse");
      });
      const hasWork = work.some(({ awaited, task }) => awaited && task && isOpenTask(task));
      return isAnswering || hasWork
        ? { expectedLeafEntryId: sent.history.info.activeLeafEntryId }
        : undefined;
    });
  }

  /** The Gateway takes no reason with a denial, but the model reads a message that waits when the denial comes. */
  explainDenial(reason: string): Effect.Effect<void> {
    const { site, story, stop } = this.run;
    if (stop.cause || this.isAsking || !site.connection.hasScope("agent.run")) return Effect.void;
    const idempotencyKey = newSteerId(story.subject.runId, "n");
    const note = `(${wording.denied}, not by the user: ${reason.slice(0, 2_000)})`;
    return encodePrompt(site.connection, story.subject.agentId, note).pipe(
      Effect.flatMap((message) => this.send({ idempotencyKey, message, queueMode: "steer" })),
      Effect.timeout("5 seconds"),
      Effect.ignore,
    );
  }

  /** A question's tool call starts a moment before the question is open. */
  private get isAsking(): boolean {
    const { openQuestions, tools } = this.run.story;
    const asks = [...tools.values()].some(
      ({ open, started: { toolName, args } }) =>
        open && (toolName === "ask_user" || (Predicate.hasProperty(args, "id") && args.id === "ask_user")),
    );
    return asks || openQuestions.length > 0;
  }

  /** After a lost reply, the transcript says whether the message came. If not, it is sent again under its id. */
  private send(
    params: Omit<Params<"chat.send">, "sessionKey">,
  ): Effect.Effect<void, GatewayError | OutcomeUnknown | RunEnded> {
    const {
      site: { connection },
      story,
      stop,
    } = this.run;
    const [id, { sessionKey }] = [params.idempotencyKey, story.subject];
    // A bound run does not outlive a restart, and the companion would block a message that had waited one out.
    const lostBinding = (): boolean =>
      this.run.binding !== undefined && this.run.binding.bootId !== connection.hello().server.bootId;
    const attempt = connection.ready.pipe(
      Effect.andThen(() =>
        lostBinding()
          ? Effect.succeed(false)
          : Effect.as(
              connection.callOnce("chat.send", { ...params, sessionKey }, { scope: "agent.run" }),
              true,
            ),
      ),
      Effect.retry(whileRefusedForNow),
      Effect.filterOrFail(
        (wasSent) => wasSent,
        () => runEnded(story.subject.runId),
      ),
      Effect.catchTag("OutcomeUnknown", (unknown) =>
        Effect.filterOrFail(
          Effect.mapError(readTurn(connection, sessionKey, id, "agent.run"), () => unknown),
          wasAccepted,
          () => unknown,
        ),
      ),
      Effect.retry({
        times: 20,
        while: ({ _tag }) => _tag === "OutcomeUnknown" && !this.#closed && !stop.cause,
      }),
    );
    this.#sending++;
    this.#unread.add(id);
    return attempt.pipe(
      Effect.tapError(({ _tag }) => Effect.sync(() => _tag !== "OutcomeUnknown" && this.#unread.delete(id))),
      Effect.ensuring(
        Effect.sync(() => {
          this.#sending--;
          // A stop that was sent before this message arrived could not withdraw it, so the stop is sent again.
          stop.deliver();
        }),
      ),
      Effect.asVoid,
    );
  }
}
