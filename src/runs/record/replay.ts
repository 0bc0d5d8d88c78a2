// Turns a run's stored rows into its events and its result, with no I/O. A live run ends through here too.
import type { PlacedTool } from "../../companion/protocol.js";
import { withoutAdditions } from "../../domain/additions.js";
import { steerOf } from "../../domain/ids.js";
import { countMasks } from "../../domain/masks.js";
import type { Message, RunRef, RunResult, Usage } from "../../domain/RunResult.js";
import type { TaskSummary } from "../../domain/Task.js";
import { Transcript } from "../../domain/Transcript.js";
import { present } from "../../domain/values.js";
import type { Origin } from "../../events/entries.js";
import { MemoryJournal } from "../../events/Journal.js";
import type { AgentEventData, HistoryRow } from "../../protocol/generated/types.js";
import { deliversFiles, runStartedBy, storedAt, textOf, usageOf } from "../../resources/rows.js";
import { hasEnded, taskSummary } from "../../resources/tasks.js";
import { effectsOf } from "../story/effects.js";
import { taskOf } from "../story/leftGoing.js";
import { Narrator } from "../story/Narrator.js";
import { Story } from "../story/Story.js";
import type { Heard, Wording } from "../story/wording.js";
import { keyOf } from "./attribute.js";
import { endingIn, type Snapshot } from "./decide.js";
import { lossesOf } from "./losses.js";
import { type NotedEnding, shortId } from "./notes.js";
import { isSameId, isUnansweredSteer, type Turn } from "./turns.js";
import { byRows, type Ending } from "./verdict.js";

/** Where a run's events go, and what its client knows that the rows do not. */
export interface Teller {
  readonly story: Story;
  readonly narrator: Narrator;
  /** Takes credentials and the SDK's marks out of free text. */
  readonly clean: (text: string) => string;
  /** The Gateway's reports of the ends of turns, by the ids in their frames. A report's text is not masked. */
  readonly reports: ReadonlyMap<string, Pick<AgentEventData, "terminalReply">>;
  /** The steers that this client sent, as they were written. */
  readonly steering: { readonly inputs: ReadonlyMap<string, string> };
  /** The sub-agents' results, by their run ids. */
  readonly children: { readonly results: ReadonlyMap<string, RunResult> };
}

/** The Gateway cuts the reply in its report near this length, with an ellipsis. */
const reportedChars = 4000;

const reportedReply = ({ reports }: Teller, { wireId, sentAs, active }: Turn): Heard | undefined => {
  const text = active
    ? undefined
    : [...reports].find(([id]) => isSameId(wireId ?? sentAs, id))?.[1].terminalReply?.text;
  if (text === undefined) return undefined;
  const cut = text.length > reportedChars && text.endsWith("…");
  return { text: (cut ? text.slice(0, -1) : text).replace(/^MEDIA:.*$/gm, "").trim(), cut, respaced: false };
};

const storedAnswer = (turns: ReadonlyArray<Turn>): string =>
  textOf(turns.findLast(({ rows }) => rows.length > 0)?.rows.at(-1));

/** The id of a row that is a caller's steer of this run. */
export const steerIdOf = (row: HistoryRow, runId: string): string | undefined => {
  const steer = steerOf(runStartedBy(row));
  return steer?.runId === runId && !steer.isNote ? runStartedBy(row) : undefined;
};

/** Tells a steer when its row is stored, which is when the model reads it, and gives its id. */
export const tellSteer = (
  { story, clean, steering }: Teller,
  row: HistoryRow,
  origin?: Origin,
  after?: string,
): string | undefined => {
  const id = steerIdOf(row, story.subject.runId);
  if (id === undefined) return undefined;
  const input = clean(steering.inputs.get(id) ?? withoutAdditions(textOf(row)));
  story.tell("run.steered", present({ id, input, after }), origin);
  return id;
};

