import { escape as escapeRegExp } from "effect/RegExp";

const mask = "[redacted]";

// `sessionKey`, `idempotencyKey` and counts such as `inputTokens` are no secrets.
const secretKey =
  /token$|secret|passw(or)?d|passphrase|credential|authorization|cookie|(api|access|private|signing)[-_]?key|^env$/i;

/** Copies a JSON value with `redact` applied to all its text, and the fields that `hides` names masked whole. */
export const maskValue = (
  value: unknown,
  redact: (text: string) => string,
  hides?: (key: string) => boolean,
): unknown => {
  if (typeof value === "string") return redact(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => maskValue(item, redact, hides));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      redact(key),
      hides?.(key) ? mask : maskValue(item, redact, hides),
    ]),
  );
};

/** Values to keep out of text. */
export interface Secrets {
  readonly add: (secret: string) => void;
  readonly redact: (text: string) => string;
  /** For what agents and tools write, where masking a token such as `test` would garble ordinary words. */
  readonly redactContent: (text: string) => string;
  /** How many characters at the end of a piece of content may begin a secret. A stream holds them back. */
  readonly unfinished: (text: string, shortest?: number) => number;
}

const shortestInContent = 8;

const masking = (forms: ReadonlyArray<string>): RegExp | undefined =>
  forms.length === 0 ? undefined : new RegExp(forms.map((form) => escapeRegExp(form)).join("|"), "g");

/**
 * Only the secret's first character or two are compared. Whoever chooses the text can see where a stream is cut, and
 * with a full comparison could guess the secret one character at a time.
 */
const overlap = (text: string, secret: string): number => {
  const start = secret.slice(0, secret.length < 16 ? 1 : 2);
  const mayBegin = (tail: string): boolean =>
    start.startsWith(tail.slice(0, start.length)) && (/\s/.test(secret) || !/\s/.test(tail));
  const first = secret.charAt(0);
  let at = text.indexOf(first, text.length - secret.length + 1);
  while (at >= 0 && !mayBegin(text.slice(at))) at = text.indexOf(first, at + 1);
  return at < 0 ? 0 : text.length - at;
};

export const makeSecrets = (initial: ReadonlyArray<string>): Secrets => {
  const forms = new Set<string>();
  let all: RegExp | undefined;
  let long: RegExp | undefined;

  const add = (secret: string): void => {
    if (secret === "" || forms.has(secret)) return;
    const inQuery = new URLSearchParams({ "": secret }).toString().slice(1);
    for (const form of [secret, JSON.stringify(secret).slice(1, -1), inQuery]) forms.add(form);
    // Longest first, so that a secret which contains another is masked whole.
    const longestFirst = [...forms].sort((a, b) => b.length - a.length);
    all = masking(longestFirst);
    long = masking(longestFirst.filter((form) => form.length >= shortestInContent));
  };

  initial.forEach(add);
  return {
    add,
    redact: (text) => (all ? text.replace(all, mask) : text),
    redactContent: (text) => (long && text.length >= shortestInContent ? text.replace(long, mask) : text),
    unfinished(text, shortest = shortestInContent) {
      let longest = 0;
      for (const form of forms) if (form.length >= shortest) longest = Math.max(longest, overlap(text, form));
      return longest;
    },
  };
};

/** Makes an event's `raw`. Even `"full"` masks the client's own credentials. */
export const rawMaker =
  (mode: "redacted" | "full", secrets: Secrets) =>
  (payload: unknown): unknown =>
    maskValue(payload, secrets.redact, mode === "redacted" ? (key) => secretKey.test(key) : undefined);
