import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterFile } from "./afterFile.js";

/** An empty folder, removed when the test file ends. */
export function tempDir(): string {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "openclaw-test-")));
  afterFile(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
  return path;
}
