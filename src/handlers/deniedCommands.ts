import type { SimpleCommand } from "./shell.js";

/** The first words of a command, as a rule gives them. */
export type Prefix = ReadonlyArray<string>;
type Words = SimpleCommand["words"];

const setOf = (names: string): ReadonlySet<string | undefined> => new Set(names.split(/\s+/));

/** These never run an argument. Any other program might, so a denied name among its arguments raises a doubt. */
const runsNothing = setOf(
  "echo printf cat ls grep egrep fgrep head tail wc cut tr uniq diff cd mkdir touch cp mv test [ which type stat file",
);
/** `git` runs an argument only with one of these. */
const gitRuns = /^(-c|--config-env.*|-x|--exec.*|--extcmd.*|foreach|bisect|filter-branch)$/;
const findRuns = /^-(exec|ok)(dir)?$/;
const shells = setOf("sh bash dash zsh ksh ash fish csh tcsh");
/** These run their arguments, which may be a whole command line in one word. */
const wrappers = setOf(
  `eval exec command builtin env sudo doas su time timeout gtimeout nice ionice nohup setsid stdbuf chroot flock watch
   xargs parallel ssh npx trap alias script strace caffeinate busybox noglob nocorrect repeat`,
);

const programOf = (word: string | undefined): string | undefined => word?.split("/").at(-1);
const isOption = (word: string | undefined): boolean => /^[-+]./.test(word ?? "");

export const begins = (words: Words, prefix: Prefix): boolean =>
  prefix.every((word, at) => words[at] === word);

/** `/bin/rm` is `rm` to a rule that denies, but not to one that allows. */
export const isDenied = (words: Words, prefix: Prefix): boolean =>
  begins(words, prefix) || begins([programOf(words[0]), ...words.slice(1)], prefix);

/** An option may stand anywhere, and short ones may be split or joined: `-rf` is `-f -r`. */
const mayHaveOption = (args: Words, option: string): boolean =>
  args.some((word) => word === undefined || word.split("=")[0] === option) ||
  (/^-\w+$/.test(option) &&
    [...option.slice(1)].every((letter) =>
      args.some((word) => /^-\w+$/.test(word ?? "") && word?.includes(letter)),
    ));

const mayContinue = (args: Words, [wanted, ...rest]: Prefix): boolean => {
  if (wanted === undefined) return true;
  if (isOption(wanted)) return mayHaveOption(args, wanted) && mayContinue(args, rest);
  // The first word that is neither an option nor directly after one is the last that can be the subcommand.
  const last = args.findIndex((word, at) => !isOption(word) && !isOption(args[at - 1]));
  return args.some((word, at) =>
    word === undefined
      ? last < 0 || at <= last
      : // An option may take several values, so after one the word itself counts wherever it stands.
        word === wanted && (at === 0 || isOption(args[0])) && mayContinue(args.slice(at + 1), rest),
  );
};

/** A disk that ignores case runs `rm` for `RM`. */
const mayBegin = ([name, ...args]: Words, [program, ...rest]: Prefix): boolean =>
  name === undefined ||
  (programOf(name)?.toLowerCase() === programOf(program)?.toLowerCase() && mayContinue(args, rest));

/** The words of a command line that is given as one argument. */
const wordsWithin = (word: string | undefined): Words =>
  word === undefined || /[$`]/.test(word)
    ? [undefined]
    : word
        .replace(/\\\n|["'\\]/g, "")
        .split(/[\s;&|()<>=!]+/)
        .filter((part) => part !== "")
        .map((part) => (/[*?[{]/.test(part) && part !== "{}" ? undefined : part));

const isRunner = (word: string | undefined): boolean =>
  wrappers.has(programOf(word)) || shells.has(programOf(word));
const addsWords = (word: string | undefined): boolean => /^(xargs|parallel)$/.test(programOf(word) ?? "");

/** A shell with no script to run reads its commands from its input. */
const runsInput = ([name, ...args]: Words): boolean =>
  shells.has(programOf(name)) &&
  (args.every((word) => isOption(word) && !/^--(version|help)$/.test(word ?? "")) ||
    args.some((word) => /^(-[a-z]*s[a-z]*|-|\/dev\/.*)$/.test(word ?? "")));

/** Whether a command line among these arguments may be denied. It may start at any word. */
const mayHold = (args: Words, prefix: Prefix, fromInput: boolean): boolean => {
  const words = args.flatMap(wordsWithin);
  const firstAdding = fromInput ? -1 : words.findIndex(addsWords);
  return words.some((word, at) => {
    const rest = words.slice(at);
    if (!fromInput && (firstAdding < 0 || at <= firstAdding))
      return mayBegin(rest, prefix) || runsInput(rest);
    // `xargs` adds words from its input, or with `-I` puts them anywhere. After a wrapper, they are the command.
    return (
      isRunner(word) || /^(-[a-z0]*[Ii]|--replace)/.test(word ?? "") || mayBegin([...rest, undefined], prefix)
    );
  });
};

/** Whether a denied command may stand behind options, behind a wrapper, or in words that only the shell knows. */
export const mayBeDenied = (words: Words, prefix: Prefix): boolean => {
  const [name, args] = [programOf(words[0]), words.slice(1)];
  const from = (pattern: RegExp): Words => {
    const at = args.findIndex((word) => pattern.test(word ?? ""));
    return at < 0 ? [] : args.slice(at);
  };
  if (mayBegin(words, prefix) || runsInput(words)) return true;
  if (runsNothing.has(name)) return false;
  if (name === "git") {
    const given = from(gitRuns);
    // The value of an alias is a command of git's without the word `git`.
    const aliases = given
      .filter((word) => word?.startsWith("alias."))
      .map((word) => word?.replace("=", " git "));
    return mayHold([...given, ...aliases], prefix, false);
  }
  if (name === "find") return mayHold(from(findRuns), prefix, false);
  if (isRunner(name)) return mayHold(args, prefix, addsWords(name));
  return args.some((word, at) =>
    isRunner(word)
      ? mayHold(args.slice(at), prefix, false)
      : word !== undefined && mayBegin(args.slice(at), prefix),
  );
};
