/** The commonest of the Gateway's rules. Each hides its second group. */
const secrets: ReadonlyArray<RegExp> = [
  /("(?:token|secret|password|api_?key|accessToken|authorization)"\s*:\s*")([^"]+)/gi,
  /((?<![^\s,{;(])(?:token|secret|password|api_?key)\s*[=:]\s*["']?)([^\s"'`<>&#]+)/gi,
  /(\b[A-Z\d_]{0,60}(?:KEY|TOKEN|SECRET|PASSWORD)\s*[=:]\s*["']?)([^\s"'\\]+)/g,
  /(:\/\/[^\s/:@]*:)([^\s/@]+)(?=@)/g,
  /()\b((?:sk-|ghp_)[\w-]{10,})/g,
];

const hidden = (secret: string): string =>
  secret.includes("…") ? secret : secret.length < 18 ? "***" : `${secret.slice(0, 6)}…${secret.slice(-4)}`;

/** A text as the Gateway stores it, and gives it to the model as a prompt. */
export const masked = (text: string): string =>
  secrets.reduce(
    (sofar, pattern) => sofar.replace(pattern, (_, lead, secret) => lead + hidden(secret)),
    text,
  );

/** History shows no message with what looks like a chat channel's timestamp in front. */
export const withoutTimestamp = (text: string): string =>
  text.replace(/^\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]*\] */, "");

/** Outside code, the Gateway takes reasoning tags and reply directives out of an answer. */
export const withoutTags = (text: string): string =>
  text.includes("<think>") || text.includes("[[reply_to")
    ? text.replace(
        /(```[\s\S]*?(?:```|$)|`[^`\n]*`)|<think>[\s\S]*?(?:<\/think>|$)|\[\[reply_to_current\]\]/g,
        "$1",
      )
    : text;
