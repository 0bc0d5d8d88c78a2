import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { WebSocket } from "ws";

/** A frame as it is on the wire, or `{ type: "close", code, reason }`. */
export type Frame = any;

export const DEFAULT_SCOPES = ["read", "write", "approvals", "questions"].map((name) => `operator.${name}`);
export const ALL_SCOPES = [...DEFAULT_SCOPES, "operator.admin"];

export type Device = ReturnType<typeof newDevice>;

/** A fresh Ed25519 device, made without the SDK so that it can judge the SDK. */
export function newDevice() {
  const keys = generateKeyPairSync("ed25519");
  const publicKey = keys.publicKey.export({ format: "jwk" }).x!;
  return {
    id: createHash("sha256").update(Buffer.from(publicKey, "base64url")).digest("hex"),
    publicKey,
    sign: (text: string) => sign(null, Buffer.from(text), keys.privateKey).toString("base64url"),
  };
}

export interface WireOptions {
  readonly url: string;
  readonly token?: string;
  /** Connects as this signed device, by default without admin. Otherwise: the loopback backend, with admin. */
  readonly device?: Device;
  readonly scopes?: ReadonlyArray<string>;
  readonly caps?: ReadonlyArray<string>;
  /** Laid over the handshake's params before they are signed. */
  readonly connect?: object;
}

function connectParams(options: WireOptions, challenge: { nonce: string; ts: number }) {
  const { token, device, scopes = device ? DEFAULT_SCOPES : ALL_SCOPES } = options;
  const who = device ? { id: "cli", mode: "cli" } : { id: "gateway-client", mode: "backend" };
  const params: any = {
    minProtocol: 4,
    maxProtocol: 4,
    client: { ...who, version: "0", platform: process.platform },
    role: "operator",
    scopes,
    caps: options.caps ?? ["tool-events", "approvals"],
    auth: { token },
    ...options.connect,
  };
  if (!device) return params;
  const { client, role, auth } = params;
  const { nonce, ts } = challenge;
  const secret = auth.token ?? auth.deviceToken ?? "";
  const fields = [device.id, client.id, client.mode, role, params.scopes.join(","), ts, secret, nonce];
  const signature = device.sign(["v3", ...fields, client.platform, ""].join("|"));
  return {
    device: { id: device.id, publicKey: device.publicKey, signature, signedAt: ts, nonce },
    ...params,
  };
}

export type Wire = Awaited<ReturnType<typeof openWire>>;

/** A bare client that records every frame. `hello` is the handshake's response frame, refused or not. */
export async function openWire(options: WireOptions) {
  const socket = new WebSocket(options.url);
  const frames: Array<{ ms: number; dir: "in" | "out" | "close"; frame: Frame }> = [];
  const watchers = new Set<(frame: Frame) => void>();
  const start = Date.now();
  let requests = 0;

  function record(dir: "in" | "out" | "close", frame: Frame): void {
    frames.push({ ms: Date.now() - start, dir, frame });
    if (dir !== "out") for (const watcher of watchers) watcher(frame);
  }
  socket.on("message", (data) => record("in", JSON.parse(String(data))));
  socket.on("close", (code, reason) => record("close", { type: "close", code, reason: String(reason) }));
  socket.on("error", () => {}); // A close follows.

  const received = (): Frame[] => frames.filter(({ dir }) => dir !== "out").map(({ frame }) => frame);

  /** The first received frame that matches, past or future. */
  const until = (matches: (frame: Frame) => unknown, timeoutMs = 120_000) =>
    new Promise<Frame>((resolve, reject) => {
      const timer = setTimeout(() => settle(reject, new Error(`No frame matched ${matches}`)), timeoutMs);
      function settle(how: (value: unknown) => void, value: unknown): void {
        clearTimeout(timer);
        watchers.delete(watcher);
        how(value);
      }
      function watcher(frame: Frame): void {
        if (matches(frame)) settle(resolve, frame);
        else if (frame.type === "close") settle(reject, new Error(`Closed: ${frame.code} ${frame.reason}`));
      }
      watchers.add(watcher);
      for (const frame of received()) if (watchers.has(watcher)) watcher(frame);
    });

  /** Sends a request and gives its first response frame. */
  function call(method: string, params: unknown = {}, timeoutMs?: number): Promise<Frame> {
    const request = { type: "req", id: `r${++requests}`, method, params };
    record("out", request);
    socket.send(JSON.stringify(request));
    return until((frame) => frame.type === "res" && frame.id === request.id, timeoutMs);
  }

  /** Sends a request and gives its payload, or throws its refusal. */
  async function ok(method: string, params: unknown = {}): Promise<any> {
    const response = await call(method, params);
    if (!response.ok) throw new Error(`${method} was refused: ${JSON.stringify(response.error)}`);
    return response.payload;
  }

  /** The payloads of the events of this name so far. */
  const events = (name: string): any[] =>
    received()
      .filter((frame) => frame.event === name)
      .map((frame) => frame.payload);

  const challenge = await until((frame) => frame.event === "connect.challenge");
  const hello = await call("connect", connectParams(options, challenge.payload));
  return { hello, frames, call, ok, until, events, close: () => socket.close() };
}
