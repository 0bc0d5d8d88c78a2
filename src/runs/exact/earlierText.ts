// Without the companion, the model reads a session's earlier messages as the Gateway stored them, with masks.
import { exactCopyDigest, withoutShellHint } from "../../domain/additions.js";
import { runIdOfTurn } from "../../domain/ids.js";
import { stripMarks } from "../../domain/marks.js";
import { countMasks, unmask } from "../../domain/masks.js";
import type { HistoryRow } from "../../protocol/generated/types.js";
import { blocksOf, runStartedBy, textOf } from "../../resources/rows.js";
import { asGatewayReads } from "../start/prompt.js";
import type { ExactTexts } from "./ExactTexts.js";

/** More would crowd the conversation itself out of the model's context. */
const mostChars = 200_000;
/** Of a longer message, only the masked lines are sent again. */
const mostWholeChars = 8_000;

/** Stricter than `countMasks`, so that Markdown's stars and a writer's ellipsis raise no warning. */
const mask = /(?:[=:]|--[\w-]{1,40}|Bearer)\s{0,80}\\?["'`]?\*{3}(?![*\p{L}])|…redacted…|[\w-]{6}…[\w=-]{4}/u;

const storedText = (row: HistoryRow): string => stripMarks(withoutShellHint(textOf(row)));
const hasMaskedCall = (row: HistoryRow): boolean =>
  blocksOf(row).some(
    (block) => block.type === "toolCall" && mask.test(JSON.stringify(block.arguments ?? {})),
  );
const isSpeech = ({ role }: HistoryRow): boolean => role === "user" || role === "assistant";

/** Whether the Gateway may have masked what a person or the model wrote in this row. */
export const mayBeMasked = (row: HistoryRow): boolean =>
  isSpeech(row) && (countMasks(textOf(row)) > 0 || hasMaskedCall(row));

function sectionOf({ role }: HistoryRow, stored: string, exact: string): string {
  const digest = exactCopyDigest(stored);
  const whose = `${role === "user" ? "The user's" : "Your"} earlier message${digest ? ` (exact-${digest})` : ""}`;
  if (exact.length <= mostWholeChars) return `--- ${whose}, as it was written ---\n${exact}`;
  const intact = new Set(stored.split(/\r?\n/));
  const lines = exact.split(/\r?\n/).filter((line) => !intact.has(line));
  return `--- ${whose} that begins ${JSON.stringify(exact.slice(0, 60))}: its masked lines, as they were written ---\n${lines.join("\n")}`;
}

export interface EarlierText {
  /** The masked messages that this client knows, as they were written. It is empty if there are none. */
  readonly text: string;
  /** Some masked text is not in it. */
  readonly isPartial: boolean;
}

export function earlierText(rows: ReadonlyArray<HistoryRow>, known: ExactTexts): EarlierText {
  const sections: Array<string> = [];
  const unused = new Map<string, Array<string>>();
  let [room, isPartial] = [mostChars, false];
  for (const row of rows.filter(mayBeMasked).reverse()) {
    const stored = storedText(row);
    isPartial ||= hasMaskedCall(row);
    if (countMasks(stored) === 0) continue;
    const runId = runIdOfTurn(runStartedBy(row) ?? row.__openclaw?.runId ?? "");
    const texts = unused.get(runId) ?? [...(known.get(runId)?.texts ?? [])];
    unused.set(runId, texts);
    // Two messages of a run can differ only under their masks, so each text is used once, in order.
    const at = texts.findLastIndex((text) => unmask(stored, asGatewayReads(text)) !== undefined);
    const [exact] = at < 0 ? [] : texts.splice(at, 1);
    if (exact === undefined) isPartial ||= mask.test(stored);
    else if (countMasks(stored) > countMasks(exact)) {
      const section = sectionOf(row, stored, exact);
      if (section.length > room) isPartial = true;
      else {
        room -= section.length;
        sections.unshift(section);
      }
    }
  }
  return { text: sections.join("\n\n"), isPartial };
}
