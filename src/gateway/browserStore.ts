import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { DeviceStore, type DeviceToken } from "./DeviceStore.js";
import { deviceFromKey } from "./identity.js";

/** Version 1 has one store: the key pair under `device`, and each token under `token <key>`. */
const database = { name: "openclaw-sdk", version: 1, store: "state" };

const outcome = <A>(request: IDBRequest<A>): Promise<A> =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function inStore<A>(use: (store: IDBObjectStore) => IDBRequest<A>): Promise<A> {
  const opening = indexedDB.open(database.name, database.version);
  opening.onupgradeneeded = () => opening.result.createObjectStore(database.store);
  const opened = await outcome(opening);
  return outcome(use(opened.transaction(database.store, "readwrite").objectStore(database.store))).finally(
    () => opened.close(),
  );
}

const inBrowser = <A>(action: () => Promise<A>): Effect.Effect<A, InvalidInput> =>
  Effect.tryPromise({
    try: action,
    catch: (error) =>
      invalid(
        "identity",
        `this page cannot keep a device key (${error}). It needs IndexedDB, and https or localhost`,
      ),
  });

async function keyPair(): Promise<CryptoKeyPair> {
  const stored = await inStore<CryptoKeyPair | undefined>((store) => store.get("device"));
  if (stored) return stored;
  const made = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  // `add` never replaces, so of several tabs that start at once, the first one's key wins.
  await inStore((store) => store.add(made, "device")).catch(
    (error) => error.name === "ConstraintError" || Promise.reject(error),
  );
  return keyPair();
}

/** Keeps the device key in IndexedDB, where scripts can sign with it but not read it. */
export const layerBrowserStore: Layer.Layer<DeviceStore> = Layer.succeed(DeviceStore, {
  device: inBrowser(async () => {
    const { privateKey, publicKey } = await keyPair();
    return deviceFromKey(privateKey, new Uint8Array(await crypto.subtle.exportKey("raw", publicKey)));
  }),
  loadToken: (key) => inBrowser(() => inStore<DeviceToken | undefined>((store) => store.get(`token ${key}`))),
  saveToken: (key, token) =>
    Effect.asVoid(inBrowser(() => inStore((store) => store.put(token, `token ${key}`)))),
});
