import { feedsPrompts, isWithin } from "../companion/protocol.js";
import type { ApprovalRequest } from "../domain/Approval.js";
import { begins, isDenied, mayBeDenied, type Prefix } from "./deniedCommands.js";
import type { Reading, SimpleCommand } from "./shell.js";

/** A rule's answer. `open` leaves the request to the fallback; `part` names what no rule covers. */
export type RuleVerdict =
  | { readonly _tag: "allow"; readonly inside?: ReadonlyArray<string> }
  | { readonly _tag: "deny" | "open"; readonly part: string };

/** The most that the companion checks for one request. */
const mostPaths = 1000;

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
): RuleVerdict | undefined => {
  const find = (matches: typeof isDenied): string | undefined =>
    commands.find(({ words }) => denied.some((prefix) => matches(words, prefix)))?.text;
  const [sure, unsure] = [find(isDenied), find(mayBeDenied) ?? unknown];
  if (sure !== undefined) return { _tag: "deny", part: sure };
  return unsure !== undefined && denied.length > 0 ? { _tag: "open", part: unsure } : undefined;
};

/** Allows a command line only if every part of it is allowed. */
export const allowedParts = (
  { commands, writes, folders, unknown }: Reading,
  allowed: ReadonlyArray<Prefix>,
  request: ApprovalRequest,
  writesAllowed: boolean,
): RuleVerdict => {
  const open = (part: string): RuleVerdict => ({ _tag: "open", part });
  const isAllowed = (words: SimpleCommand["words"]): boolean =>
    words[0] === "cd" || allowed.some((prefix) => begins(words, prefix));
  const stray = unknown ?? commands.find(({ words }) => !isAllowed(words))?.text;
  if (stray !== undefined) return open(stray);
  const { folder, cwd } = request;
  const named = [...folders, ...writes];
  if (folder === undefined || cwd === undefined)
    return named[0] === undefined
      ? { _tag: "allow" }
      : open(writes.size > 0 ? `writing ${named.at(-1)}` : `working in ${named[0]}`);
  const outside = [".", ...folders].map((path) => resolve(cwd, path)).find((path) => !isWithin(folder, path));
  if (outside !== undefined) return open(`working in ${outside}`);
  const barred = [...writes]
    .map((path) => resolve(cwd, path))
    .find((file) => !writesAllowed || !mayWrite(request, file));
  if (barred !== undefined) return open(`writing ${barred}`);
  // The companion follows the links in these. After a link, `..` may lead to its own parent or to that of its target.
  const inside = named.flatMap((path) => [
    resolve(cwd, path),
    path.startsWith("/") ? path : `${cwd}/${path}`,
  ]);
  return inside.length > mostPaths
    ? open("so many folders and files")
    : { _tag: "allow", inside: [...new Set(inside)] };
};
