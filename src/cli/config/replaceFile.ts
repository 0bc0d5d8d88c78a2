import { chmodSync, chownSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";

/** Replaces a file's text in one step, so that a crash cannot leave half of it. Its mode, its owner and links to it stay. */
export const replaceFile = (path: string, text: string): void => {
  const file = realpathSync(path);
  const { mode, uid, gid } = statSync(file);
  if ((mode & 0o200) === 0) throw new Error(`${path} is read-only. Make it writable, and run this again.`);
  const draft = `${file}.${process.pid}.tmp`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    chownSync(draft, uid, gid);
    chmodSync(draft, mode);
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
};
