/** The breaking differences between the generated client and Gateway 2026.9.6. The drift test fails on any other. */
export const knownDifferences: ReadonlyArray<string> = [
  "method assistant.media.get: removed",
  "method sessions.compaction.branch: removed",
  "method sessions.compaction.list: removed",
  "method sessions.compaction.restore: removed",
];
