// What the SDK appends to a prompt. None of it is the user's words, or counts when prompts are compared.
import { splitFiles } from "./attachedFiles.js";

export const askForJson = "\n\nMake your last message one fenced ```json block that fits this JSON Schema:\n";

/** Said once in a guarded session, where the Gateway refuses these forms without asking anybody. */
export const shellHint =
  "\n\n(Note on exec, from the app: redirections such as 2>&1, heredocs, $VAR, $(...), loops, cd, export, source and python -m are refused. Use plain commands, pipes, && and the workdir and env arguments, or write a script file and run it.)";

// As below, its first word may be masked.
const hint = /\s+\S+ on exec, from the app: [^\n]*run it\.\)/;

export const withoutShellHint = (stored: string): string =>
  stored.includes(" on exec, from the app: ")
    ? stored.slice(0, -300) + stored.slice(-300).replace(hint, "")
    : stored;

/** The digest tells apart two prompts that differ only where the Gateway masks them. */
export const exactCopyNote = (digest: string): string =>
  `\n\n(Parts of this message may be masked. The attached exact-${digest} files are its sender's own text, as written: where they differ, go by them.)`;

// A prompt that ends in a word such as "token:" gets the addition's first word masked.
const note = /\s+\S+ of this message may be masked\. The attached exact-([0-9a-f]+) files [^\n]*$/;
const jsonRequest =
  /\n\n\S+ your last message one (?:JSON value|fenced ```json block) that fits this JSON Schema:\n[^\n]*$/;

export const exactCopyDigest = (stored: string): string | undefined =>
  note.exec(withoutShellHint(stored).slice(-400))?.[1];

/** A stored prompt as the user's own words, and the files that came with them. */
export const splitPrompt = (stored: string): ReturnType<typeof splitFiles> => {
  const text = withoutShellHint(stored);
  return splitFiles((text.slice(0, -400) + text.slice(-400).replace(note, "")).replace(jsonRequest, ""));
};

export const withoutAdditions = (stored: string): string => splitPrompt(stored).text;
