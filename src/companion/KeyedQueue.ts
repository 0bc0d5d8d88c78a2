/** Runs the jobs that share a key one after another, in the order in which they came. */
export class KeyedQueue {
  readonly #last = new Map<string, Promise<unknown>>();

  run<A>(key: string, job: () => Promise<A>): Promise<A> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(job);
    const settled: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#last.get(key) === settled && this.#last.delete(key));
    this.#last.set(key, settled);
    return result;
  }
}
