// Reads and changes what the companion stores about a session.
import type { Host, SessionRecord } from "./Host.js";

/** A session keeps the endings of its latest runs, up to both of these bounds. */
const mostEndings = 2_000;
const mostCharsOfEndings = 500_000;

/** The stored record, or an empty one. A record of version 1 has no endings. */
export const recordOf = (host: Host, sessionKey: string): Required<SessionRecord> => ({
  sessionKey,
  confined: false,
  tools: [],
  latest: [],
  endings: [],
  ...host.read(sessionKey),
  version: 2,
});

/** Stores how a run ended, unless an ending is stored for it already. Returns the ending that stands. */
export function recordEnding(host: Host, sessionKey: string, runId: string, ending: string): string {
  const record = recordOf(host, sessionKey);
  const first = record.endings.find((one) => one.runId === runId);
  if (first) return first.ending;
  // This throws for a session that does not exist, whose record nothing would ever remove.
  host.placeOf(sessionKey);
  const endings = [...record.endings, { runId, ending }].slice(-mostEndings);
  let chars = endings.reduce((sum, one) => sum + one.ending.length, 0);
  while (chars > mostCharsOfEndings) chars -= endings.shift()?.ending.length ?? 0;
  host.write({ ...record, endings });
  return ending;
}
