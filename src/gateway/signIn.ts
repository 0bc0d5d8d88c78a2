import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { AuthFailed, type ConnectError, type PairingRequired, ScopeMissing } from "../domain/errors.js";
import { pairingRequired } from "./connectErrors.js";
import type { DeviceStoreService, DeviceToken } from "./DeviceStore.js";
import { ask, askPatiently, type ClientSettings, type Greeted, handshake } from "./handshake.js";
import { type Authority, covers, scopeNeeding } from "./scopes.js";

const pairingPollMs = 2000;

/**
 * Gives the function that opens an authorised socket. The shared secret is used when there is one, and
 * otherwise the stored device token, so a wrong secret is never hidden by a token that still works.
 */
export const makeSignIn = (
  client: ClientSettings,
  store: DeviceStoreService,
): ((authority: Authority) => Effect.Effect<Greeted, ConnectError>) => {
  const { settings, secrets } = client;
  const { token, password } = settings;
  const key = `${client.device.id} ${settings.address}`;
  let announced: string | undefined;

  const announce = (error: PairingRequired) =>
    Effect.suspend(() => {
      if (announced === error.requestId) return Effect.void;
      announced = error.requestId;
      return Effect.logWarning(`Waiting for approval. ${error.message}`);
    });

  const accept = (authority: Authority, stored: DeviceToken | undefined, { socket, hello }: Greeted) =>
    Effect.gen(function* () {
      const { deviceToken, deviceTokens, ...auth } = hello.auth;
      for (const other of deviceTokens ?? []) secrets.add(other.deviceToken);
      if (deviceToken && deviceToken !== stored?.token) {
        secrets.add(deviceToken);
        // A token that cannot be stored, as on a read-only disk, must not fail the connection.
        yield* store
          .saveToken(key, { token: deviceToken, scopes: auth.scopes })
          .pipe(
            Effect.catchAll((error) => Effect.logWarning(`The device token was not kept. ${error.message}`)),
          );
      }
      const withheld = authority.scopes.find((scope) => !covers(auth.scopes, scope));
      if (!withheld) return { socket, hello: { ...hello, auth } };
      const scope = scopeNeeding(withheld, settings.scopes) ?? withheld;
      return yield* new ScopeMissing({
        scope,
        message: `The Gateway did not grant ${withheld}, which the "${scope}" scope needs. Ask its owner for it, or leave the scope out of the scopes option.`,
      });
    });

  /** A device that holds only its token asks for wider scopes over a connection with the old ones. */
  const upgrade = (wanted: ReadonlyArray<string>, stored: DeviceToken, waitMs: number) =>
    handshake(client, { scopes: stored.scopes, caps: [] }, { deviceToken: stored.token }, ({ socket }) =>
      Effect.gen(function* () {
        const scopes = [...new Set([...stored.scopes, ...wanted])];
        const { requestId } = yield* ask(client, socket, "device.scopes.requestUpgrade", { scopes });
        const pending = pairingRequired(secrets.redact(requestId), "scope-upgrade");
        yield* announce(pending);
        const answer = Option.getOrUndefined(
          yield* Effect.timeoutOption(
            askPatiently(client, socket, "device.scopes.waitUpgrade", { requestId }),
            waitMs,
          ),
        );
        if (answer?.status === "rejected") {
          return yield* new AuthFailed({
            code: "AUTH_SCOPE_MISMATCH",
            message: "The Gateway's owner rejected this device's wider scopes. Narrow the scopes option.",
          });
        }
        if (answer?.status !== "approved") return yield* pending;
        secrets.add(answer.deviceToken);
        yield* store.saveToken(key, { token: answer.deviceToken, scopes });
        socket.close();
        return { token: answer.deviceToken, scopes };
      }),
    );

  const attempt = (authority: Authority, waitMs: number) =>
    Effect.gen(function* () {
      // The token is read anew each time, because another process with the same device may have been issued a newer
      // one.
      const stored = yield* Effect.catchAll(store.loadToken(key), (error) =>
        token || password
          ? Effect.as(Effect.logWarning(`The device token was not read. ${error.message}`), undefined)
          : Effect.fail(error),
      );
      if (stored) secrets.add(stored.token);
      if (token || password || !stored) {
        return yield* handshake(client, authority, { token, password }, (it) =>
          accept(authority, stored, it),
        );
      }
      const withToken = (held: DeviceToken) =>
        handshake(client, authority, { deviceToken: held.token }, (it) => accept(authority, held, it));
      return yield* Effect.catchIf(
        withToken(stored),
        // Approval replaces the token, and only a client that is waiting is given the new one.
        (error) => waitMs > 0 && error._tag === "AuthFailed" && error.code === "AUTH_SCOPE_MISMATCH",
        () => Effect.flatMap(upgrade(authority.scopes, stored, waitMs), withToken),
      );
    });

  const attemptUntil = (authority: Authority, deadline: number): Effect.Effect<Greeted, ConnectError> =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => attempt(authority, deadline - now)).pipe(
      Effect.catchTag("PairingRequired", (error) =>
        Effect.gen(function* () {
          const left = deadline - (yield* Clock.currentTimeMillis);
          if (left <= 0) return yield* error;
          yield* announce(error);
          yield* Effect.sleep(Math.min(pairingPollMs, left));
          return yield* attemptUntil(authority, deadline);
        }),
      ),
    );

  return (authority) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      // A timeout works by interruption, so this must be interruptible even when its caller is not.
      Effect.interruptible(attemptUntil(authority, now + settings.waitForPairingMs)),
    );
};
