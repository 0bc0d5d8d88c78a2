import * as Duration from "effect/Duration";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import type { Params } from "../../protocol/methods.js";
import { covers, pair } from "./pairing.js";
import type { Connection } from "./state/Connection.js";
import { invalid, RefusedCall } from "./state/RefusedCall.js";
import type { World } from "./state/World.js";

const SIGNATURE_TOLERANCE_MS = 120_000;
const LOCKOUT_MS = 60_000;
/** Advertised when ticks are off: a week, which still fits a timer when a client triples it. */
const NO_TICKS_MS = 7 * 24 * 60 * 60_000;
const EVENTS =
  "connect.challenge agent chat tick shutdown task session.message session.tool session.approval session.operation sessions.changed exec.approval.requested exec.approval.resolved plugin.approval.requested plugin.approval.resolved question.requested question.resolved controlUi.sessionPullRequests.changed";

export const maxPayload = (world: World): number => world.options.maxPayload ?? 25 * 1024 * 1024;

const unauthorized = (why: string, code: string): RefusedCall =>
  invalid(`unauthorized: ${why}`, { code, canRetryWithDeviceToken: false });

/** Checks that the device signed this very handshake. The challenge's nonce is the connection's id. */
export async function checkSignature(
  world: World,
  caller: Connection,
  params: Params<"connect">,
): Promise<void> {
  const { device, client, auth, role = "operator", scopes = [] } = params;
  if (!device) return;
  const refusal = (what: string) =>
    invalid(`device ${what}`, { code: `DEVICE_AUTH_${what.toUpperCase().replaceAll(" ", "_")}` });
  const bytesOf = (text: string) =>
    new Uint8Array(Either.getOrElse(Encoding.decodeBase64Url(text), () => []));
  const publicKey = bytesOf(device.publicKey);
  const fingerprint = Encoding.encodeHex(new Uint8Array(await crypto.subtle.digest("SHA-256", publicKey)));
  if (fingerprint !== device.id) throw refusal("device id mismatch");
  if (Math.abs(world.now() - device.signedAt) > SIGNATURE_TOLERANCE_MS) throw refusal("signature expired");
  if (device.nonce !== caller.id) throw refusal("nonce mismatch");
  const secret = auth?.token ?? auth?.deviceToken ?? "";
  const machine = [client.platform, client.deviceFamily ?? ""].map((text) => text.trim().toLowerCase());
  const signed = [
    "v3",
    device.id,
    client.id,
    client.mode,
    role,
    scopes.join(","),
    device.signedAt,
    secret,
    device.nonce,
  ];
  const text = new TextEncoder().encode([...signed, ...machine].join("|"));
  const valid = await crypto.subtle
    .importKey("raw", publicKey, "Ed25519", false, ["verify"])
    .then((key) => crypto.subtle.verify("Ed25519", key, bytesOf(device.signature), text))
    .catch(() => false);
  if (!valid) throw refusal("signature invalid");
}

function checkOrigin(world: World, origin: string | undefined): void {
  if (!origin || /^https?:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/.test(origin)) return;
  if (world.options.allowedOrigins?.includes(origin)) return;
  throw invalid("origin not allowed", { code: "CONTROL_UI_ORIGIN_NOT_ALLOWED" });
}

/** Gives the method by which the client proved itself. */
function authenticate(world: World, { auth = {}, device, scopes = [] }: Params<"connect">): string {
  const { token, password, maxAuthAttempts = Number.POSITIVE_INFINITY } = world.options;
  const secret = password ?? token;
  const mode = password === undefined ? "token" : "password";
  const retryAfterMs = world.wrongSecrets.lastAt + LOCKOUT_MS - world.now();
  if (retryAfterMs <= 0) world.wrongSecrets.count = 0;
  if (world.wrongSecrets.count >= maxAuthAttempts) {
    const { error } = unauthorized(
      "too many failed authentication attempts (retry later)",
      "AUTH_RATE_LIMITED",
    );
    throw new RefusedCall({ ...error, retryable: true, retryAfterMs });
  }
  if (secret === undefined) return "none";
  if (auth.token === secret || auth.password === secret) return mode;

  const paired = device && world.devices.get(device.id);
  if (paired && paired.token === (auth.deviceToken ?? auth.token)) {
    if (covers(paired.scopes, scopes)) return "device-token";
    throw unauthorized(
      "device token scope mismatch (re-pair or approve scope upgrade)",
      "AUTH_SCOPE_MISMATCH",
    );
  }
  if (auth.deviceToken)
    throw unauthorized("device token mismatch (rotate/reissue device token)", "AUTH_DEVICE_TOKEN_MISMATCH");
  const fault = auth.token || auth.password ? "mismatch" : "missing";
  if (fault === "mismatch") world.wrongSecrets = { count: world.wrongSecrets.count + 1, lastAt: world.now() };
  throw invalid(`unauthorized: gateway ${mode} ${fault} (provide gateway auth ${mode})`, {
    code: `AUTH_${mode}_${fault}`.toUpperCase(),
    canRetryWithDeviceToken: device !== undefined && mode === "token" && fault === "mismatch",
  });
}

/** Lets a client in and gives its hello, or throws the refusal. */
export function admit(
  world: World,
  caller: Connection,
  params: Params<"connect">,
  methods: ReadonlyArray<string>,
): object {
  const {
    protocol = 4,
    version = world.isNewer ? "2026.10.6" : "2026.9.6",
    tickInterval = NO_TICKS_MS,
    grantScopes,
  } = world.options;
  const { minProtocol, maxProtocol, client, device, caps = [] } = params;
  if (protocol < minProtocol || protocol > maxProtocol) {
    const versions = {
      clientMinProtocol: minProtocol,
      clientMaxProtocol: maxProtocol,
      expectedProtocol: protocol,
    };
    throw invalid("protocol mismatch", { code: "PROTOCOL_MISMATCH", ...versions });
  }
  checkOrigin(world, caller.socket.origin);
  const method = authenticate(world, params);
  // A client without a device is let in with no scopes, unless it is the loopback backend.
  const asked = device || client.mode === "backend" ? (params.scopes ?? []) : [];
  const scopes = asked.filter((scope) => grantScopes?.includes(scope) ?? true);
  const deviceToken = device && pair(world, device.id, scopes).token;
  caller.state = "ready";
  caller.name = client.displayName ?? client.id;
  caller.deviceId = device?.id;
  caller.scopes = new Set(scopes);
  caller.caps = new Set(caps);
  return {
    type: "hello-ok",
    protocol,
    server: { version, bootId: world.bootId, connId: caller.id },
    features: {
      methods: methods.filter((name) => name !== "sessions.resolve"),
      events: EVENTS.split(" ").filter((name) => name !== "task" || !world.isNewer),
    },
    snapshot: {
      presence: [],
      health: { ok: true },
      stateVersion: { presence: 0, health: 0 },
      uptimeMs: 0,
      sessionDefaults: { defaultAgentId: "main", mainKey: "main", mainSessionKey: "agent:main:main" },
    },
    auth: { method, role: "operator", scopes, deviceToken },
    policy: {
      maxPayload: maxPayload(world),
      maxBufferedBytes: 50 * 1024 * 1024,
      tickIntervalMs: Duration.toMillis(tickInterval),
      attachments: { maxBytes: 19_464_192, maxImageBytes: 6 * 1024 * 1024 },
    },
  };
}
