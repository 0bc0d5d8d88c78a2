// Cuts a session's transcript into turns. A turn is one run of the Gateway's, and a run of ours has one or more.
import { isOwnRunId, runIdOfTurn, steerOf } from "../../domain/ids.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import type { History } from "../../resources/history.js";
import { isMarker, runStartedBy } from "../../resources/rows.js";

export interface Turn {
  /** The message that began it. A turn that the Gateway began by itself has none. */
  readonly prompt: HistoryRow | undefined;
  /** The id under which that message was sent. */
  readonly sentAs: string | undefined;
  /** The id in its frames and rows. The Gateway picks a random one for a message that had to wait. */
  wireId: string | undefined;
  /** What the agent and its tools stored. */
  readonly rows: Array<HistoryRow>;
  /** The same, with the steers that the turn took in, each in its place. */
  readonly rowsAndSteers: Array<HistoryRow>;
  /** What the Gateway said in the agent's place, or of a failure before any reply. */
  notice: HistoryRow | undefined;
  /** The Gateway is working on it. */
  active: boolean;
}

/** The run that a message belongs to, by the id under which it was sent: a prompt's, a repair's or a steer's. */
export const runIdOf = (sentAs: string): string => steerOf(sentAs)?.runId ?? runIdOfTurn(sentAs);

/** The Gateway masks the middle of a stored id that looks like a secret, and leaves the ids in frames alone. */
export const isSameId = (stored: string | undefined, wireId: string): boolean => {
  const [head = "", tail] = stored?.split("…") ?? [];
  return tail === undefined ? stored === wireId : wireId.startsWith(head) && wireId.endsWith(tail);
};

/** After a crash, the Gateway carries a turn on under a new id, from a message of its own making. */
export const isRecovery = (turn: Turn | undefined): boolean =>
  turn?.prompt?.provenance?.sourceTool === "main_session_restart_recovery";

/** A steer's row is stored a moment before the mark that says which turn took it in. */
export const isUnansweredSteer = ({ sentAs, wireId }: Turn): boolean =>
  steerOf(sentAs) !== undefined && wireId === undefined;

/** Whether an id can be the random one under which a waiting message ran. */
const isRandomId = (id: string): boolean => !id.startsWith("announce:") && !isOwnRunId(runIdOfTurn(id));

export const splitTurns = ({ rows, info, inFlightRunId }: History): ReadonlyArray<Turn> => {
  const turns: Array<Turn> = [];
  const byId = new Map<string | undefined, Turn>();
  const storedIds = new Set(rows.map((row) => row.__openclaw?.runId));

  const open = (prompt?: HistoryRow): Turn => {
    const sentAs = prompt && runStartedBy(prompt);
    const wireId = storedIds.has(sentAs) ? sentAs : undefined;
    const turn = { prompt, sentAs, wireId, rows: [], rowsAndSteers: [], notice: undefined, active: false };
    turns.push(turn);
    if (sentAs !== undefined) byId.set(sentAs, turn);
    return turn;
  };
  /** The turn for an id that is new: that of the last message if nothing has answered it, or else one of its own. */
  const turnFor = (wireId: string, mayAnswer: boolean): Turn => {
    const last = turns.at(-1);
    const answers =
      last && !last.wireId && !last.notice && (!last.prompt || (mayAnswer && isRandomId(wireId)));
    const turn = answers ? last : open();
    turn.wireId = wireId;
    byId.set(wireId, turn);
    return turn;
  };
  const add = (turn: Turn, row: HistoryRow): void => {
    // The turn goes on after these steers, so it has taken them in.
    const taken = turns.splice(turns.findLastIndex((one) => one === turn || !isUnansweredSteer(one)) + 1);
    turn.rowsAndSteers.push(...taken.flatMap(({ prompt }) => prompt ?? []), row);
    if (row.role !== "user") turn.rows.push(row);
  };

  for (const row of rows) {
    const { runId: wireId, steerTargetRunId, turnBoundary } = row.__openclaw ?? {};
    const last = turns.at(-1);
    const isFailureNotice = row.customType === "run-failed-before-reply";
    // The Gateway hides the prompt with which it wakes an agent, and shows another session's message as the agent's.
    const isUnprompted = turnBoundary === true || row.provenance !== undefined;
    if (row.role === "user") {
      const target = steerTargetRunId && (byId.get(steerTargetRunId) ?? last);
      if (target) add(target, row);
      else open(row);
    } else if (wireId === undefined && row.idempotencyKey !== undefined && byId.has(row.idempotencyKey)) {
      (byId.get(row.idempotencyKey) as Turn).notice ??= row;
    } else if (wireId === undefined && isUnprompted) open();
    else if (isFailureNotice || !isMarker(row)) {
      const turn = wireId === undefined ? last : (byId.get(wireId) ?? turnFor(wireId, !isUnprompted));
      if (turn && isFailureNotice) turn.notice ??= row;
      else if (turn) add(turn, row);
    }
  }

  if (info.hasActiveRun || inFlightRunId !== undefined) {
    // While a turn takes a steer in, the Gateway may name the steer as the run in flight.
    const id = steerOf(inFlightRunId) && !byId.has(inFlightRunId) ? undefined : inFlightRunId;
    const known = (wireId: string): Turn | undefined =>
      turns.findLast((turn) => turn.sentAs === wireId || isSameId(turn.wireId, wireId));
    const turn = id === undefined ? turns.at(-1) : (known(id) ?? turnFor(id, true));
    if (turn) turn.active = true;
  }
  return turns;
};

/** What a session holds of one message that was sent, and of the turn that it began. */
export interface SentTurn extends Pick<Turn, "prompt" | "wireId" | "notice"> {
  readonly id: string;
  readonly history: History;
  readonly rows: ReadonlyArray<HistoryRow>;
  /** The turn after it. */
  readonly next: Turn | undefined;
  /** The message, if it has not run: `queued`, `cancelled`, or `interrupted` by a crash. */
  readonly pending: NonNullable<History["pending"]>["items"][number] | undefined;
}

export const sentTurn = (history: History, turns: ReadonlyArray<Turn>, id: string): SentTurn => {
  const at = turns.findLastIndex(({ sentAs }) => sentAs === id);
  const { prompt, wireId, notice, rows = [] } = turns[at] ?? {};
  const next = prompt && turns.slice(at + 1).find((turn) => !isUnansweredSteer(turn));
  const pending = history.pending?.items.find(({ runId }) => runId === id);
  return { id, history, prompt, wireId, notice, rows, next, pending };
};

/** Whether the Gateway has taken a message. A steer that a turn took in begins no turn, but has its row. */
export const wasAccepted = ({ id, pending, history }: SentTurn): boolean =>
  pending !== undefined ||
  history.inFlightRunId === id ||
  history.rows.some((row) => runStartedBy(row) === id);

/** Whether a turn whose prompt a reset or a compaction has taken out of view has left a trace in its session. */
export const leftTrace = ({ id, prompt, pending, history: { info, rows } }: SentTurn): boolean =>
  prompt === undefined &&
  pending === undefined &&
  ((info.lastRunId?.startsWith(id) === true && info.status === "done") ||
    rows.some((row) => row.__openclaw?.runId?.startsWith(id) && !isMarker(row)));
