import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest";
import { Effect, Redacted } from "effect";
import { WebSocket, WebSocketServer } from "ws";
import { connect } from "../../src/gateway/connect.js";
import { deviceFromIdentity, generateIdentity } from "../../src/gateway/identity.js";
import type { ConnectionOptions } from "../../src/gateway/options.js";
import { Transport } from "../../src/gateway/Transport.js";
import { OpenClawCore } from "../../src/index.js";
import { layerStateDir } from "../../src/node/stateDir.js";
import { layerNodeTransport } from "../../src/node/transport.js";
import { Gateway } from "../../src/services/Gateway.js";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { startProxy } from "../rig/proxy.js";
import { openWire, type Wire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { firstListed } from "../support/polling.js";
import { target } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const run = promisify(execFile);

const open = (options: ConnectionOptions, stateDir = tempDir()) =>
  Effect.provide(connect(options), [layerNodeTransport, layerStateDir(stateDir)]);

const refusal = (options: ConnectionOptions, stateDir?: string) => Effect.flip(open(options, stateDir));

const newIdentity = Effect.gen(function* () {
  const identity = generateIdentity();
  return { identity, deviceId: (yield* deviceFromIdentity(Redacted.value(identity))).id };
});

describe("with a token", () => {
  const shared = Effect.promise(() => target());

  it.scopedLive("refuses a missing or wrong token, and a foreign origin", () =>
    Effect.gen(function* () {
      const { url, token } = yield* shared;
      expect(yield* refusal({ url })).toMatchObject({ _tag: "AuthFailed", code: "AUTH_TOKEN_MISSING" });
      expect(yield* refusal({ url, token: "wrong" })).toMatchObject({
        code: "AUTH_TOKEN_MISMATCH",
        retryable: false,
      });
      expect(yield* refusal({ url, token, headers: { Origin: "https://app.example.com" } })).toMatchObject({
        code: "CONTROL_UI_ORIGIN_NOT_ALLOWED",
        message: expect.stringContaining("allowedOrigins"),
      });
    }),
  );

  it.scopedLive("reports another protocol", () =>
    Effect.gen(function* () {
      const { url, token } = yield* shared;
      const { dial } = yield* Effect.provide(Transport, layerNodeTransport);
      const error = yield* Effect.flip(connect({ url, token })).pipe(
        Effect.provide(layerStateDir(tempDir())),
        Effect.provideService(Transport, {
          dial(address, listener) {
            const link = dial(address, listener);
            return { ...link, send: (text) => link.send(text.replaceAll('Protocol":4', 'Protocol":3')) };
          },
        }),
      );
      expect(error._tag).toBe("ProtocolMismatch");
    }),
  );

  it.scopedLive("makes typed, admin and unknown calls, with the caller's trace", () =>
    Effect.gen(function* () {
      const { url, token } = yield* shared;
      const proxy = yield* Effect.promise(() => startProxy(url));
      afterFile(proxy.stop);
      const gatewayWith = (scopes?: ConnectionOptions["scopes"]) =>
        Gateway.pipe(
          Effect.provide(Gateway.layer),
          Effect.provideServiceEffect(
            OpenClawCore,
            Effect.map(open({ url: proxy.url, token, scopes }), (connection) => ({ connection }) as never),
          ),
        );
      const plain = yield* gatewayWith();
      const admin = yield* gatewayWith(["admin"]);
      const { version } = (yield* plain.hello).server;

      expect((yield* Effect.withSpan(plain.call("agent.identity.get", {}), "test")).agentId).toBe("main");
      expect(proxy.frames.filter(({ frame }) => frame.traceparent)).toHaveLength(1);
      expect(yield* Effect.flip(plain.call("exec.approvals.get", {}))).toMatchObject({ scope: "admin" });
      expect(yield* Effect.flip(plain.call("sessions.create", { permissionMode: "full" }))).toMatchObject({
        scope: "admin",
      });
      expect(yield* admin.call("exec.approvals.get", {})).toHaveProperty("hash");
      expect((yield* admin.call("sessions.create", { permissionMode: "full" })).key).toMatch(/^agent:main:/);
      expect((yield* admin.hello).auth.scopes).not.toContain("operator.admin");
      for (const gateway of [plain, admin]) {
        const error = yield* Effect.flip(gateway.callUnknown("no.such.method"));
        expect(error).toMatchObject({ _tag: "Unsupported", message: expect.stringContaining(version) });
      }
    }),
  );

  it.scopedLive("sends headers through a TLS proxy on every attempt, and only to a trusted one", () =>
    Effect.gen(function* () {
      const { url, token } = yield* shared;
      const stateDir = tempDir();
      const [key, cert] = [join(stateDir, "key.pem"), join(stateDir, "cert.pem")];
      const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
      yield* Effect.promise(() => run("openssl", [...request.split(" "), "-keyout", key, "-out", cert]));

      const seen: unknown[] = [];
      const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) });
      new WebSocketServer({ server }).on("connection", (client, { headers }) => {
        const isFirst = seen.push(headers["x-proxy-key"]) === 1;
        const upstream = new WebSocket(url).on("message", (data) => client.send(String(data)));
        client.on("close", () => upstream.close());
        client.on("message", (data) =>
          isFirst && String(data).includes("agents.list") ? client.terminate() : upstream.send(String(data)),
        );
      });
      yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"));
      afterFile(() => server.close());
      const { port } = server.address() as AddressInfo;
      const options = { url: `https://127.0.0.1:${port}/`, token, headers: { "X-Proxy-Key": "letmein" } };

      expect((yield* refusal(options)).message).toMatch(/TLS.*self-signed/);
      // Node reads extra certificates only as it starts.
      const program = fileURLToPath(new URL("../node/reconnectOnce.ts", import.meta.url));
      const args = ["--import", "tsx", program, JSON.stringify({ ...options, stateDir })];
      yield* Effect.promise(() =>
        run(process.execPath, args, { env: { ...process.env, NODE_EXTRA_CA_CERTS: cert } }),
      );
      expect(seen).toEqual(["letmein", "letmein"]);
    }),
  );
});

