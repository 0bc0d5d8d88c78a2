type Cleanup = () => unknown;

const cleanups: Cleanup[] = [];

/** Runs when the test file ends. Unlike `afterAll`, it can be called from inside a test. */
export const afterFile = (cleanup: Cleanup): void => void cleanups.push(cleanup);

/** Test files share their modules, so what a helper remembers has to end with the file. */
export function oncePerFile<A>(make: () => A): () => A {
  let made: A | undefined;
  const forget = () => {
    made = undefined;
  };
  return () => {
    if (made === undefined) afterFile(forget);
    made ??= make();
    return made;
  };
}

export async function runCleanups(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}
