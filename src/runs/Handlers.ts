import { present } from "../domain/values.js";
import type { OnApproval, OnQuestion } from "../handlers/handlers.js";
import type { OutputSchema } from "./turn/output.js";
/** What a caller who answers for a run brings to it. */
export interface HandlerSet {
  readonly onApproval?: OnApproval | undefined;
  readonly onQuestion?: OnQuestion | undefined;
  /** Set by one who starts or attaches: a question that has no handler is then cancelled, not left to others. */
  readonly answersForRun?: true;
  /** The caller gave a question handler. */
  readonly asksQuestions?: boolean | undefined;
  /** The tools that the approval handler's rules count on being asked about. */
  readonly deniedTools?: ReadonlyArray<string> | undefined;
  readonly output?: OutputSchema<unknown> | undefined;
  readonly outputRetries?: number | undefined;
}

/** Who answers for a run in this client. */
export class Handlers {
  #current: HandlerSet | undefined;
  #onChange = (): void => {};

  /** Absent for a run that this client only looks at. */
  get current(): HandlerSet | undefined {
    return this.#current;
  }

  /** Replaces what is given, and keeps the rest. */
  replace(given: HandlerSet): void {
    this.#current = { ...this.#current, ...present(given) };
    this.#onChange();
  }

  /** One who joins by a key takes over only from nobody. */
  fill(given: HandlerSet): void {
    if (this.#current === undefined) this.replace(given);
  }

  onChange(listener: () => void): void {
    this.#onChange = listener;
  }
}
