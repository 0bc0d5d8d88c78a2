import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import { type AddressInfo, connect } from "node:net";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { fetchPinned } from "../../src/node/pinning.js";
import { clientOf } from "../support/namespaces.js";
import { startScriptedFake } from "../support/scriptedFake.js";

it.scopedLive("trusts a self-signed certificate by its fingerprint, and sends another nothing", () =>
  Effect.gen(function* () {
    const { url: plain, token } = yield* Effect.promise(() => startScriptedFake());
    const pem = execFileSync(
      "openssl",
      "req -x509 -newkey ed25519 -nodes -subj /CN=gateway -keyout - -out -".split(" "),
      { stdio: "pipe" },
    );
    let requests = 0;
    const server = createServer({ key: pem, cert: pem }, (_, response) => response.end(`${++requests}`)).on(
      "upgrade",
      ({ rawHeaders }, socket) => {
        requests++;
        const inner = connect(Number(new URL(plain).port), "127.0.0.1").on("error", () => {});
        inner.write(
          `GET / HTTP/1.1\r\n${rawHeaders.map((part, at) => part + (at % 2 ? "\r\n" : ": ")).join("")}\r\n`,
        );
        socket
          .on("error", () => {})
          .pipe(inner)
          .pipe(socket);
      },
    );
    yield* Effect.acquireRelease(
      Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
      () => Effect.sync(() => server.close()),
    );
    const url = `wss://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const { fingerprint256 } = new X509Certificate(pem);
    const get = (tlsFingerprint: string) =>
      Effect.tryPromise((signal) =>
        fetchPinned(new URL(url.replace("wss", "https")), { tlsFingerprint, headers: {}, signal }).then(
          (reply) => reply.text(),
        ),
      );

    expect(
      (yield* Effect.flip(clientOf({ url, token }, { tlsFingerprint: "0".repeat(64) }))).message,
    ).toContain(fingerprint256);
    yield* Effect.flip(get("0".repeat(64)));
    expect(requests).toBe(0);
    const oc = yield* clientOf(
      { url, token },
      { tlsFingerprint: ` SHA256 Fingerprint=${fingerprint256}\r\n` },
    );
    expect(yield* oc.agents.list()).toHaveLength(1);
    expect(yield* get(fingerprint256.replaceAll(":", "").toLowerCase())).toBe("2");
  }),
);
