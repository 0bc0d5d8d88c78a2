// The Gateway runs a command in the owner's shell, which may be bash, dash or zsh, and the parser reads it as bash
// does. This file tells the forms that all of them read alike from the rest.
import type { Command, HereDoc, Redirect, SyntaxNode, Word } from "unbash";

/** These only arrange commands and words. Any other kind can evaluate text, set a variable, or differs between shells. */
const plainNodes: ReadonlySet<string> = new Set(
  `Statement CompoundList AndOr Pipeline Negation Subshell BraceGroup Redirected If Elif While CaseItem
   SingleQuoted DoubleQuoted Glob Default Remove HereDocDelimiter HereString`.split(/\s+/),
);

/** What surrounds a node. */
export interface Context {
  readonly source: string;
  /** The innermost `$(…)`, `<(…)` or backquotes. */
  readonly substitution?: SyntaxNode | undefined;
  readonly inHereDoc?: boolean | undefined;
}

const withoutEscapes = (text: string): string => text.replace(/\\[^\n]/g, " ");

/** Text that bash leaves as it is. zsh expands `$~x`, `$=x`, `$^x` and `$+x`, and a joined line can complete a `$(`. */
const isInert = (text: string): boolean => !/\$[\w\P{ASCII}~=^+#[{(]|`|\\\n/u.test(withoutEscapes(text));

/** zsh ends a `{ … }` group at any word that ends in a lone `}`, and reads parentheses as a pattern that can run code. */
const isPlainWord = ({ text, parts }: Word): boolean => {
  const unquoted = parts?.flatMap((part) =>
    part.type === "Literal" || part.type === "Glob" ? [part.text] : [],
  );
  const bare = withoutEscapes(unquoted?.join(" ") ?? text);
  return (parts !== undefined || isInert(text)) && !/[{}()]/.test(bare.replace(/\{[^{}()]*\}/g, ""));
};

const simpleExpansion =
  /^\$\{#?(\w+|[@*#?$!-])((:?[-+?]|##?|%%?)([\w ./*:,@%+-]|\$[a-z_]\w*(?![\w:]))*)?\}$/i;

const isPlainRedirect = ({ operator, target, pos }: Redirect, { source }: Context): boolean =>
  // To zsh, `>! a` writes `a`, `<1-9>` is a pattern, and `>&p` is a coprocess.
  !target?.text.startsWith("!") &&
  !(operator.startsWith("<") && /^\d*<\d*-\d*>/.test(source.slice(pos))) &&
  (!operator.endsWith("&") || /^(\d|-)$/.test(target?.text ?? ""));

/** The bash 3.2 of macOS finds the end of a substitution by its parentheses and quotes, also those in a heredoc. */
const endsSubstitutionEarly = ({ body, delimiter }: HereDoc, rest: string): boolean => {
  const unpaired = body.text.replace(/(?<!\\)\([^()'"`\\#\n]*\)/g, "");
  return (
    unpaired.includes(")") ||
    (/['"`(]|\$\{/.test(unpaired) && rest.includes(")")) ||
    // Newer versions end the heredoc at a line such as `END)`.
    body.text
      .split("\n")
      .some((line) => line.trimStart().startsWith(delimiter?.value ?? "") && line.includes(")"))
  );
};

const isPlainHereDoc = (node: HereDoc, { source, substitution, inHereDoc }: Context): boolean => {
  const { delimiter, body, closing } = node;
  return (
    delimiter !== undefined &&
    closing !== undefined &&
    !inHereDoc &&
    /^(\\?\w[\w.-]*|'\w[\w .-]*'|"\w[\w .-]*")$/.test(delimiter.text) &&
    // The body starts on the very next line.
    source.indexOf("\n", delimiter.end) === body.pos - 1 &&
    (delimiter.quoted || (body.parts !== undefined ? !body.text.includes("\\\n") : isInert(body.text))) &&
    (!substitution ||
      (closing.end < substitution.end && !endsSubstitutionEarly(node, source.slice(substitution.end))))
  );
};

const isPlainCommand = ({ name, redirects, end }: Command): boolean =>
  redirects.every((redirect) =>
    // To dash, the words after `&> file` are another command.
    redirect.operator.startsWith("&")
      ? redirect.end === end
      : // Given input and no command, zsh starts a pager.
        name !== undefined || redirect.operator.startsWith(">"),
  );

/** Whether every shell reads this node as the parser did, and it evaluates no text. Its children are judged apart. */
export const isPortable = (node: SyntaxNode, context: Context): boolean => {
  switch (node.type) {
    case "Script":
      return !node.errors?.length;
    case "Command":
      return isPlainCommand(node);
    case "Word":
      return isPlainWord(node);
    case "Literal":
      return isInert(node.text);
    case "BraceExpansion":
      return /^\{[\w.,/*@:+=-]*\}$/.test(node.text);
    case "SimpleExpansion":
      // zsh reads on into a subscript, a modifier, a character that is not ASCII, or the name after `$#`.
      return (
        !/^(\[|:[a-zA-Z&]|\\\n|\P{ASCII})/u.test(context.source.slice(node.end, node.end + 2)) &&
        !/^\$[#\d$!?*@-][\w$#{*@?-]/.test(context.source.slice(node.pos, node.end + 1))
      );
    case "ParameterExpansion":
      return simpleExpansion.test(node.text);
    case "CommandExpansion":
    case "ProcessSubstitution":
      return (
        node.script !== undefined &&
        !(context.inHereDoc && node.text.includes("\n")) &&
        (node.text.startsWith("`") ? /^`[\w ./=:,@%+*|-]*`$/.test(node.text) : !/^.\(\(/.test(node.text))
      );
    case "For":
      // A loop sets its variable, and some variables decide which program a name stands for.
      return /^[a-z][a-z0-9]*$/.test(node.name.text) && !zshVariables.test(node.name.text);
    case "Case":
      // bash 3.2 takes the `)` of a pattern for the end of a substitution.
      return context.substitution === undefined;
    case "Redirect":
      return isPlainRedirect(node, context);
    case "FileDescriptor":
      // To dash and zsh, a longer number is a word.
      return node.end - node.pos === 1;
    case "HereDoc":
      return isPlainHereDoc(node, context);
    case "HereDocBody":
      return true;
    default:
      return plainNodes.has(node.type);
  }
};

const zshVariables = /(path|aliases)$|^(commands|functions|options|histchars|dirstack|nameddirs|mapfile)$/;

/**
 * What shells disagree on between words: a line joined in the middle of an operator, a control character, and a
 * comment within a substitution. `unquoted` is the command line with its quoted text blanked out.
 */
export const oddSpacing = (unquoted: string, substitutions: ReadonlyArray<SyntaxNode>): string | undefined =>
  /[^ \t]\\\n|[^\P{Cc}\t\n]/u.exec(unquoted)?.[0] ??
  substitutions.flatMap(({ pos, end }) => /[\s;&|()<>]#.*/.exec(unquoted.slice(pos, end)) ?? [])[0];

/** PowerShell, which a Gateway on Windows uses, agrees with these shells only on plain words. */
export const isPlainEverywhere = (source: string): boolean => /^[\w ./:=-]*$/.test(source);

/** Whether a builtin that looks harmless could evaluate an argument, as in `printf -v 'a[$(cmd)]'`. */
export const evaluatesArguments = (
  words: ReadonlyArray<string | undefined>,
  texts: ReadonlyArray<string>,
): boolean => {
  const [name, ...args] = words;
  if (name === "printf") {
    const [format = "-", ...values] = args;
    // zsh does arithmetic on the argument of a numeric format.
    const takesNumbers = format.replace(/%(%|-?\d*s)/g, "").includes("%") || /\\[0-7xuU]/.test(format);
    return (
      /^-./.test(format) ||
      args[0] === undefined ||
      (takesNumbers && !values.every((value) => /^[\d.]+$/.test(value ?? "")))
    );
  }
  if (name !== "test" && name !== "[") return false;
  const operands = args.slice(args[0] === "!" ? 1 : 0, name === "[" ? -1 : undefined);
  if (operands.some((word) => word === "-v" || word === "-t")) return true;
  if (!words.includes(undefined)) return false;
  // A word that is not known must stay one word, in a place where it cannot be an operator.
  const staysOneWord = words.every((word, at) => word !== undefined || /^"[^"@]*"$/.test(texts[at] ?? ""));
  return (
    !staysOneWord ||
    operands.length > 3 ||
    !/^(-[a-z]+|!?==?)$/.test(operands.at(-2) ?? "") ||
    (operands.length === 3 && !/^(-(eq|ne|lt|le|gt|ge|nt|ot|ef)|!?==?)$/.test(operands[1] ?? ""))
  );
};
