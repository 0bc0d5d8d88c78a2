import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import { mayHoldKey, withTextMarks } from "../../companion/textMarks.js";
import { asGatewayReads } from "./prompt.js";

const secretNames =
  "token|secret|pass(?:word|wd|phrase)?|credential|authorization|jwt|cookie|cv[cv]|card.?number|security.?code|(?:api|private|access|secret).?key";
const shortPrefixes =
  "hf|r8|fc|gh[oprsu]|gsk|npm|fal|exa|syt|hsk|brv|pplx|pypi|tvly|xapp|xox.|mem0|.._live|do._v1|github_pat|retaindb";

/** Wider than the Gateway's own rules: a needless copy costs tokens, and a missed one costs the prompt. */
const maskable: ReadonlyArray<RegExp> = [
  new RegExp(
    String.raw`(?:${secretNames})(?:[-_](?:value|input|material|assertion))?\\{0,8}["'\x60]?\s{0,80}[=:]\s{0,80}[^\s]`,
    "i",
  ),
  /KEY\s{0,80}[=:]|key.material/,
  /(?:key|auth|session|code|sig|signature)=/i,
  new RegExp(String.raw`--[\w-]{0,30}(?:${secretNames})\s`, "i"),
  /@(?<=:\/\/[^\s/:@]{0,200}:[^\s@]{1,500}@)|Bearer\s+\S{18}|PRIVATE KEY/i,
  new RegExp(
    String.raw`(?:(?<![A-Za-z])(?:sk|am)|${shortPrefixes})[-_][\w-]{8}|(?:ya29\.|1//0|SG\.|AKID|LTAI)\S{10}`,
  ),
  // An app password of Apple's has this shape, and so has a part of many links.
  /\b[a-z]{4}(?:-[a-z]{4}){3}\b/,
  // In a link or a form, the Gateway decodes a name before it judges it.
  /(?:token|key|secret|pass\w{0,6}|auth|session|code|sig\w{0,6})(?:\++|[-_][a-f\d]{16,64})=|%[a-f\d]{2}[\w.+%-]{0,80}=/i,
  // Anything long that mixes letters and digits could be some vendor's key.
  /(?<![\w+/=-])(?=[\w+/=-]{0,60}\d)(?=[\w+/=-]{0,60}[A-Z])[\w+/=-]{20}/,
  /(?:[a-z]{2}[-_]|dapi|\d{6}:)[\w-]{0,12}[A-Za-z\d]{20}|\bgl[a-z]{2,6}-\S{20}|(?:AIza|AKIA|ASIA|gAAAA|eyJ)\S{16}|[A-Za-z+/]{40}/,
];

/** Whether the Gateway could change the text on its way to the model. */
const needsCopy = (text: string): boolean =>
  maskable.some((pattern) => pattern.test(text)) || mayHoldKey(text) || asGatewayReads(text) !== text;

/** The same, where the companion marks the text. */
export const needsCopyDespiteMarks = (text: string): boolean =>
  mayHoldKey(withTextMarks(text, "wrote")) || asGatewayReads(text) !== text;

/** The Gateway cuts a text attachment at 60,000 characters. The rest is room for the frame around a part. */
const partChars = 59_000;

function* partsOf(text: string): Generator<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    const limit = start + partChars;
    const line = text.slice(start, limit).lastIndexOf("\n") + 1;
    if (limit >= text.length) end = text.length;
    else end = line > 0 ? start + line : limit - Number((text.codePointAt(limit - 1) ?? 0) > 0xffff);
    yield text.slice(start, end);
  }
}

export const promptDigest = (input: string): string => bytesToHex(sha256(input)).slice(0, 8);

export interface ExactCopy {
  readonly fileName: string;
  readonly mimeType: string;
  readonly content: string;
}

/** Text attachments, which the Gateway does not mask, for the parts of a prompt that it could damage. */
export const exactCopies = (prompt: string, digest: string): ReadonlyArray<ExactCopy> => {
  const parts = [...partsOf(prompt)];
  const seam = (at: number): string =>
    `${parts[at - 1]?.slice(-200) ?? ""}${parts[at]}${parts[at + 1]?.slice(0, 200) ?? ""}`;
  return parts.flatMap((part, at) => {
    if (!needsCopy(seam(at))) return [];
    // The frame keeps the part's outer white space, which the Gateway would trim.
    const content = `Part ${at + 1} of ${parts.length} of the message:\n${part}\n(End of part ${at + 1})`;
    return { fileName: `exact-${digest}-${at + 1}.txt`, mimeType: "text/plain", content };
  });
};

/** Text attachments that carry the exact text of a session's earlier messages. */
export const earlierCopies = (text: string): ReadonlyArray<ExactCopy> =>
  [...partsOf(text)].map((part, at, parts) => ({
    fileName: `exact-${promptDigest(text)}-${at + 1}.txt`,
    mimeType: "text/plain",
    content: `Parts of earlier messages in this conversation were masked when they were stored. Where they differ, go by this text (part ${at + 1} of ${parts.length}):\n${part}\n(End of part ${at + 1})`,
  }));
