import * as Either from "effect/Either";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

const defaultPort = "18789";

const privateName = /^[^.]+$|\.(localhost|local|internal|lan|svc|home\.arpa|ts\.net)$/;
const privateIPv4 =
  /^(0\.0\.0\.0$|127\.|10\.|192\.168\.|169\.254\.|172\.(1[6-9]|2\d|3[01])\.|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.)/;
const privateIPv6 = /^\[(::1?\]|f[cd][0-9a-f]{2}:|fe[89ab][0-9a-f]:)/;

/** Judges a host, as `URL` writes it, by its form alone: nothing is looked up. */
export const isPrivateHost = (hostname: string): boolean => {
  if (hostname.startsWith("[")) return privateIPv6.test(hostname);
  if (/^[\d.]+$/.test(hostname)) return privateIPv4.test(hostname);
  return privateName.test(hostname.replace(/\.$/, ""));
};

const withScheme = (text: string): URL => {
  if (text.includes("://")) return new URL(text.replace(/^http/i, "ws"));
  const plain = new URL(`ws://${text}`);
  if (!isPrivateHost(plain.hostname)) return new URL(`wss://${text}`);
  if (!/^[^/?]*:\d+([/?]|$)/.test(text)) plain.port = defaultPort;
  return plain;
};

// The address is not quoted, because it may hold a password, or be a token in the wrong place.
const malformed = (): InvalidInput =>
  invalid("url", `expected an address such as ws://127.0.0.1:${defaultPort} or wss://gateway.example.com`);

/** Reads an address as people paste it. Without a scheme, a private host gets `ws:` and a public one `wss:`. */
export const parseAddress = (input: string): Either.Either<URL, InvalidInput> => {
  const text = input.trim();
  // `URL` would repair these, into an address that nobody meant.
  if (/[\s#\\]|^\/|^\d+$|^(wss?|https?)(:(?!\/\/[^/])|\/\/)/i.test(text)) return Either.left(malformed());
  return Either.try({ try: () => withScheme(text), catch: malformed }).pipe(
    Either.filterOrLeft((url) => /^wss?:$/.test(url.protocol) && url.port !== "0", malformed),
  );
};
