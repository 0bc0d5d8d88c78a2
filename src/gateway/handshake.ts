import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { type ConnectError, ConnectionFailed } from "../domain/errors.js";
import { checkEvent, type EventPayload } from "../protocol/events.js";
import { type CoreMethod, checkResult, coreMethods, type Params, type Result } from "../protocol/methods.js";
import {
  closedEarly,
  handshakeRefused,
  notAGateway,
  protocolMismatch,
  protocolVersion,
} from "./connectErrors.js";
import type { Device } from "./identity.js";
import type { Settings } from "./options.js";
import { readRefusal } from "./refusal.js";
import type { Authority } from "./scopes.js";
import type { Secrets } from "./secrets.js";
import { openSocket, parseFrame, type Socket } from "./socket.js";
import type { Dial } from "./Transport.js";

export type Hello = Result<"connect">;

/** Who is connecting, and to where. */
export interface ClientSettings {
  readonly settings: Settings;
  readonly secrets: Secrets;
  readonly device: Device;
  readonly dial: Dial;
}

/** A socket that has been through the handshake. */
export interface Greeted {
  readonly socket: Socket;
  readonly hello: Hello;
}

type Auth = NonNullable<Params<"connect">["auth"]>;

const challengeSeconds = 10;
const replySeconds = 30;

// The platform is the same everywhere: a Gateway wants a device approved again when its platform changes.
const self = { id: "gateway-client", mode: "ui", platform: "javascript", version: "0.1.0" } as const;
const role = "operator";

const nextText = ({ settings, secrets }: ClientSettings, socket: Socket) =>
  Effect.mapError(socket.next, ({ code, reason }) =>
    closedEarly(settings.address, { code, reason: secrets.redact(reason) }),
  );

const within = ({ settings }: ClientSettings, seconds: number) =>
  Effect.timeoutFail({
    duration: seconds * 1000,
    onTimeout: () =>
      new ConnectionFailed({
        reason: "timeout",
        retryable: true,
        message: `No Gateway answered at ${settings.address} within ${seconds} seconds. Check that the url is a Gateway's and that nothing blocks the way.`,
      }),
  });

/**
 * Makes a call during sign-in, before the socket serves ordinary calls. It waits for the reply without a time limit.
 */
export const askPatiently = <M extends CoreMethod>(
  client: ClientSettings,
  socket: Socket,
  method: M,
  params: Params<M>,
): Effect.Effect<Result<M>, ConnectError> =>
  Effect.gen(function* () {
    const { address } = client.settings;
    socket.send(JSON.stringify({ type: "req", id: method, method, params }));
    // A Gateway may send its first numbered event ahead of its reply to `connect`.
    const events: Array<string> = [];
    while (true) {
      const text = yield* nextText(client, socket);
      const frame = parseFrame(text);
      if (frame?.type === "event" && method === "connect") events.push(text);
      if (frame?.type !== "res" || frame.id !== method) continue;
      socket.putBack(events);
      if (!frame.ok) return yield* handshakeRefused(address, readRefusal(frame, client.secrets.redact));
      const mismatch = checkResult(coreMethods[method], frame.payload);
      if (!mismatch) return frame.payload as Result<M>;
      const problem = client.secrets.redact(`${mismatch.path} ${mismatch.problem}`.trim());
      return yield* notAGateway(address, `in its reply to ${method}, ${problem}`);
    }
  });

export const ask: typeof askPatiently = (client, socket, method, params) =>
  askPatiently(client, socket, method, params).pipe(within(client, replySeconds));

const greet = (client: ClientSettings, socket: Socket, { scopes, caps }: Authority, auth: Auth) =>
  Effect.gen(function* () {
    const { settings, device } = client;
    const first = parseFrame(yield* nextText(client, socket).pipe(within(client, challengeSeconds)));
    if (
      first?.type !== "event" ||
      first.event !== "connect.challenge" ||
      checkEvent(first.event, first.payload)
    ) {
      return yield* notAGateway(settings.address, "it did not open with a challenge");
    }
    const { nonce, ts = yield* Clock.currentTimeMillis } = first.payload as EventPayload<"connect.challenge">;
    const secret = auth.token ?? auth.deviceToken ?? "";
    const signed = [
      "v3",
      device.id,
      self.id,
      self.mode,
      role,
      scopes.join(),
      ts,
      secret,
      nonce,
      self.platform,
      "",
    ];
    const signature = yield* device.sign(signed.join("|"));
    const hello = yield* ask(client, socket, "connect", {
      minProtocol: protocolVersion,
      maxProtocol: protocolVersion,
      client: { ...self, displayName: settings.appName },
      role,
      scopes,
      caps,
      auth,
      device: { id: device.id, publicKey: device.publicKey, signature, signedAt: ts, nonce },
    });
    return hello.protocol === protocolVersion ? hello : yield* protocolMismatch(settings.address);
  });

/** Opens a socket, signs in, and runs `use`. The socket stays open only if all of that succeeds. */
export const handshake = <A>(
  client: ClientSettings,
  authority: Authority,
  auth: Auth,
  use: (greeted: Greeted) => Effect.Effect<A, ConnectError>,
): Effect.Effect<A, ConnectError> =>
  Effect.acquireUseRelease(
    Effect.sync(() =>
      openSocket(client.dial, {
        url: client.settings.url,
        headers: client.settings.headers,
        tlsFingerprint: client.settings.tlsFingerprint,
      }),
    ),
    (socket) => Effect.flatMap(greet(client, socket, authority, auth), (hello) => use({ socket, hello })),
    (socket, exit) => Effect.sync(() => exit._tag === "Failure" && socket.close()),
  );
