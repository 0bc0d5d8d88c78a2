// Keeps ordinary text from being masked as a secret.
//
// The Gateway masks whatever follows a name such as `token=` before it stores a message or lets the model read a tool's
// result, and no setting turns that off. An invisible mark after the name makes those rules miss. The marks are taken
// out again before each model call and in each client. No mark goes inside a value that is shaped like a real key, so
// the Gateway still masks those.

/** Two characters without width. They mean nothing together, so no real text holds them. */
export const textMark = "\u034F\uFE0D";

/** The Gateway takes U+FEFF for white space, so a mask ends here and leaves what follows alone. */
const maskEnd = `\uFEFF${textMark}`;

/**
 * Matches a mark only where this file can place one. It applies to every session, and a looser pattern would let a web
 * page hide a model's control token from the Gateway's filters by putting a mark inside it.
 */
export const placedTextMarks: RegExp = new RegExp(
  String.raw`\uFEFF${textMark}(?=[\\"'\x60)])|${textMark}(?=[\s\\"'\x60=:/-]|$)|(?<=sk|am|fal)${textMark}(?=_)`,
  "g",
);

export const withoutTextMarks = (text: string): string =>
  text.includes(textMark) ? text.replace(placedTextMarks, "") : text;

/**
 * Text that a person, the model or the app `wrote` is kept whatever follows a secret's name. In text that a built-in
 * tool `found`, such as a file or a command's output, a value that looks randomly generated is left to the Gateway.
 */
export type TextSource = "wrote" | "found";

/** How the names end that the Gateway takes for those of secrets. */
const names = String.raw`token|key|secret|pass(?:word|wd|phrase)?|credential|auth(?:orization)?|cookie|jwt|session|code|sig(?:nature)?|cv[cv]|card[-_]?number|secret[-_](?:value|input)|key[-_]?material|jwt-assertion|token[-_][a-f\d]{16,64}`;
const quote = String.raw`\\{0,64}["'\x60]`;

/** Each match ends where a mark goes, and the value that would be masked follows. */
const beforeValue = new RegExp(
  [
    String.raw`(?:${names})(?=(?:${quote})?\s{0,200}(?::|=(?!=*$)))`,
    String.raw`--[\w-]{0,30}(?:${names})(?=\s)`,
    String.raw`\bBearer(?=\s)`,
    // In a link or a form, the Gateway decodes a name before it judges it, and distrusts one that it cannot decode.
    String.raw`(?:(?:${names})\++|%[a-f\d]{2}[\w.+%-]{0,80})(?==)`,
  ].join("|"),
  "gi",
);
const valueAfter = new RegExp(
  String.raw`^(?:${quote})?\s*[=:]?\s*(?:${quote})?(?:(?:Bearer|Basic|Bot|Token)\s+)?([\w+/=.~%-]*)`,
  "i",
);
const looksGenerated = (value: string): boolean =>
  value.split(/[./]/).some((run) => run.length >= 16 && /\d\D+\d/.test(run) && /[a-z]/i.test(run)) ||
  /^(?=.*\d)(?=.*[a-z])[a-z\d+/=]{20,}$/i.test(value);

function markNames(text: string, source: TextSource): string {
  return text.replace(beforeValue, (name: string, at: number) => {
    if (source === "wrote") return name + textMark;
    const ahead = text.slice(at + name.length, at + name.length + 600);
    const value = valueAfter.exec(ahead)?.[1] ?? "";
    const isLogin = /^\W*Basic\s+[A-Za-z\d+/]{8}/.test(ahead);
    return looksGenerated(value) || isLogin ? name : name + textMark;
  });
}

/** A parameter of a link that has no mark, up to the quote or bracket that ends the link. */
const unmarkedParameter = new RegExp(
  String.raw`[?&][\w.-]{0,80}(?:${names})=[\w+/=.~%-]{16,4000}(?=[\\"'\x60)])`,
  "gi",
);

