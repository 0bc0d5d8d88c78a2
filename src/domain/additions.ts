// What the SDK appends to a prompt. None of it is the user's words, or counts when prompts are compared.

export const askForJson = "\n\nMake your last message one fenced ```json block that fits this JSON Schema:\n";

/** The digest tells apart two prompts that differ only where the Gateway masks them. */
export const exactCopyNote = (digest: string): string =>
  `\n\n(Parts of this message may be masked. The attached exact-${digest} files are its sender's own text, as written: where they differ, go by them.)`;

// A prompt that ends in a word such as "token:" gets the addition's first word masked.
const note = /\s+\S+ of this message may be masked\. The attached exact-([0-9a-f]+) files [^\n]*$/;
const jsonRequest =
  /\n\n\S+ your last message one (?:JSON value|fenced ```json block) that fits this JSON Schema:\n[^\n]*$/;

export const exactCopyDigest = (stored: string): string | undefined => note.exec(stored.slice(-400))?.[1];

export const withoutAdditions = (stored: string): string =>
  (exactCopyDigest(stored) ? stored.slice(0, -400) + stored.slice(-400).replace(note, "") : stored).replace(
    jsonRequest,
    "",
  );
