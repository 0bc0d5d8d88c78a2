import { countMasks, restAfter, unmask } from "../../domain/masks.js";

/** What was heard of a message as the model wrote it, which the Gateway does not mask. */
export interface Heard {
  text: string;
  /** Its end may be missing. */
  cut: boolean;
  /** It came whole and not as a stream, with its white space changed. */
  readonly respaced: boolean;
}

/** The best text that there is for a message. */
export interface Wording {
  readonly text: string;
  readonly masked?: true;
  /** The Gateway keeps other words than the model wrote, masks apart. */
  readonly rewritten?: true;
  /** The Gateway may have taken tags out of the parts that are not code. */
  readonly stripped?: boolean;
}

const doubting = (text: string, stored: string): Wording =>
  countMasks(stored) > 0 ? { text, masked: true } : { text };

/** A stream is trimmed, so only the stored text has a message's outer white space. */
const padded = (text: string, stored: string): string =>
  stored.slice(0, stored.length - stored.trimStart().length) +
  text.trim() +
  stored.slice(stored.trimEnd().length);

/**
 * Chooses between a message's stored text and the text that was streamed. The streamed words win, because the stored
 * ones may be masked.
 */
export const chooseWording = (stored: string, blocks: number, heard: ReadonlyArray<Heard>): Wording => {
  for (const { text, respaced } of heard.filter(({ cut }) => !cut)) {
    if (text === stored.trim() && (blocks === 1 || !respaced)) return { text: stored };
    const filled = unmask(stored, text);
    // Between a message's blocks, the Gateway may put line breaks into what it sends.
    if (filled !== undefined) return { text: respaced || blocks > 1 ? filled : padded(text, stored) };
  }
  for (const { text, cut, respaced } of heard) {
    const rest = restAfter(stored, text);
    if (rest !== undefined && countMasks(stored) === 0) return { text: stored };
    if (rest !== undefined && !respaced)
      return /\*{3}|…/.test(rest) ? doubting(text + rest, stored) : { text: text + rest };
    // What is stored of a stopped answer can end before what was streamed does.
    if (rest === undefined && cut && !respaced && stored !== "" && text.startsWith(stored.trim()))
      return { text };
    if (rest === undefined && !cut && !respaced) return { text, rewritten: true };
  }
  return doubting(stored, stored);
};
