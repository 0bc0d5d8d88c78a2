import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { IDBFactory } from "fake-indexeddb";
import { afterEach, beforeEach, vi } from "vitest";
import { layerBrowserStore } from "../../src/gateway/browserStore.js";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import stored from "../fixtures/indexeddb-v1.json" with { type: "json" };

beforeEach(() => void vi.stubGlobal("indexedDB", new IDBFactory()));
afterEach(() => void vi.unstubAllGlobals());

const tab = Effect.provide(DeviceStore, layerBrowserStore);

async function restore() {
  const { d: _, ...publicPart } = stored.device;
  const privateKey = await crypto.subtle.importKey("jwk", stored.device, "Ed25519", false, ["sign"]);
  const publicKey = await crypto.subtle.importKey("jwk", publicPart, "Ed25519", true, ["verify"]);
  const opening = indexedDB.open(stored.name, stored.version);
  opening.onupgradeneeded = () => {
    const store = opening.result.createObjectStore(stored.store);
    store.put({ privateKey, publicKey }, "device");
    for (const [key, token] of Object.entries(stored.tokens)) store.put(token, key);
  };
  await new Promise((resolve) => opening.addEventListener("success", resolve));
}

it.live("opens version 1 of its database", () =>
  Effect.gen(function* () {
    yield* Effect.promise(restore);
    const store = yield* tab;
    expect((yield* store.device).publicKey).toBe(stored.device.x);
    expect(yield* store.loadToken("ws://127.0.0.1:18789")).toEqual(
      stored.tokens["token ws://127.0.0.1:18789"],
    );
  }),
);

it.live("gives tabs that start at once the same device", () =>
  Effect.gen(function* () {
    const devices = yield* Effect.replicateEffect(
      Effect.flatMap(tab, (store) => store.device),
      5,
      { concurrency: "unbounded" },
    );
    expect(new Set(devices.map(({ publicKey }) => publicKey)).size).toBe(1);
  }),
);