const linkPassword = /(?<=[a-z])(?=:\/\/[^\s/:@]{0,200}:([^\s@]{1,500})@)/gi;
const isPlaceholder = (password: string): boolean =>
  /^(?:\$[{(A-Z_]|[{<[]|%s$|["'`]|\d*[/"'`,]|(?:my|your|some)?[-_]?(?:pass(?:word|wd)?|pwd|secret)$)/i.test(
    password,
  );

/** Words that begin as some vendors' keys do, such as the class `sk-fading-circle`. */
const keyLikeWords =
  /(?<![\w-])(?:sk|am|fal)(?=[-_](?!live|test|proj|ant)[a-z]{1,10}(?:[-_][a-z]{1,10}){1,8}(?![\w-]))/g;

/** Apple's app passwords are four groups of four letters, and so is `left-side-menu-item`. */
const fourGroups = /\b[a-z]{4}(?=((?:-[a-z]{4}){3})\b)/g;
const areWords = (groups: string): boolean => groups.split("-").every((group) => /[aeiouy]/.test(group));

/** A path of exactly 40 characters passes for a key of AWS, although nearly all of those have a digit. */
const keyLikePath = /(?<![A-Za-z\d/+=])(?=[A-Za-z/=]{40}(?![A-Za-z\d/+=]))\/?[A-Za-z]+(?=[/=])/g;

/** Marks the places where the Gateway would mask ordinary text. Marking a text twice changes nothing. */
export function withTextMarks(given: string, source: TextSource): string {
  const wrote = source === "wrote";
  const shapesMarked = withoutTextMarks(given)
    .replace(linkPassword, (_, password: string) => (wrote || isPlaceholder(password) ? textMark : ""))
    .replace(fourGroups, (first: string, rest: string, at: number, text: string) =>
      wrote || /[/-]/.test(text.charAt(at - 1)) || areWords(first + rest) ? first + textMark : first,
    )
    .replace(keyLikeWords, `$&${textMark}`);
  return markNames(shapesMarked, source)
    .replace(keyLikePath, `$&${textMark}`)
    .replace(unmarkedParameter, `$&${maskEnd}`);
}

const secretField =
  /^(?:(?:api|bearer|private|access|refresh|id|auth|client|app|raw|set|payment)[-_]?)?(?:key|token|secret|passw(?:or)?d|credential|authorization|jwt|session|signature|cookie|cv[cv]|card[-_]?(?:number|cv[cv])|security[-_]?code)$|[-_](?:key|token|secret|passw(?:or)?d)$/i;

/** In the arguments of a tool call, the Gateway masks the whole text of a field with a name such as `key`. */
export const markFieldName = (name: string): string => (secretField.test(name) ? name + textMark : name);

const vendorPrefixes =
  "hf|r8|fc|gh[oprsu]|gsk|npm|fal|exa|syt|hsk|brv|pplx|pypi|tvly|xapp|xox.|mem0|.._live|sk_test|do._v1|github_pat|retaindb";

const keyShapes: ReadonlyArray<RegExp> = [
  /-----BEGIN [A-Z ]*PRIVATE KEY/,
  new RegExp(
    String.raw`(?<!\w)(?:sk|am)[-_][\w-]{8}|(?:${vendorPrefixes})[-_](?:[A-Za-z\d]{10}|(?=[\w-]{0,40}\d)[\w-]{10})`,
  ),
  /(?:ya29\.|1\/\/0|SG\.|AKID|LTAI)[\w./+=-]{10}|(?:AIza|AKIA|ASIA|gAAAA|eyJ|ATATT|ATBB|ATCTT|GR1348941)[\w.-]{16}/,
  /\bgl[a-z]{2,6}-[\w.=-]{20}|\d{6}:[\w-]{20}|hooks\.slack\.com\/|\/api\/webhooks\/\d|pat-(?:eu|na)1-/,
  // Many more vendors put a short prefix before a long random part.
  /(?:[A-Za-z\d][-_.]|dapi)(?=[A-Za-z]{0,40}\d{1,40}[A-Za-z]{1,40}\d)[A-Za-z\d]{20}/,
  /(?<![A-Za-z\d/+=])(?=[a-z\d/+=]{0,39}[A-Z])(?=[A-Za-z]{0,39}[\d/+=])[A-Za-z\d/+=]{40}(?![A-Za-z\d/+=])/,
];

/** Whether a text that has its marks holds something shaped like a real key, which the Gateway may still mask. */
export const mayHoldKey = (marked: string): boolean => keyShapes.some((shape) => shape.test(marked));
