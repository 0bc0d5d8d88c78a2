import type { Command, Redirect, SyntaxNode, Word, WordPart } from "unbash";

export type Parser = Pick<typeof import("unbash"), "parse" | "forEachChild">;

export interface SimpleCommand {
  readonly text: string;
  /** A word that only the shell can know is `undefined`. */
  readonly words: ReadonlyArray<string | undefined>;
}

/** What a command line would do, as far as its text tells. */
export interface Reading {
  readonly commands: Array<SimpleCommand>;
  /** The files that it redirects into. */
  readonly writes: Array<string>;
  /** Where it changes to. */
  readonly folders: Array<string>;
  /** The first part whose effect cannot be known before it runs. */
  unknown?: string;
}

/** These only arrange commands and words. Any other kind can evaluate text, set a variable, or differs between shells. */
const plainNodes: ReadonlySet<string> = new Set(
  `Script Statement CompoundList AndOr Pipeline Negation Subshell BraceGroup Redirected If Elif While For Case CaseItem Command
   Word Literal SingleQuoted DoubleQuoted Glob BraceExpansion SimpleExpansion ParameterExpansion Default Remove CommandExpansion
   ProcessSubstitution Redirect FileDescriptor HereDoc HereDocDelimiter HereDocBody HereString`.split(/\s+/),
);

const isFixed = (part: WordPart): boolean =>
  part.type === "Literal" ||
  part.type === "SingleQuoted" ||
  (part.type === "DoubleQuoted" && part.parts.every(isFixed));

const fixedText = (word: Word | undefined): string | undefined =>
  word && !/^[~=]/.test(word.text) && (word.parts ?? []).every(isFixed) ? word.value : undefined;

const hidesMore = (node: SyntaxNode): boolean => {
  if (node.type === "Script") return (node.errors?.length ?? 0) > 0;
  if (node.type === "CommandExpansion" || node.type === "ProcessSubstitution")
    return node.script === undefined;
  if (node.type === "ParameterExpansion")
    return node.prefix === "!" || node.index !== undefined || !/^(\w+|[@*#?$!-])$/.test(node.parameter);
  if (node.type === "Default") return node.operator.includes("=");
  // A loop sets its variable, and these decide which program a name stands for.
  if (node.type === "For") return !/^[a-z][a-z0-9]*$/.test(node.name.text) || node.name.text.endsWith("path");
  // To a plain POSIX shell, the words after `&> file` are another command.
  if (node.type === "Command")
    return node.redirects.some(({ operator, end }) => operator.startsWith("&") && end < node.end);
  return !plainNodes.has(node.type);
};

export const readShell = ({ parse, forEachChild }: Parser, source: string): Reading => {
  const reading: Reading = { commands: [], writes: [], folders: [] };
  const giveUp = (node: SyntaxNode): void => {
    reading.unknown ??= "text" in node ? node.text : source.slice(node.pos, node.end);
  };

  const readRedirect = (node: Redirect): void => {
    const target = fixedText(node.target);
    if (target === "/dev/null" || (node.operator.endsWith("&") && /^(\d|-)$/.test(target ?? ""))) return;
    if (target === undefined || target.includes("/dev/") || target.split("/").includes("..")) giveUp(node);
    else if (node.operator !== "<") reading.writes.push(target);
  };
  const readCommand = (node: Command, inLoop: boolean): void => {
    if (node.name === undefined) return;
    const given = [node.name, ...node.args];
    const words = given.map((word) => (word.type === "Word" ? fixedText(word) : undefined));
    const [name, folder] = words;
    if (name !== "cd") reading.commands.push({ text: given.map(({ text }) => text).join(" "), words });
    else if (inLoop || words.length !== 2 || !folder || folder.startsWith("-")) giveUp(node);
    else reading.folders.push(folder);
  };
  const visit = (node: SyntaxNode, inLoop: boolean): void => {
    if (hidesMore(node)) giveUp(node);
    if (node.type === "Redirect") readRedirect(node);
    if (node.type === "Command") readCommand(node, inLoop);
    forEachChild(node, (child) => visit(child, inLoop || node.type === "For" || node.type === "While"));
  };
  visit(parse(source), false);
  return reading;
};
