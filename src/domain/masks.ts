/** What the Gateway stores in place of text that looks like a secret: stars, or its two ends around an ellipsis. */
const likelyMask = /\*\*\*|…redacted…|\S{6}…[^\s"]{4}|[=:]\s*["'`]?[^\n"]{6}…[^\n"]{4}/g;
const anyMask = /(\*{3,}|…redacted…|…)/;

/** No field says that a text was masked, so a writer's own `***` counts too. */
export const countMasks = (stored: string): number =>
  stored.includes("***") || stored.includes("…") ? (stored.match(likelyMask)?.length ?? 0) : 0;

export const withoutSpace = (text: string): string => text.replace(/\s+/g, "");

/** The index that lies `count` characters after `from`, white space not counted. */
const skip = (text: string, from: number, count: number): number => {
  let at = from;
  for (let left = count; left > 0 && at < text.length; at++) if (!/\s/.test(text[at] as string)) left--;
  return at;
};

/** Literal pieces at the even places, and the masks between them. */
const partsOf = (stored: string): ReadonlyArray<string> => stored.split(anyMask);

/** The stored text with its masks filled in from `known`, if both are one text but for masks and spacing. */
export const unmask = (stored: string, known: string): string | undefined => {
  const parts = partsOf(stored);
  const solid = withoutSpace(known);
  let [text, at, index] = ["", 0, 0];
  for (let place = 0; place < parts.length; place += 2) {
    const part = parts[place] as string;
    const piece = withoutSpace(part);
    const isLast = place === parts.length - 1;
    const found = place === 0 ? 0 : isLast ? solid.length - piece.length : solid.indexOf(piece, at + 1);
    if (found < at || !solid.startsWith(piece, found)) return undefined;
    const hiddenEnd = skip(known, index, found - at);
    text += known.slice(index, hiddenEnd).trimStart() + part;
    index = skip(known, hiddenEnd, piece.length);
    at = found + piece.length;
  }
  return at === solid.length ? text : undefined;
};

/** Fewer matching characters after a mask could be part of what it hides. */
const sureOverlap = 8;

/** What the stored text has after `start`, if it begins with that, but for masks and spacing. */
export const restAfter = (stored: string, start: string): string | undefined => {
  const parts = partsOf(stored);
  const solid = withoutSpace(start);
  for (let [place, at] = [0, 0]; place < parts.length; place += 2) {
    const part = parts[place] as string;
    const piece = withoutSpace(part);
    const found = place === 0 ? 0 : piece === "" ? -1 : solid.indexOf(piece.slice(0, sureOverlap), at + 1);
    if (found < 0) return parts.slice(place - 1).join("");
    if (piece.startsWith(solid.slice(found)))
      return part.slice(skip(part, 0, solid.length - found)) + parts.slice(place + 1).join("");
    if (!solid.startsWith(piece, found)) return undefined;
    at = found + piece.length;
  }
  return undefined;
};

/**
 * For a reader who cannot take text back: what to add to `shown` now that the whole message is `text`. It is
 * `undefined` if the message changed in more than spacing and masks, and so must be shown again.
 */
export const textToAppend = (shown: string, text: string): string | undefined => {
  if (shown === "") return text;
  const [start, whole] = [shown.trimStart(), text.trimStart()];
  if (whole.startsWith(start)) return whole.slice(start.length);
  if (whole === "" || unmask(shown, whole) !== undefined || unmask(whole, shown) !== undefined) return "";
  return restAfter(whole, shown);
};
