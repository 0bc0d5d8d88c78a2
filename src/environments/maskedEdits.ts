import { countMasks } from "../domain/masks.js";

/** Fewer characters before a mask could be the start of any line, as in a comment or in bold Markdown. */
const leastLead = 4;
const leadChars = 24;
/** Keeps the search quick in a file that is full of stars. */
const mostMasksPerFile = 200;

/** Whether an added line has a mask where a removed line, after the same words, had other text. */
function hidesText(lines: ReadonlyArray<string>): boolean {
  const removed = lines.filter((line) => line.startsWith("-")).join("\n");
  const masked = lines
    .filter((line) => line.startsWith("+") && countMasks(line) > 0)
    .slice(0, mostMasksPerFile);
  return masked.some((line) =>
    [...line.matchAll(/(?<!\*)\*\*\*(?!\*)|…/g)].slice(0, 20).some(({ 0: mask, index }) => {
      const lead = line.slice(Math.max(1, index - leadChars), index).trimStart();
      return lead.length >= leastLead && removed.includes(lead) && !removed.includes(lead + mask);
    }),
  );
}

/** The files in which a patch turns text into a mask, as happens when an agent writes back what it read masked. */
export const maskedEdits = (patch: string): ReadonlyArray<string> =>
  countMasks(patch) === 0
    ? []
    : patch.split(/(?<=\n)(?=diff --git )/).flatMap((section) => {
        const header = /\n\+\+\+ "?b\/([^\n]*?)"?\t?\n/.exec(section);
        const lines = header ? section.slice(header.index + header[0].length).split("\n") : [];
        return hidesText(lines) ? (header?.[1] ?? []) : [];
      });
