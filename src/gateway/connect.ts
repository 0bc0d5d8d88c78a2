import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { AppScope } from "../domain/AppScope.js";
import type { ConnectError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { type CoreMethod, coreMethods } from "../protocol/methods.js";
import type { CallOptions, ConnectionService } from "./Connection.js";
import { openChannel } from "./channel.js";
import { DeviceStore } from "./DeviceStore.js";
import { deviceFromIdentity } from "./identity.js";
import { type ConnectionOptions, resolveOptions } from "./options.js";
import { makeRequest } from "./request.js";
import { authorityFor, scopeMissing } from "./scopes.js";
import { makeSecrets, rawMaker } from "./secrets.js";
import { makeSignIn } from "./signIn.js";
import { scopedDial } from "./socket.js";
import { Transport } from "./Transport.js";

/** Connects to a Gateway, and stays connected until the scope closes. The first attempt is not retried. */
export const connect = (
  options: ConnectionOptions,
): Effect.Effect<ConnectionService, ConnectError, Scope.Scope | Transport | DeviceStore> =>
  Effect.gen(function* () {
    const settings = yield* resolveOptions(options);
    const hasScope = (scope: AppScope) => settings.scopes.has(scope) || settings.scopes.has("admin");
    if (settings.raw === "full" && !hasScope("admin")) return yield* scopeMissing("admin", 'raw: "full"');
    const { dial, lacksHeaders, fetchPinned } = yield* Transport;
    const { tlsFingerprint, headers } = settings;
    if (lacksHeaders && settings.tlsFingerprint)
      return yield* invalid(
        "tlsFingerprint",
        "the standard WebSocket cannot pin a certificate. On Node, use @openclaw/sdk/node",
      );
    if (lacksHeaders && Object.keys(settings.headers).length > 0) {
      return yield* invalid(
        "headers",
        "the standard WebSocket cannot send headers, or a user in the url. On Node, use @openclaw/sdk/node",
      );
    }

    const store = yield* DeviceStore;
    const device = yield* settings.identity ? deviceFromIdentity(settings.identity) : store.device;
    const secrets = makeSecrets(settings.secrets);
    const client = { settings, secrets, device, dial: yield* scopedDial(dial) };
    const signIn = makeSignIn(client, store);

    // Admin goes first: its scopes include the others, so one approval serves both connections.
    const authority = authorityFor(settings.scopes);
    const admin =
      authority.admin && (yield* openChannel(client, signIn(authority.admin), { onDemand: true }));
    const main = yield* openChannel(client, signIn(authority.main), { onDemand: false });

    const request = makeRequest({ main, admin, hasScope, redact: secrets.redact });
    const coreCall = (repeatable: boolean) => (method: CoreMethod, params: unknown, options?: CallOptions) =>
      request({ method, spec: coreMethods[method], params, repeatable, options });

    return {
      // Replies have been checked against the method's result, and a repeatable call has no unknown outcome.
      call: coreCall(true) as ConnectionService["call"],
      callOnce: coreCall(false) as ConnectionService["callOnce"],
      request,
      ready: main.ready,
      listen: main.listen,
      status: main.status,
      hello: main.hello,
      url: settings.url,
      headers: () => headers,
      fetchPinned:
        tlsFingerprint === undefined
          ? undefined
          : fetchPinned && ((url, signal) => fetchPinned(url, { tlsFingerprint, headers, signal })),
      hasScope,
      requireScope: (scope) => (hasScope(scope) ? Effect.void : Effect.fail(scopeMissing(scope))),
      raw: settings.raw && rawMaker(settings.raw, secrets),
      redact: secrets.redact,
      redactContent: secrets.redactContent,
      unfinishedSecret: secrets.unfinished,
    };
  });
