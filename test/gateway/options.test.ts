import { generateKeyPairSync, verify } from "node:crypto";
import { expect, it } from "@effect/vitest";
import { Effect, Redacted } from "effect";
import { deviceFromIdentity, generateIdentity } from "../../src/gateway/identity.js";
import { resolveOptions } from "../../src/gateway/options.js";
import { puppet } from "./puppet.js";

it.effect.each([
  [" HTTP://LocalHost:18789/\r\n", "ws://localhost:18789"],
  ["https://gateway.example.com/", "wss://gateway.example.com"],
  ["WSS://gateway.example.com/Claw?x=1", "wss://gateway.example.com/Claw?x=1"],
  ["gateway.example.com", "wss://gateway.example.com"],
  ["localhost", "ws://localhost:18789"],
  ["localhost:80", "ws://localhost"],
  ["192.168.1.4:9000", "ws://192.168.1.4:9000"],
  ["[::1]", "ws://[::1]:18789"],
  ["ws://openclaw:18789", "ws://openclaw:18789"],
  ["ws://100.100.1.1", "ws://100.100.1.1"],
] as const)("reads the address %j", ([url, expected]) =>
  Effect.map(resolveOptions({ url }), (settings) => expect(settings.url).toBe(expected)),
);

it.effect.each([
  "",
  "ftp://host",
  "ws://",
  "ws:/host",
  "http//host",
  "a b",
  "ws://h:99999",
  "18789",
  "/path",
  "ws://h/#token=t",
])("refuses the address %j, and shows the expected form", (url) =>
  Effect.map(Effect.flip(resolveOptions({ url })), (error) =>
    expect(error).toMatchObject({ field: "url", message: expect.stringContaining("ws://127.0.0.1:18789") }),
  ),
);

it.effect.each([
  "gateway.example.com",
  "203.0.113.7",
  "172.32.0.1",
  "127.0.0.1.example.com",
  "[2001:db8::1]",
  "3405803783",
])("refuses plain ws:// to %s unless told otherwise", (host) =>
  Effect.gen(function* () {
    const url = `ws://${host}`;
    expect((yield* Effect.flip(resolveOptions({ url }))).message).toContain("allowInsecure");
    expect((yield* resolveOptions({ url, allowInsecure: true })).url).toMatch(/^ws:/);
  }),
);

it.effect("tidies secrets and scopes, and moves a user out of the address", () =>
  Effect.gen(function* () {
    const settings = yield* resolveOptions({
      url: "ws://me:p%40ss@localhost:1",
      token: Redacted.make(" abc\r\n"),
      password: "",
      scopes: [" Agent.Run" as any],
    });
    expect(settings).toMatchObject({
      url: "ws://localhost:1",
      token: "abc",
      password: undefined,
      scopes: new Set(["agent.run"]),
      headers: { authorization: `Basic ${btoa("me:p@ss")}` },
    });
  }),
);

it.scoped.each([
  [{ tokn: "planted" }, { field: "tokn" }],
  [{ token: ["planted"] }, { field: "token" }],
  [{ scopes: ["operator.read"] }, { field: "scopes.0", message: expect.stringContaining("agent.read") }],
  [{ scopes: [] }, { field: "scopes" }],
  [{ headers: { "X-A": "planted\r\nX-B: 1" } }, { field: "headers.x-a" }],
  [{ identity: "planted" }, { field: "identity" }],
  [{ reconnect: 3 }, { field: "reconnect" }],
  [{ waitForPairing: -1 }, { field: "waitForPairing" }],
  [{ url: "ws://gateway.example.com" }, { field: "url" }],
  [{ raw: "full" }, { _tag: "ScopeMissing", scope: "admin" }],
] as const)("refuses %j without dialling", ([options, expected]) =>
  Effect.gen(function* () {
    const gateway = yield* puppet();
    const error = yield* Effect.flip(gateway.connect(options as any));
    expect(error).toMatchObject(expected);
    expect(error.message).not.toContain("planted");
    expect(gateway.sockets).toEqual([]);
  }),
);

it.effect("reads a standard key however it was saved, and signs with it", () =>
  Effect.gen(function* () {
    const { privateKey, publicKey } = generateKeyPairSync("ed25519");
    const pem = String(privateKey.export({ type: "pkcs8", format: "pem" }));
    for (const saved of [
      pem,
      pem.replaceAll("\n", "\r\n"),
      pem.replaceAll("\n", "\\n"),
      pem.split("\n")[1]!,
    ]) {
      const device = yield* deviceFromIdentity(saved);
      expect(
        verify(null, Buffer.from("é"), publicKey, Buffer.from(yield* device.sign("é"), "base64url")),
      ).toBe(true);
      expect(device.publicKey).toBe(publicKey.export({ format: "jwk" }).x);
    }
    const fresh = Effect.suspend(() => deviceFromIdentity(Redacted.value(generateIdentity())));
    expect((yield* fresh).id).not.toBe((yield* fresh).id);
  }),
);