describe("with a password, manual pairing and a rate limit", () => {
  const password = "correct horse battery";
  let gateway: RealGateway;
  let owner: Wire;
  let url: string;

  beforeAll(async () => {
    const rateLimit = { maxAttempts: 5, exemptLoopback: false };
    const auth = { mode: "password", password, token: undefined, rateLimit };
    gateway = await startGateway({
      warm: false,
      config: { gateway: { auth, nodes: { pairing: { autoApproveLocal: false } } } },
    });
    url = gateway.url;
    owner = await openWire({ url, connect: { auth: { password } } });
  });
  afterAll(() => gateway.stop());

  const asOwner = (method: string, params: object = {}) => Effect.promise(() => owner.ok(method, params));

  const answerRequestOf = (deviceId: string, verdict = "approve") =>
    firstListed(
      Effect.map(asOwner("device.pair.list"), ({ pending }) =>
        pending.filter((it: any) => it.deviceId === deviceId),
      ),
    ).pipe(Effect.flatMap(({ requestId }: any) => asOwner(`device.pair.${verdict}`, { requestId })));

  /** A device that has been approved once, and has its token in `stateDir`. */
  const paired = (scopes: ConnectionOptions["scopes"]) =>
    Effect.gen(function* () {
      const { identity, deviceId } = yield* newIdentity;
      const stateDir = tempDir();
      yield* Effect.fork(answerRequestOf(deviceId));
      yield* Effect.scoped(open({ url, password, identity, scopes, waitForPairing: "1 minute" }, stateDir));
      return { identity, deviceId, stateDir };
    });

  it.scopedLive("gives a command that pairs the device", () =>
    Effect.gen(function* () {
      const stateDir = tempDir();
      const error = yield* refusal({ url, password }, stateDir);
      expect(error).toMatchObject({ _tag: "PairingRequired", reason: "not-paired" });
      const [, ...args] = (error as any).command.split(" ");
      yield* Effect.promise(() => run(gateway.node, [gateway.entry, ...args], { env: gateway.env }));
      expect((yield* open({ url, password }, stateDir)).status().state).toBe("connected");
    }),
  );

  it.scopedLive("needs one approval for both of an admin's connections, and then only its device token", () =>
    Effect.gen(function* () {
      const { identity, stateDir } = yield* paired(["admin"]);
      const connection = yield* open({ url, identity, scopes: ["admin"] }, stateDir);
      expect((yield* connection.call("agents.list", {}, { admin: true })).defaultId).toBe("main");
    }),
  );

  it.scopedLive("widens scopes with the password, or with the device token alone", () =>
    Effect.gen(function* () {
      const { identity, deviceId, stateDir } = yield* paired(["agent.read"]);
      const wider = { url, identity, scopes: ["agent.run"] } as const;
      expect(yield* refusal({ ...wider, password }, stateDir)).toMatchObject({ reason: "scope-upgrade" });
      yield* answerRequestOf(deviceId, "reject");
      expect(yield* refusal(wider, stateDir)).toMatchObject({ code: "AUTH_SCOPE_MISMATCH" });

      yield* Effect.fork(answerRequestOf(deviceId, "reject"));
      expect((yield* refusal({ ...wider, waitForPairing: "1 minute" }, stateDir)).message).toContain(
        "rejected",
      );
      yield* Effect.fork(answerRequestOf(deviceId));
      yield* open({ ...wider, waitForPairing: "1 minute" }, stateDir);
      expect((yield* open(wider, stateDir)).hello().auth.scopes).toContain("operator.write");
    }),
  );

  it.scopedLive("stops for good when its token is revoked", () =>
    Effect.gen(function* () {
      const { identity, deviceId, stateDir } = yield* paired(undefined);
      const connection = yield* open({ url, identity }, stateDir);
      yield* asOwner("device.token.revoke", { deviceId, role: "operator" });
      yield* firstListed(Effect.sync(() => [connection.status()].filter(({ state }) => state === "failed")));
      expect(yield* Effect.flip(connection.call("agents.list", {}))).toMatchObject({ reason: "refused" });
      expect(yield* refusal({ url, identity }, stateDir)).toMatchObject({
        code: "AUTH_DEVICE_TOKEN_MISMATCH",
      });

      yield* Effect.fork(answerRequestOf(deviceId));
      yield* open({ url, identity, password, waitForPairing: "1 minute" }, stateDir);
      expect((yield* open({ url, identity }, stateDir)).status().state).toBe("connected");
    }),
  );

  // Last, because it locks everybody out.
  it.scopedLive("refuses a missing or wrong password, and then says how long to wait", () =>
    Effect.gen(function* () {
      expect(yield* refusal({ url })).toMatchObject({ code: "AUTH_PASSWORD_MISSING" });
      const errors: any[] = yield* Effect.replicateEffect(refusal({ url, password: "wrong" }), 6);
      expect(errors[0]).toMatchObject({ code: "AUTH_PASSWORD_MISMATCH", retryable: false });
      expect(errors[5]).toMatchObject({
        code: "AUTH_RATE_LIMITED",
        retryable: true,
        retryAfterMs: expect.any(Number),
      });
    }),
  );
});
