import { type TextSource, withoutTextMarks, withTextMarks } from "../../../companion/textMarks.js";

/** The commonest of the Gateway's rules for a tool's result. Each hides its second group. */
const inResults: ReadonlyArray<RegExp> = [
  /([?&](?:token|key|api_?key|secret|password|auth|session|code|sig)=)([^&#\s<>]*[^&#\s<>"'`,;)}\]])/gi,
  /((?<=[a-z]):\/\/[^\s/:@]*:)([^\s/@]+)(?=@)/g,
  /()\b((?:sk-|ghp_)[\w-]{10,})/g,
  /()\b([a-z]{4}(?:-[a-z]{4}){3})\b/g,
];

/** It has more rules for what people and models write. */
const inMessages: ReadonlyArray<RegExp> = [
  /("(?:token|secret|password|api_?key|accessToken|authorization)"\s*:\s*")([^"]+)/gi,
  /((?<![^\s,{;(])(?:token|secret|password|api_?key)\s*[=:]\s*["']?)([^\s"'`<>&#]+)/gi,
  /(\b[A-Z\d_]{0,60}(?:KEY|TOKEN|SECRET|PASSWORD)\s*[=:]\s*["']?)([^\s"'\\]+)/g,
  ...inResults,
];

const hidden = (secret: string): string =>
  secret.includes("…") ? secret : secret.length < 18 ? "***" : `${secret.slice(0, 6)}…${secret.slice(-4)}`;

const maskedBy = (rules: ReadonlyArray<RegExp>, text: string): string =>
  rules.reduce((sofar, rule) => sofar.replace(rule, (_, lead, secret) => lead + hidden(secret)), text);

/** A message's text as the Gateway stores it. */
export const masked = (text: string): string => maskedBy(inMessages, text);

/** What the model reads of a prompt. `isMarked` says that the companion has put its marks in first. */
export const promptForModel = (text: string, isMarked: boolean): string =>
  withoutTextMarks(masked(isMarked ? withTextMarks(text, "wrote") : text));

/** What the model reads of a tool's result. `marks` is set if the companion puts its marks in first. */
export const resultForModel = (text: string, marks: TextSource | undefined): string =>
  withoutTextMarks(maskedBy(inResults, marks ? withTextMarks(text, marks) : text));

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
