import { withoutTextMarks } from "./textMarks.js";

const mostMessages = 200;

/** Whole lines, so that a short message is not found inside another's words. */
const asLines = (text: string): string =>
  `\n${withoutTextMarks(text)
    .trim()
    .split("\n")
    .map((line) => line.trim())
    .join("\n")}\n`;

/**
 * The messages that the Gateway has accepted for a bound session, and that have not run yet.
 *
 * A message that waits behind a turn runs under a random id. No hook names both ids, and the message's row is stored
 * only after the hooks have run. But one hook has the message's id with its text, and the run's prompt has that text.
 */
export class Inbox {
  readonly #texts = new Map<string, string>();
  readonly #isOwn: (id: string) => boolean;

  /** `isOwn` tells the ids of the bound run's messages from those of strangers. */
  constructor(isOwn: (id: string) => boolean) {
    this.#isOwn = isOwn;
  }

  get ownIds(): ReadonlyArray<string> {
    return [...this.#texts.keys()].filter(this.#isOwn);
  }

  add(id: string, text: string): void {
    // Strangers cannot fill the inbox so that a steer is dropped. A steer's text is kept whatever the count.
    if (text.trim() !== "" && (this.#isOwn(id) || this.#texts.size < mostMessages))
      this.#texts.set(id, asLines(text));
  }

  remove(id: string): void {
    this.#texts.delete(id);
  }

  /** Takes out the message that a Gateway run answers. Returns its id, if it is one of the bound run's own. */
  take(runId: string, prompt: string): string | undefined {
    const id = this.#texts.has(runId) || this.#isOwn(runId) ? runId : this.find(asLines(prompt));
    if (id !== undefined) this.remove(id);
    return id !== undefined && this.#isOwn(id) ? id : undefined;
  }

  /** The longest text wins, as a stranger's message may quote a steer. Of two equal texts, the steer wins. */
  private find(prompt: string): string | undefined {
    const found = [...this.#texts].filter(([, text]) => prompt.includes(text));
    const weight = ([id, text]: [string, string]): number => 2 * text.length + Number(this.#isOwn(id));
    return found.sort((a, b) => weight(b) - weight(a))[0]?.[0];
  }
}
