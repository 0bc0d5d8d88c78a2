import { runIdOfTurn, steerOf } from "../../domain/ids.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { beginsTurn, isRecovery, type StoredTurn } from "../../resources/history.js";
import { isMarker, runStartedBy, storedAt } from "../../resources/rows.js";

/** A Gateway run that a turn caused: the agent going on after a sub-agent or a command, or a steer that came late. */
export interface Sequel {
  id: string | undefined;
  readonly rows: Array<HistoryRow>;
  notice: HistoryRow | undefined;
}

/** What can cause one. */
export interface Causes {
  readonly runId: string;
  readonly childIds: ReadonlyArray<string>;
  /** Until when, by the Gateway's clock, a wake is taken to be for one of the run's commands. */
  readonly wakesUntil: number;
}

export interface Sequels {
  readonly sequels: ReadonlyArray<Sequel>;
  /** The first message after the turn that is no steer of its run. */
  readonly next: HistoryRow | undefined;
}

export const namesChild = (wireId: string, { childIds }: Pick<Causes, "childIds">): boolean =>
  childIds.some((id) => wireId.includes(id));

export const sequelsOf = (turn: StoredTurn, causes: Causes): Sequels => {
  const { rows } = turn.history;
  const sequels: Array<Sequel> = [];
  let next: HistoryRow | undefined;
  // The turn itself, and somebody else's, are read into a sequel that is not kept.
  const passOver = (id?: string): Sequel => ({ id, rows: [], notice: undefined });
  const keep = (id?: string): Sequel => sequels[sequels.push(passOver(id)) - 1] as Sequel;
  let current = passOver();
  for (const row of turn.prompt ? rows.slice(rows.indexOf(turn.prompt) + 1) : []) {
    const wireId = row.__openclaw?.runId;
    if (row.role === "user") {
      if (!beginsTurn(row)) continue;
      const sentAs = runStartedBy(row);
      const isSteer = steerOf(sentAs)?.runId === causes.runId;
      if (!isSteer) next ??= row;
      if (!isSteer && (isRecovery(row) || runIdOfTurn(sentAs ?? "") === causes.runId)) break;
      current = isSteer ? keep() : passOver();
      continue;
    }
    if (wireId !== undefined && current.id !== undefined && wireId !== current.id) {
      const isWake = row.__openclaw?.turnBoundary === true;
      // An announcement that had to wait for the session runs under a random id.
      const isQueued = !isWake && !wireId.startsWith("announce:") && sequels.length < causes.childIds.length;
      const isOwn =
        namesChild(wireId, causes) || isQueued || (isWake && !next && storedAt(row) <= causes.wakesUntil);
      current = isOwn ? keep(wireId) : passOver(wireId);
    }
    current.id ??= wireId;
    if (row.customType === "run-failed-before-reply") current.notice = row;
    else if (!isMarker(row) && wireId !== undefined) current.rows.push(row);
  }
  return { sequels, next };
};
