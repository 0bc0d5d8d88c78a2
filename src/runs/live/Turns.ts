import type { TurnRows } from "../story/Narrator.js";

/** The Gateway runs that make up one run: the first, and one for each repair. */
export class Turns {
  #id: string;
  #wireId: string;
  #sent: string | undefined;
  #everSent = false;
  #joined = false;
  readonly #ended: Array<TurnRows> = [];

  /** The turns that are over, oldest first. */
  readonly ended: ReadonlyArray<TurnRows> = this.#ended;

  constructor(runId: string) {
    this.#id = this.#wireId = runId;
  }

  /** The current turn's id, under which its message is sent and stored. */
  get id(): string {
    return this.#id;
  }

  /** The id that the current turn's frames carry. */
  get wireId(): string {
    return this.#wireId;
  }

  /** The id of the turn that the Gateway has, or may have. */
  get inFlight(): string | undefined {
    return this.#sent;
  }

  get everSent(): boolean {
    return this.#everSent;
  }

  /** Somebody else sent the first one. */
  get joined(): boolean {
    return this.#joined;
  }

  begin(id: string): void {
    this.#id = this.#wireId = id;
  }

  markSent(): void {
    this.#sent = this.#id;
    this.#everSent = true;
  }

  markJoined(): void {
    this.#joined = true;
  }

  followUnder(wireId: string): void {
    this.#wireId = wireId;
  }

  end(turn: TurnRows): void {
    this.#ended.push(turn);
  }

  /** No turn is left to stop. */
  close(): void {
    this.#sent = undefined;
  }
}