/** Tells what these turns' rows add to the story. Gives the ids of their messages. */
export const retell = (
  teller: Teller,
  turns: ReadonlyArray<Turn>,
  origin: Origin,
  verbatim = false,
): ReadonlySet<string> => {
  const last = turns.findLast(({ rows }) => rows.length > 0);
  const told: Array<{ readonly rows: Array<HistoryRow>; readonly reported: Heard | undefined }> = [];
  for (const turn of turns) {
    const rows = turn.prompt ? [turn.prompt, ...turn.rowsAndSteers] : turn.rowsAndSteers;
    const exact = verbatim &&
      turn === last && { text: storedAnswer(turns).trim(), cut: false, respaced: false };
    // A steer without an answer may yet be taken into the turn before it.
    if (isUnansweredSteer(turn)) told.at(-1)?.rows.push(...rows);
    else told.push({ rows: [...rows], reported: exact || reportedReply(teller, turn) });
  }
  return teller.narrator.retell(told, origin, (row, after) => tellSteer(teller, row, origin, after));
};

/** Tells how the run's sub-agents and commands stand. */
export const tellTasks = ({ story, clean, children }: Teller, { tasks, notes }: Snapshot): void => {
  for (const work of story.work.values()) {
    const { kind, runId, childSessionKey } = work;
    const [row, ended] = [taskOf(work, tasks), children.results.get(runId)?.status];
    const noted = notes.ending?.tasks?.[shortId(runId)];
    const current = row ? taskSummary(row) : ended && ended !== "accepted" ? { status: ended } : undefined;
    const known: Omit<TaskSummary, "id"> | undefined = noted ?? current;
    if (known === undefined) continue;
    const { title, error } = known;
    const task = present({
      id: row?.id ?? runId,
      ...known,
      kind,
      runId,
      childSessionKey,
      title: title && clean(title),
      error: error && clean(error),
    });
    if (!story.tasks.has(task.id) && task.status !== "queued")
      story.tell(
        "task.updated",
        present({ ...task, status: "running", endedAt: undefined, error: undefined }),
      );
    story.tell("task.updated", task);
  }
};

export const rowsOf = ({ turns }: Snapshot): ReadonlyArray<HistoryRow> => turns.flatMap(({ rows }) => rows);

export const ownUsage = (snapshot: Snapshot): Usage | undefined => usageOf(rowsOf(snapshot));

export interface Replayed {
  /** Its error's `retryable` speaks of the cause alone. */
  readonly result: RunResult;
  /** What a later reader has to be told, to get the same result. */
  readonly note: NotedEnding;
  /** Whether the rows alone give that result, now and after the Gateway has forgotten the run's work. */
  readonly isPlain: boolean;
  /** The last message of a completed run, before the SDK's own redaction. */
  readonly answer: Wording | undefined;
}

