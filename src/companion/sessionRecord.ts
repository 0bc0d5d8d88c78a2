// Reads and changes what the companion stores about a session.
import type { Host, SessionRecord } from "./Host.js";
import type { BindParams, PlacedTool } from "./protocol.js";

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

/** Keeps each tool in the slot that it had, as long as there are slots to spare. */
function place(
  wanted: NonNullable<BindParams["tools"]>,
  earlier: ReadonlyArray<PlacedTool>,
  declared: ReadonlyArray<string>,
): ReadonlyArray<PlacedTool> {
  const slots = declared.filter((name) => /^app_\d+$/.test(name));
  const own = wanted.map(({ name }) =>
    declared.includes(name) && !slots.includes(name)
      ? name
      : earlier.find((tool) => tool.name === name && slots.includes(tool.shownAs))?.shownAs,
  );
  const wasUsed = (slot: string): number => Number(earlier.some(({ shownAs }) => shownAs === slot));
  const free = slots.filter((slot) => !own.includes(slot)).sort((a, b) => wasUsed(a) - wasUsed(b));
  return wanted.map((tool, at) => {
    const shownAs = own[at] ?? free.shift();
    if (shownAs === undefined) throw new Error("the run has more tools than the manifest has slots");
    return { ...tool, shownAs };
  });
}

/** Gives a run's tools their slots, and stores what must outlast the run: those slots, and that the session is confined. */
export function recordBinding(host: Host, params: BindParams): ReadonlyArray<PlacedTool> | undefined {
  const record = recordOf(host, params.sessionKey);
  const tools = params.tools && place(params.tools, record.tools, host.declared);
  const latest = tools?.map(({ shownAs }) => shownAs) ?? [];
  const kept = record.tools.filter(({ shownAs }) => !latest.includes(shownAs));
  const confined = params.confine || record.confined;
  const changed = { ...record, confined, tools: [...kept, ...(tools ?? [])], latest };
  if (JSON.stringify(changed) !== JSON.stringify(record)) host.write(changed);
  return tools;
}
