import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { Core } from "../Core.js";
import { withoutAdditions } from "../domain/additions.js";
import type { Exchange, HistoryOptions, HistoryPage, Prompt } from "../domain/Conversation.js";
import type { OpenClawEvent } from "../domain/Event.js";
import type { GatewayError } from "../domain/errors.js";
import { steerOf } from "../domain/ids.js";
import { decodeInput, invalid, Name } from "../domain/input.js";
import { stripMarks } from "../domain/marks.js";
import type { RunRef } from "../domain/RunResult.js";
import { Transcript, type TranscriptMessage, withWaitingSteers } from "../domain/Transcript.js";
import { present } from "../domain/values.js";
import type { HistoryRow } from "../protocol/generated/types.js";
import { type History, readHistory } from "../resources/history.js";
import { filesIn, runStartedBy, storedAt, textOf, toMessage } from "../resources/rows.js";
import { readKept, sessionReading, snapshotOf } from "../runs/reading.js";
import { endingIn, type Snapshot } from "../runs/record/decide.js";
import { replayAlone } from "../runs/record/replay.js";
import { runIdOf } from "../runs/record/turns.js";
import { openRunEvents } from "./runEvents.js";

const decodeOptions = decodeInput(
  Schema.Struct({
    before: Schema.optional(Name),
    limit: Schema.optional(Schema.Int.pipe(Schema.between(1, 200))),
  }),
  "options",
);

/** A person's message that began a run: no steer, no repair of typed output, and nothing of the Gateway's own. */
const isPrompt = (row: HistoryRow): boolean => {
  const sentAs = runStartedBy(row) ?? "";
  return (
    row.role === "user" &&
    !row.__openclaw?.steerTargetRunId &&
    (row.provenance?.kind ?? "external_user") === "external_user" &&
    runIdOf(sentAs) === sentAs
  );
};

const idOf = (row: HistoryRow): string => runStartedBy(row) ?? row.__openclaw?.id ?? "";

const promptOf = (row: HistoryRow, events: ReadonlyArray<OpenClawEvent>): Prompt => {
  const exact = events[0]?.type === "run.created" ? events[0].data.input : undefined;
  const { text = "", masked } =
    exact === undefined ? (toMessage(row) ?? {}) : { text: exact, masked: undefined };
  const written = filesIn(row);
  // The Gateway stores no name for a small image.
  const isWritten = (name: string | undefined): boolean =>
    written.some(({ fileName, text }) => (name === undefined ? text === undefined : fileName === name));
  const uploaded = (row.__openclaw?.media ?? []).flatMap(
    ({ fileName, contentType = "application/octet-stream" }) =>
      /^exact-[0-9a-f]+/.test(fileName ?? "") || isWritten(fileName)
        ? []
        : [{ fileName: fileName ?? "file", mimeType: contentType }],
  );
  const attachments = [...uploaded, ...written.map(({ fileName, mimeType }) => ({ fileName, mimeType }))];
  return present({ text, masked, attachments, sentAt: storedAt(row) || (events[0]?.ts ?? 0) });
};

/** How long this client gets to come to the end of a run that the Gateway already shows as ended. */
const catchingUpMs = 5_000;

/** A run's events so far, from the journal or from the Gateway. */
const eventsSoFar = (
  core: Core,
  ref: RunRef,
  stored: () => Snapshot,
): Effect.Effect<ReadonlyArray<OpenClawEvent>, GatewayError> =>
  Effect.gen(function* () {
    const record = yield* core.engine.find(ref);
    // Another client may have told its user of the end already, and this one must not say that the run is going.
    if (record.state === "active" && endingIn(stored())) yield* record.wait(catchingUpMs);
    if ((yield* record.resultIfEnded) === undefined)
      return record.log.after(0, Number.POSITIVE_INFINITY).map(({ event }) => event);
    return [...(yield* Stream.runCollect(yield* openRunEvents(core, ref)))];
  }).pipe(
    Effect.catchTags({
      NotFound: () => Effect.succeed([]),
      CursorExpired: () => Effect.succeed([]),
      JournalUnavailable: () => Effect.succeed([]),
    }),
  );

/** The steers that the Gateway keeps for a run and that its model has yet to read. */
const waitingSteers = (runId: string, { pending }: History): ReadonlyArray<TranscriptMessage> =>
  (pending?.items ?? []).flatMap(({ runId: id = "", state, message }) => {
    const steer = steerOf(id);
    return state === "queued" && steer?.runId === runId && !steer.isNote
      ? [{ kind: "user", id, text: withoutAdditions(stripMarks(textOf(message))), waiting: true }]
      : [];
  });