/** Tells all that the story still lacks but for the terminal event, and gives the result. A noted ending overrules. */
export const replay = (
  teller: Teller,
  snapshot: Snapshot,
  given: Ending,
  usage: Usage | undefined,
  origin: Origin,
): Replayed => {
  const { story, narrator, clean, children } = teller;
  const { runId, turns, work, successor, sent, notes } = snapshot;
  const { status, error, startedAt, endedAt } = notes.ending ?? given;
  story.identify(sent.history.sessionId);
  story.tell("run.created", {}, origin);
  if (turns[0]?.prompt && (origin.recovered || turns[0].rows.length > 0))
    story.tell("run.started", { startedAt: storedAt(turns[0].prompt) }, origin);
  const stored = retell(teller, turns, origin, notes.ending?.verbatim);
  tellTasks(teller, snapshot);
  narrator.settle(stored, status !== "completed");
  story.closeAll();

  const effects = effectsOf(story, children.results);
  const successorActed = successor?.rows.some(({ stopReason }) => stopReason === "toolUse");
  const answer = status === "completed" ? narrator.wordingOf([...stored].at(-1) ?? "") : undefined;
  const verbatim =
    countMasks(storedAnswer(turns)) > 0 && !answer?.masked && answer?.text === storedAnswer(turns);
  const tasks = [...story.tasks.values()];
  const continuations = turns.filter(({ prompt, rows, notice }) => !prompt && (rows[0] ?? notice)).map(keyOf);
  const note: NotedEnding =
    notes.ending ??
    present({
      v: 1,
      status,
      error: error && { ...error, message: clean(error.message) },
      startedAt: startedAt ?? story.started?.startedAt,
      endedAt,
      usage,
      sideEffects: successorActed ? "possible" : effects.sideEffects,
      childDenials: [...children.results.values()].some(({ denials }) => denials.length > 0) || undefined,
      continuations: continuations.length > 0 ? continuations : undefined,
      // A title holds the user's words, which are in the transcript and are erased with it.
      tasks:
        tasks.length > 0
          ? Object.fromEntries(
              tasks.map((task) => [shortId(task.runId ?? task.id), present({ ...task, title: undefined })]),
            )
          : undefined,
      verbatim: verbatim || undefined,
    });

  const messages = [...story.messages.values()].flatMap(
    ({ id, text, masked }): Array<Message> =>
      text === "" ? [] : [{ id, role: "assistant", text, runId, ...(masked && { masked }) }],
  );
  const running = tasks.filter((task) => !hasEnded(task));
  const warnings = lossesOf(story, snapshot, children.results, answer).map(clean);
  const result: RunResult = present({
    runId,
    status,
    sessionId: story.subject.sessionId,
    sessionKey: story.subject.sessionKey,
    startedAt: note.startedAt,
    endedAt,
    output:
      status === "completed" || messages.length > 0
        ? { text: messages.at(-1)?.text ?? "", messages }
        : undefined,
    usage: note.usage,
    error: note.error,
    sideEffects: note.sideEffects,
    denials: effects.denials,
    blocked: (status === "completed" && note.sideEffects === "none" && effects.lastCallDenied) || undefined,
    tasks: running.length > 0 ? running : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
  });
  const rowsSayCompleted = turns.every((turn) => byRows(turn).status === "completed");
  return {
    result,
    note,
    answer,
    isPlain: status === "completed" && rowsSayCompleted && work.length === 0 && !verbatim,
  };
};

/**
 * An ended run's transcript from one reading of its session, outside any client's journal. It gives nothing for a run that
 * takes more: one that may go on, or that has files or sub-agents to look up.
 */
export const replayAlone = (
  ref: RunRef,
  snapshot: Snapshot,
  tools: ReadonlyArray<PlacedTool>,
  clean: Teller["clean"],
): Transcript | undefined => {
  const { notes, nextPrompt, now } = snapshot;
  const isWhole = notes.ending ? !notes.ending.childDenials : nextPrompt !== undefined;
  const ending = endingIn(snapshot);
  if (!ending || !isWhole || deliversFiles(rowsOf(snapshot))) return undefined;
  const journal = new MemoryJournal(Number.POSITIVE_INFINITY, () => now);
  const story = new Story(ref, journal, journal.openLog());
  const narrator = new Narrator(ref.runId, story, clean, () => 0);
  narrator.nameTools(tools);
  const teller = {
    story,
    narrator,
    clean,
    reports: new Map(),
    steering: { inputs: new Map() },
    children: { results: new Map() },
  };
  const { result, note } = replay(teller, snapshot, ending, ownUsage(snapshot), { recovered: true });
  // Whether to run it again is for its starter to say.
  const error = result.error && { ...result.error, retryable: false };
  story.tell(`run.${note.status}`, present({ ...result, error }), { recovered: true });
  const events = story.log.after(0, Number.POSITIVE_INFINITY).map(({ event }) => event);
  // No journal has these events, so there is nothing to resume after.
  return present({ ...Transcript.fromEvents(events), cursor: undefined });
};
