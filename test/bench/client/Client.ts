/** What every client in the comparison can do. */
export interface Client {
  /** Starts a run in a new session, and passes on each piece of its text until the run has ended. */
  read(prompt: string, onText: (piece: string) => void): Promise<void>;
  /** Makes low-level calls, one after another. */
  call(count: number): Promise<void>;
  close(): Promise<void>;
}

/** What only this SDK can do, because it keeps a run's events. */
export interface ReplayingClient extends Client {
  start(prompt: string): Promise<string>;
  /** Reads a run from its start, however far it has got. */
  follow(runId: string, onText: (piece: string) => void): Promise<void>;
}

export interface Address {
  readonly url: string;
  readonly token: string;
}
