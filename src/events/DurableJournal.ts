import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { EventsError, GatewayError, JournalUnavailable, NotFound } from "../domain/errors.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";

/**
 * Follows a run on the Gateway and gives `append` each event that `stored` lacks, up to the terminal one.
 * It is how a journal carries on with a run whose writer is gone, or that it has never seen.
 */
export type Narrate = (
  stored: ReadonlyArray<OpenClawEvent>,
  append: (event: OpenClawEvent) => void,
) => Effect.Effect<void, GatewayError | NotFound>;

/** Keeps runs' events beyond this process. When one is provided, runs are read from it and not from memory. */
export interface DurableJournalService {
  /**
   * Begins to write a run that this process has started. Neither function may block or throw: the run goes on
   * whatever the store does. `close` is called once, also when the run was given up without a terminal event.
   */
  readonly record: (ref: RunRef) => {
    readonly append: (event: OpenClawEvent) => void;
    readonly close: () => void;
  };
  /** Removes all of a session's runs, which have ended. */
  readonly erase: (sessionKey: string) => Effect.Effect<void, JournalUnavailable>;
  readonly locate: (runId: string) => Effect.Effect<RunRef | undefined, JournalUnavailable>;
  /** The result of a run whose terminal event is stored. */
  readonly recall: (runId: string) => Effect.Effect<RunResult | undefined, JournalUnavailable>;
  /** The stored events after a cursor, up to the terminal one. It fails before the first on a bad cursor or run. */
  readonly open: (
    ref: RunRef,
    after: string | undefined,
    narrate: Narrate,
  ) => Effect.Effect<Stream.Stream<OpenClawEvent, EventsError>, EventsError>;
}

/** What `SqlJournal.layer` provides, and a client's layer takes if it is there. */
export class DurableJournal extends Context.Tag("@openclaw/sdk/DurableJournal")<
  DurableJournal,
  DurableJournalService
>() {}
