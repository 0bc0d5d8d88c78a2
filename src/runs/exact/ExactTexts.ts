const mostRuns = 2_000;
const mostChars = 2_000_000;

/** What this client knows of one run. */
interface Known {
  /** Its prompt and its messages as they were written, if the Gateway masked any of them. */
  readonly texts: ReadonlyArray<string>;
  /** Nothing in its session was masked when it ended, so the next run need not look. */
  readonly leftSessionWhole: boolean;
}

const sizeOf = (known: Known | undefined): number =>
  known?.texts.reduce((sum, text) => sum + text.length, 0) ?? 0;

/** The exact text of this client's latest runs, for later turns of sessions in which the Gateway masks it. */
export class ExactTexts {
  readonly #byRun = new Map<string, Known>();
  #chars = 0;

  get(runId: string | null | undefined): Known | undefined {
    return this.#byRun.get(runId ?? "");
  }

  set(runId: string, known: Known): void {
    this.#delete(runId);
    this.#byRun.set(runId, known);
    this.#chars += sizeOf(known);
    for (const oldest of this.#byRun.keys()) {
      if (this.#chars <= mostChars && this.#byRun.size <= mostRuns) return;
      this.#delete(oldest);
    }
  }

  #delete(runId: string): void {
    this.#chars -= sizeOf(this.#byRun.get(runId));
    this.#byRun.delete(runId);
  }
}
