import { makeSecrets, type Secrets } from "../gateway/secrets.js";
/** What is masked in one run alone, on top of its client's credentials. */
export class RunSecrets {
  #answers: Secrets | undefined;
  #lease: Secrets | undefined;

  /** The question's tool repeats the answer in its result, and so may the agent. It is masked at any length. */
  readonly addAnswer = (answer: string): void => {
    this.#answers ??= makeSecrets([]);
    this.#answers.add(answer);
  };

  readonly addOfLease = (secret: string): void => {
    this.#lease ??= makeSecrets([]);
    this.#lease.add(secret);
  };

  get isEmpty(): boolean {
    return this.#answers === undefined && this.#lease === undefined;
  }

  /** This and `redactContent` work as the connection's functions of the same names do. */
  redact(text: string): string {
    return this.redactContent(this.#lease?.redact(text) ?? text);
  }

  redactContent(text: string): string {
    const rest = this.#lease?.redactContent(text) ?? text;
    return this.#answers?.redact(rest) ?? rest;
  }

  unfinished(text: string): number {
    return Math.max(this.#lease?.unfinished(text) ?? 0, this.#answers?.unfinished(text, 1) ?? 0);
  }
}
