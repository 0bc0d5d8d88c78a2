import {
  AuthFailed,
  type ConnectError,
  ConnectionFailed,
  PairingRequired,
  ProtocolMismatch,
} from "../domain/errors.js";
import type { ErrorReply } from "./refusal.js";
import type { Closed } from "./socket.js";

export const protocolVersion = 4;

export const notAGateway = (address: string, sign: string): ConnectionFailed =>
  new ConnectionFailed({
    reason: "not-a-gateway",
    message: `The server at ${address} is not an OpenClaw Gateway: ${sign}. Check the url's host, port and path.`,
  });

export const protocolMismatch = (address: string): ProtocolMismatch =>
  new ProtocolMismatch({
    message: `The Gateway at ${address} does not speak protocol ${protocolVersion}, as this SDK does. Upgrade the older of the two.`,
  });

export const describeClose = ({ code, reason }: Closed): string =>
  code === 1006 ? reason || "the socket closed" : `close code ${code}${reason && `, ${reason}`}`;

/** Why a socket ended before the handshake did. The reason has been redacted. */
export const closedEarly = (address: string, closed: Closed): ConnectError => {
  const status = /^HTTP (\d{3})/.exec(closed.reason)?.[1];
  if (status && /^40[137]$/.test(status)) {
    return new AuthFailed({
      code: `HTTP_${status}`,
      message: `The server at ${address} answered HTTP ${status}. If a proxy guards the Gateway, give its credentials in the headers option.`,
    });
  }
  if (status && !/^(5..|408|429)$/.test(status)) return notAGateway(address, `it answered HTTP ${status}`);
  if (closed.reason.startsWith("not WebSocket")) return notAGateway(address, "it does not speak WebSocket");
  const isTls = closed.reason.startsWith("TLS");
  const advice = isTls
    ? "Check that the server speaks TLS and that this machine trusts its certificate."
    : "Check that it is running and that the url is right.";
  return new ConnectionFailed({
    reason: "unreachable",
    retryable: !isTls,
    message: `Could not reach the Gateway at ${address}: ${describeClose(closed)}. ${advice}`,
  });
};

export const pairingRequired = (id: string, reason: string | undefined): PairingRequired => {
  // The owner will paste this into a shell, and the id comes from the server.
  const requestId = id.replace(/[^\w.-]/g, "");
  const command = `openclaw devices approve ${requestId}`;
  const subject = reason === "scope-upgrade" ? "this device's wider scopes" : "this device";
  return new PairingRequired({
    requestId,
    command,
    reason,
    message: `The Gateway's owner has to approve ${subject}. On the Gateway's host, run: ${command}`,
  });
};

const adviceFor = (code: string): string => {
  if (code === "AUTH_RATE_LIMITED") return "There were too many failed attempts: wait, then try again.";
  if (code === "AUTH_DEVICE_TOKEN_MISMATCH") {
    return "The stored device token no longer works: connect once with the Gateway's token or password.";
  }
  if (code === "AUTH_SCOPE_MISMATCH") {
    return "Give the Gateway's token or password, or set waitForPairing to ask its owner for the wider scopes.";
  }
  if (code === "CONTROL_UI_ORIGIN_NOT_ALLOWED") {
    return "Add this page's origin to gateway.controlUi.allowedOrigins in the Gateway's config.";
  }
  if (code.startsWith("AUTH_PASSWORD")) {
    return "Set the password option (OPENCLAW_GATEWAY_PASSWORD) to the Gateway's gateway.auth.password.";
  }
  if (code.startsWith("AUTH_TOKEN")) {
    return "Set the token option (OPENCLAW_GATEWAY_TOKEN) to the Gateway's gateway.auth.token, without quotes or the word Bearer.";
  }
  return "The Gateway's log says more.";
};

/** Classifies a refused handshake by `details.code`: close reasons are cut short. */
export const handshakeRefused = (address: string, refusal: ErrorReply): ConnectError => {
  const code = refusal.detail("code") ?? refusal.code;
  const requestId = refusal.detail("requestId");
  if (code === "PROTOCOL_MISMATCH") return protocolMismatch(address);
  if (code === "PAIRING_REQUIRED" && requestId) return pairingRequired(requestId, refusal.detail("reason"));
  if (refusal.code === "UNAVAILABLE" && !code.startsWith("AUTH_")) {
    return new ConnectionFailed({
      reason: "unreachable",
      retryable: true,
      message: `The Gateway at ${address} is not ready: ${refusal.message}. Try again shortly.`,
    });
  }
  return new AuthFailed({
    code,
    retryable: code === "AUTH_RATE_LIMITED",
    retryAfterMs: refusal.retryAfterMs,
    message: `The Gateway at ${address} refused this client: ${refusal.message}. ${adviceFor(code)}`,
  });
};
