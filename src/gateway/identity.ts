import { sha256 } from "@noble/hashes/sha2";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import * as Redacted from "effect/Redacted";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

/** The key pair by which a Gateway knows this client. */
export interface Device {
  readonly id: string;
  /** The raw Ed25519 key, in unpadded base64url. */
  readonly publicKey: string;
  /** Gives the signature in unpadded base64url. */
  readonly sign: (text: string) => Effect.Effect<string>;
}

/** What precedes the 32 secret bytes of an Ed25519 key in PKCS #8 (RFC 8410). */
const pkcs8Header = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];

/** Makes a new value for the `identity` option: an Ed25519 private key, as PKCS #8 in one line of base64. */
export const generateIdentity = (): Redacted.Redacted<string> =>
  Redacted.make(
    Encoding.encodeBase64(Uint8Array.of(...pkcs8Header, ...crypto.getRandomValues(new Uint8Array(32)))),
  );

/** The device that signs with a WebCrypto key, which need not be extractable. */
export const deviceFromKey = (privateKey: CryptoKey, publicKey: Uint8Array): Device => ({
  id: Encoding.encodeHex(sha256(publicKey)),
  publicKey: Encoding.encodeBase64Url(publicKey),
  sign: (text) =>
    Effect.promise(async () =>
      Encoding.encodeBase64Url(
        new Uint8Array(await crypto.subtle.sign("Ed25519", privateKey, new TextEncoder().encode(text))),
      ),
    ),
});

/** Reads a PKCS #8 key, bare or as PEM, whose line ends may have been saved as `\n`. */
export const deviceFromIdentity = (identity: string): Effect.Effect<Device, InvalidInput> =>
  Effect.tryPromise({
    try: async () => {
      const base64 = identity.replace(/-----[A-Z ]+-----|\\[rn]|\s/g, "");
      const bytes = Uint8Array.from(Either.getOrThrow(Encoding.decodeBase64(base64)));
      const key = await crypto.subtle.importKey("pkcs8", bytes, "Ed25519", true, ["sign"]);
      const { x = "" } = await crypto.subtle.exportKey("jwk", key);
      return deviceFromKey(key, Either.getOrThrow(Encoding.decodeBase64Url(x)));
    },
    catch: () =>
      invalid(
        "identity",
        globalThis.crypto?.subtle
          ? "expected an Ed25519 private key, from generateIdentity() or `openssl genpkey -algorithm ed25519`"
          : "signing needs WebCrypto, which a browser offers only to https and localhost pages",
      ),
  });
