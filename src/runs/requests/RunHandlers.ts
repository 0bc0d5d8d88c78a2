import type * as Context from "effect/Context";
import type { OutputSchema } from "../../domain/shape.js";
import { present } from "../../domain/values.js";
import type { AnyAppTool } from "../../handlers/AppTool.js";
import type { OnApproval, OnQuestion } from "../../handlers/handlers.js";

/** The handlers, tools and output schema that a caller gives to a run. */
export interface HandlerSet {
  readonly onApproval?: OnApproval | undefined;
  readonly onQuestion?: OnQuestion | undefined;
  /**
   * Set by a caller who starts or attaches to the run. A question without a handler is then cancelled, and not left for
   * another client to answer.
   */
  readonly answersForRun?: true;
  /** The caller gave a question handler. */
  readonly asksQuestions?: boolean | undefined;
  /** The tools that the approval handler's rules count on being asked about. */
  readonly deniedTools?: ReadonlyArray<string> | undefined;
  readonly tools?: ReadonlyArray<AnyAppTool> | undefined;
  /** What the tools need. */
  readonly services?: Context.Context<never> | undefined;
  /**
   * When the caller attached with tools. Tool calls go to the caller who attached last, even while the starter is still
   * there.
   */
  readonly attachedAt?: number | undefined;
  readonly output?: OutputSchema<unknown> | undefined;
  readonly outputRetries?: number | undefined;
}

/** The handlers that a run has in this client. */
export class RunHandlers {
  #current: HandlerSet | undefined;
  readonly #listeners = new Set<() => void>();

  /** Absent for a run that this client only looks at. */
  get current(): HandlerSet | undefined {
    return this.#current;
  }

  /** Replaces what is given, and keeps the rest. */
  replace(given: HandlerSet): void {
    this.#current = { ...this.#current, ...present(given) };
    for (const listener of this.#listeners) listener();
  }

  /** A caller who joins by a key brings handlers only to a run that has none. */
  fill(given: HandlerSet): void {
    if (this.#current === undefined) this.replace(given);
  }

  onChange(listener: () => void): void {
    this.#listeners.add(listener);
  }
}
