type Cleanup = () => unknown;

const cleanups: Cleanup[] = [];

/** Runs when the test file ends. Unlike `afterAll`, it can be called from inside a test. */
export const afterFile = (cleanup: Cleanup): void => void cleanups.push(cleanup);

export async function runCleanups(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}