/** For a message that came by another way than a run, or whose run can no longer be read. */
const fromRows = (prompt: HistoryRow, { rows }: History): Transcript => {
  const later = rows.slice(rows.indexOf(prompt) + 1);
  const end = later.findIndex(isPrompt);
  const messages = later.slice(0, end < 0 ? undefined : end).flatMap((row) => {
    const message = row.role === "assistant" && row.stopReason !== "error" ? toMessage(row) : undefined;
    return message
      ? [present({ kind: "message", id: message.id, text: message.text, masked: message.masked } as const)]
      : [];
  });
  return { ...Transcript.empty, status: "completed", items: messages, messages };
};

/** Messages that have no row yet, as they wait in the Gateway or in this client. Newest first. */
const waitingIn = (
  { engine }: Core,
  sessionKey: string,
  { pending, rows }: History,
): ReadonlyArray<HistoryRow> => {
  const asRow = (runId: string, row: object = {}): [string, HistoryRow] => [
    runId,
    { ...row, role: "user", idempotencyKey: `${runId}:user` },
  ];
  const waiting = new Map([
    ...(pending?.items ?? []).flatMap(({ runId, state, message }) =>
      runId && state === "queued" ? [asRow(runId, message as object)] : [],
    ),
    ...engine.registry.records.flatMap(({ ref, active }) =>
      ref.sessionKey === sessionKey && active?.story.created && !active.joined ? [asRow(ref.runId)] : [],
    ),
  ]);
  for (const row of rows) waiting.delete(idOf(row));
  return [...waiting.values()].filter(isPrompt).reverse();
};

export const readConversation = Effect.fnUntraced(function* (
  core: Core,
  sessionKey: string,
  options: HistoryOptions,
): Effect.fn.Return<HistoryPage, GatewayError> {
  const { before, limit = 20 } = yield* decodeOptions(options);
  const older = (rows: ReadonlyArray<HistoryRow>): ReadonlyArray<HistoryRow> => {
    const prompts = rows.filter(isPrompt).reverse();
    const at = before === undefined ? -1 : prompts.findIndex((row) => idOf(row) === before);
    return before !== undefined && at < 0 ? [] : prompts.slice(at + 1);
  };
  const kept = yield* readKept(core.engine.site, sessionKey, "session.read");
  const history = yield* readHistory(core.connection, sessionKey, {
    scope: "session.read",
    enough: (rows) => older(rows).length > limit,
  });
  if (before !== undefined && !history.rows.some((row) => idOf(row) === before))
    return yield* invalid("before", "this session has no such run; pass a page's `next`");
  const reading = yield* sessionReading(history, kept, []);
  const stored = older(history.rows);
  const prompts = [
    ...(before === undefined ? waitingIn(core, sessionKey, history) : []),
    ...stored.slice(0, limit),
  ];
  const clean = (text: string): string => core.connection.redactContent(stripMarks(text));
  const exchangeOf = Effect.fnUntraced(function* (row: HistoryRow): Effect.fn.Return<Exchange, GatewayError> {
    const ref = { runId: idOf(row), sessionKey };
    const snapshot = (): Snapshot => snapshotOf(reading, ref.runId, { id: ref.runId });
    // A journal has a run's exact text. Otherwise the rows at hand tell an ended run, at no further call.
    const replayed = (yield* core.engine.isJournaled(ref))
      ? undefined
      : replayAlone(ref, snapshot(), kept.tools, clean);
    const events = replayed || !runStartedBy(row) ? [] : yield* eventsSoFar(core, ref, snapshot);
    const transcript =
      replayed ?? (events.length > 0 ? Transcript.fromEvents(events) : fromRows(row, history));
    return {
      ...withWaitingSteers(transcript, waitingSteers(ref.runId, history)),
      runId: ref.runId,
      prompt: promptOf(row, events),
    };
  });
  const exchanges = yield* Effect.forEach(prompts, exchangeOf, { concurrency: 4 });
  return present({ exchanges, next: stored.length > limit ? exchanges.at(-1)?.runId : undefined });
});

/** The ids of a session's runs, newest first. */
export const runIdsIn = (
  core: Core,
  sessionKey: string,
  onlyLatest: boolean,
): Effect.Effect<ReadonlyArray<string>, GatewayError> =>
  Effect.map(
    readHistory(core.connection, sessionKey, {
      scope: "session.read",
      enough: (rows) => onlyLatest && rows.some(isPrompt),
    }),
    (history) => {
      const stored = history.rows
        .filter(isPrompt)
        .reverse()
        .slice(0, onlyLatest ? 1 : undefined);
      return [...waitingIn(core, sessionKey, history), ...stored].flatMap((row) => runStartedBy(row) ?? []);
    },
  );
