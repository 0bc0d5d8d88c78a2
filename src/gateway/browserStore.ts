import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { createStore, get, set, type UseStore, update } from "idb-keyval";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { DeviceStore, type DeviceToken } from "./DeviceStore.js";
import { deviceFromKey } from "./identity.js";

/** Version 1 has one store: the key pair under `device`, and each token under `token <key>`. */
const state = (): UseStore => createStore("openclaw-sdk", "state");

const inBrowser = <A>(action: () => Promise<A>): Effect.Effect<A, InvalidInput> =>
  Effect.tryPromise({
    try: action,
    catch: (error) =>
      invalid(
        "identity",
        `this page cannot keep a device key (${error}). It needs IndexedDB, and https or localhost`,
      ),
  });

async function keyPair(store: UseStore): Promise<CryptoKeyPair> {
  const stored = await get<CryptoKeyPair>("device", store);
  if (stored) return stored;
  const made = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  // Of several tabs that start at once, the first one's key wins.
  await update<CryptoKeyPair>("device", (first) => first ?? made, store);
  return keyPair(store);
}

/** Keeps the device key in IndexedDB, where scripts can sign with it but not read it. */
export const layerBrowserStore: Layer.Layer<DeviceStore> = Layer.sync(DeviceStore, () => {
  const store = state();
  return {
    device: inBrowser(async () => {
      const { privateKey, publicKey } = await keyPair(store);
      return deviceFromKey(privateKey, new Uint8Array(await crypto.subtle.exportKey("raw", publicKey)));
    }),
    loadToken: (key) => inBrowser(() => get<DeviceToken>(`token ${key}`, store)),
    saveToken: (key, token) => inBrowser(() => set(`token ${key}`, token, store)),
  };
});
