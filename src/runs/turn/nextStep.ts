import * as Either from "effect/Either";
import { turnIdOf } from "../../domain/ids.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { runStartedBy } from "../../resources/rows.js";
import type { Output } from "../output/repair.js";
import { type Ending, failed, timedOut } from "../record/verdict.js";

const defaultOutputRetries = 2;

/** What is known when a turn has ended. */
export interface TurnFacts {
  readonly runId: string;
  /** How many turns the run has had, this one included. */
  readonly count: number;
  readonly ending: Ending;
  /** The row that begins whatever came next in the session. */
  readonly next: HistoryRow | undefined;
  /** The answer as the run's schema reads it, if the run has one. */
  readonly output: Either.Either<Output<unknown>, ReadonlyArray<string>> | undefined;
  readonly outputRetries: number | undefined;
  /** False for a client that found the run ended: looking sends nothing. */
  readonly maySend: boolean;
  readonly leftMs: number | undefined;
}

export type Step =
  | { readonly _tag: "finish"; readonly ending: Ending; readonly json?: unknown }
  /** Another process has sent the next turn. */
  | { readonly _tag: "adopt"; readonly turnId: string }
  | { readonly _tag: "repair"; readonly turnId: string; readonly errors: ReadonlyArray<string> };

/** What follows a turn. */
export const nextStep = ({
  runId,
  count,
  ending,
  next,
  output,
  outputRetries = defaultOutputRetries,
  maySend,
  leftMs,
}: TurnFacts): Step => {
  if (ending.status !== "completed" || ending.successor) return { _tag: "finish", ending };
  const turnId = turnIdOf(runId, count);
  if (next && runStartedBy(next) === turnId) return { _tag: "adopt", turnId };
  if (output === undefined || Either.isRight(output))
    return { _tag: "finish", ending, json: output?.right.json };
  // Once somebody else has spoken in the session, a correction would be out of place.
  if (count > outputRetries || next) {
    const message = `The answer does not fit the output schema: ${output.left.join("; ")}`;
    return { _tag: "finish", ending: { ...ending, ...failed("output_invalid", message, true) } };
  }
  if (!maySend) return { _tag: "finish", ending };
  if (leftMs !== undefined && leftMs <= 0) return { _tag: "finish", ending: timedOut };
  return { _tag: "repair", turnId, errors: output.left };
};
