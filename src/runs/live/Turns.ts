/** Which of a run's turns the client is following. */
export class Turns {
  #id: string;
  #wireId: string;
  #continuation: string | undefined;
  #going = false;
  #everSent = false;

  constructor(runId: string) {
    this.#id = this.#wireId = runId;
  }

  /** The id under which the prompt, or the latest repair, is sent and stored. */
  get id(): string {
    return this.#id;
  }

  /** The id that the frames of that message's turn carry. */
  get wireId(): string {
    return this.#wireId;
  }

  /** The id of the frames that become events: that turn's, or a later one's that the Gateway began for the run. */
  get speaking(): string {
    return this.#continuation ?? this.#wireId;
  }

  /** The id of the turn that the Gateway has, or may have. */
  get inFlight(): string | undefined {
    return this.#going ? (this.#continuation ?? this.#id) : undefined;
  }

  get everSent(): boolean {
    return this.#everSent;
  }

  begin(id: string, wireId = id): void {
    [this.#id, this.#wireId, this.#continuation] = [id, wireId, undefined];
  }

  continueUnder(wireId: string): void {
    this.#continuation = wireId;
  }

  markSent(): void {
    this.#going = true;
    this.#everSent = true;
  }

  /** No turn is left to stop. */
  close(): void {
    this.#going = false;
  }
}
