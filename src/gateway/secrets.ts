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

/** The credentials that one client was given or issued. */
export interface Secrets {
  readonly add: (secret: string) => void;
  readonly redact: (text: string) => string;
}

export const makeSecrets = (initial: ReadonlyArray<string>): Secrets => {
  const forms = new Set<string>();
  let pattern: RegExp | undefined;

  const add = (secret: string): void => {
    if (secret === "" || forms.has(secret)) return;
    const inQuery = new URLSearchParams({ "": secret }).toString().slice(1);
    for (const form of [secret, JSON.stringify(secret).slice(1, -1), inQuery]) forms.add(form);
    // Longest first, so that a secret which contains another is masked whole.
    const longestFirst = [...forms].sort((a, b) => b.length - a.length);
    pattern = new RegExp(
      longestFirst.map((form) => form.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|"),
      "g",
    );
  };

  initial.forEach(add);
  return { add, redact: (text) => (pattern ? text.replace(pattern, mask) : text) };
};

/** Makes an event's `raw`. Even `"full"` masks the client's own credentials. */
export const rawMaker =
  (mode: "redacted" | "full", secrets: Secrets) =>
  (payload: unknown): unknown =>
    maskValue(payload, secrets.redact, mode === "redacted" ? (key) => secretKey.test(key) : undefined);
