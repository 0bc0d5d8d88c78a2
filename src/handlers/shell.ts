import type { AndOr, Command, Redirect, SyntaxNode, Word, WordPart } from "unbash";
import { type Context, evaluatesArguments, isPlainEverywhere, isPortable, oddSpacing } from "./shellForms.js";

export type Parser = Pick<typeof import("unbash"), "parse" | "forEachChild">;

export interface SimpleCommand {
  readonly text: string;
  /** A word that only the shell can know is `undefined`. */
  readonly words: ReadonlyArray<string | undefined>;
}

/** What a command line would do, as far as its text tells. A path that is not absolute starts where the line does. */
export interface Reading {
  readonly commands: Array<SimpleCommand>;
  /** The files that it may redirect into. */
  readonly writes: Set<string>;
  /** The folders that it may change to and then work in. */
  readonly folders: Set<string>;
  /** The first part whose effect cannot be known before it runs. */
  unknown?: string;
}

/** The folders that the shell may be in. */
type Folders = ReadonlyArray<string>;

/** Where the shell may be after a part of the line, if that part succeeded and if it failed. */
interface After {
  readonly success: Folders;
  readonly failure: Folders;
}

interface Scope extends Context {
  readonly inLoop?: boolean | undefined;
}

const start = ".";
const mostFolders = 64;
const union = (...all: ReadonlyArray<Folders>): Folders => [...new Set(all.flat())];
const either = (folders: Folders): After => ({ success: folders, failure: folders });
const join = (folder: string, path: string): string =>
  path.startsWith("/") || folder === start ? path : `${folder}/${path}`;

const isFixed = (part: WordPart): boolean =>
  part.type === "Literal" ||
  part.type === "SingleQuoted" ||
  (part.type === "DoubleQuoted" && part.parts.every(isFixed));

const fixedText = (word: Word | undefined): string | undefined =>
  // zsh expands a leading `=`, also after empty quotes.
  word && !/^(""|'')*(~|=.)/.test(word.text) && (word.parts ?? []).every(isFixed) ? word.value : undefined;

export const readShell = ({ parse, forEachChild }: Parser, source: string, onWindows: boolean): Reading => {
  const reading: Reading = { commands: [], writes: new Set(), folders: new Set() };
  const unquoted = source.split("");
  const substitutions: Array<SyntaxNode> = [];
  let visited: Folders = [start];

  const giveUp = (node: SyntaxNode): void => {
    reading.unknown ??= "text" in node ? node.text : source.slice(node.pos, node.end);
  };
  const workIn = (folders: Folders): void => {
    for (const folder of folders) if (folder !== start) reading.folders.add(folder);
  };

  const readRedirect = (node: Redirect, folders: Folders): void => {
    const target = fixedText(node.target);
    if (target === "/dev/null" || node.operator.endsWith("&")) return;
    workIn(folders);
    if (!target || /^\/+dev\//.test(target) || target.split("/").includes("..")) giveUp(node);
    else if (node.operator !== "<") for (const folder of folders) reading.writes.add(join(folder, target));
  };

  const readCommand = (node: Command, folders: Folders, { inLoop }: Scope): After => {
    if (node.name === undefined) return either(folders);
    const given = [node.name, ...node.args];
    const texts = given.map(({ text }) => text);
    const words = given.map((word) => (word.type === "Word" ? fixedText(word) : undefined));
    reading.commands.push({ text: texts.join(" "), words });
    if (evaluatesArguments(words, texts)) giveUp(node);
    const [name, target] = words;
    if (name !== "cd") workIn(folders);
    else if (inLoop || words.length !== 2 || !target || /^[-+]/.test(target) || visited.length > mostFolders)
      giveUp(node);
    else {
      const success = folders.map((folder) => join(folder, target));
      visited = union(visited, success);
      return { success, failure: folders };
    }
    return either(folders);
  };

  const readAndOr = ({ commands, operators }: AndOr, folders: Folders, scope: Scope): After =>
    commands.reduce<After>((before, command, at) => {
      if (at === 0) return visit(command, folders, scope);
      const onSuccess = operators[at - 1] === "&&";
      const { success, failure } = visit(command, onSuccess ? before.success : before.failure, scope);
      return onSuccess
        ? { success, failure: union(before.failure, failure) }
        : { success: union(before.success, success), failure };
    }, either(folders));

  const visit = (node: SyntaxNode, given: Folders, scope: Scope): After => {
    if (!isPortable(node, scope)) giveUp(node);
    if (node.type === "AndOr") return readAndOr(node, given, scope);
    const isQuoted = ["SingleQuoted", "HereDocBody"].includes(node.type);
    if (isQuoted) unquoted.fill("_", node.pos, node.end);
    if (node.type === "DoubleQuoted")
      for (const { type, pos, end } of node.parts) if (type === "Literal") unquoted.fill("_", pos, end);

    // dash runs all that stands before `&>` in the background, where a `cd` has no effect on the rest.
    const detaches = "redirects" in node && node.redirects.some(({ operator }) => operator.startsWith("&"));
    const folders = detaches ? visited : given;
    if (node.type === "Redirect") readRedirect(node, folders);

    const isSubstitution = node.type === "CommandExpansion" || node.type === "ProcessSubstitution";
    if (isSubstitution) substitutions.push(node);
    const isSubshell = isSubstitution || node.type === "Subshell";
    const inner: Scope = {
      source,
      substitution: isSubstitution ? node : scope.substitution,
      inHereDoc: scope.inHereDoc || node.type === "HereDocBody",
      inLoop: !isSubshell && (scope.inLoop || node.type === "For" || node.type === "While"),
    };
    // Any child may fail or be passed over, so the next one may start wherever an earlier one left the shell.
    let reached = folders;
    forEachChild(node, (child) => {
      const { success, failure } = visit(child, reached, inner);
      reached = union(reached, success, failure);
    });
    if (node.type !== "Command") return either(isSubshell ? folders : reached);
    const after = readCommand(node, folders, scope);
    return detaches ? either(visited) : after;
  };

  visit(parse(source), [start], { source });
  const odd = oddSpacing(unquoted.join(""), substitutions);
  if (odd !== undefined) reading.unknown ??= JSON.stringify(odd);
  if (onWindows && !isPlainEverywhere(source)) reading.unknown ??= source;
  return reading;
};
