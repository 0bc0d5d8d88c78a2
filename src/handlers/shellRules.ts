import { feedsPrompts, isWithin } from "../companion/protocol.js";
import type { ApprovalRequest } from "../domain/Approval.js";
import type { Reading, SimpleCommand } from "./shell.js";

/** A rule's answer. `open` leaves the request to the fallback; `part` names what no rule covers. */
export type Verdict =
  | { readonly _tag: "allow"; readonly inside?: ReadonlyArray<string> }
  | { readonly _tag: "deny" | "open"; readonly part: string };

export type Prefix = ReadonlyArray<string>;

const mostFolders = 64;

/** `/bin/rm` is `rm` to a rule that denies, but not to one that allows. */
const asDenied = ({ words: [name, ...rest] }: SimpleCommand): SimpleCommand["words"] => [
  name?.split("/").at(-1),
  ...rest,
];

const begins = (words: SimpleCommand["words"], prefix: Prefix): boolean =>
  prefix.every((word, at) => words[at] === word);

const mayBegin = (words: SimpleCommand["words"], prefix: Prefix): boolean => {
  const unknownAt = words.indexOf(undefined);
  return unknownAt >= 0 && begins(words, prefix.slice(0, unknownAt));
};

const resolve = (from: string, path: string): string => {
  const steps: Array<string> = [];
  for (const step of (path.startsWith("/") ? path : `${from}/${path}`).split("/")) {
    if (step === "..") steps.pop();
    else if (step !== "" && step !== ".") steps.push(step);
  }
  return `/${steps.join("/")}`;
};

export const mayWrite = ({ folder, workspace }: ApprovalRequest, path: string): boolean =>
  folder !== undefined && workspace !== undefined && isWithin(folder, path) && !feedsPrompts(workspace, path);

/** A denial, or that one cannot be ruled out. */
export const deniedPart = (
  { commands, unknown }: Reading,
  denied: ReadonlyArray<Prefix>,
): Verdict | undefined => {
  const find = (matches: typeof begins) =>
    commands.find((command) =>
      denied.some((prefix) => matches(command.words, prefix) || matches(asDenied(command), prefix)),
    );
  const [sure, unsure] = [find(begins)?.text, find(mayBegin)?.text ?? unknown];
  if (sure !== undefined) return { _tag: "deny", part: sure };
  return unsure !== undefined && denied.length > 0 ? { _tag: "open", part: unsure } : undefined;
};

/** Allows a command line only if every part of it is allowed. */
export const allowedParts = (
  { commands, writes, folders, unknown }: Reading,
  allowed: ReadonlyArray<Prefix>,
  request: ApprovalRequest,
  writesAllowed: boolean,
): Verdict => {
  const open = (part: string): Verdict => ({ _tag: "open", part });
  const stray =
    unknown ?? commands.find(({ words }) => !allowed.some((prefix) => begins(words, prefix)))?.text;
  if (stray !== undefined) return open(stray);
  const { folder, cwd } = request;
  if (folder === undefined || cwd === undefined)
    return writes.length + folders.length > 0
      ? open([...writes, ...folders][0] as string)
      : { _tag: "allow" };
  // Any `cd` may fail or be passed over, so the command may be in any of these.
  let places = [cwd];
  for (const next of folders)
    if (places.length <= mostFolders)
      places = [...new Set([...places, ...places.map((place) => resolve(place, next))])];
  const outside = places.length > mostFolders ? cwd : places.find((place) => !isWithin(folder, place));
  if (outside !== undefined) return open(`working in ${outside}`);
  const files = writes.flatMap((file) => places.map((place) => resolve(place, file)));
  const barred = files.find((file) => !writesAllowed || !mayWrite(request, file));
  return barred === undefined
    ? { _tag: "allow", inside: [...places.slice(1), ...files] }
    : open(`writing ${barred}`);
};
