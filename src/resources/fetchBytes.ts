import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { ConnectionFailed, InvalidReply, RequestRefused } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";

type GatewayAccess = Pick<ConnectionService, "url" | "headers" | "fetchPinned">;
type FetchError = ConnectionFailed | InvalidReply | RequestRefused;

const method = "artifacts.download";
const mostRedirects = 5;
const redirects: ReadonlySet<number> = new Set([301, 302, 303, 307, 308]);

export const httpUrlOf = (gateway: GatewayAccess): URL => new URL(gateway.url.replace(/^ws/, "http"));

/** The Gateway's links begin at its own root, which a proxy may serve under a prefix. */
export const underPrefix = (link: string, gateway: GatewayAccess): string => {
  const prefix = httpUrlOf(gateway).pathname.replace(/\/+$/, "");
  return /^\/(?!\/)/.test(link) && !link.startsWith(`${prefix}/`) ? prefix + link : link;
};

/** Where a link leads. Messages name its origin at most: the rest can hold a ticket. */
export const resolveLink = (link: string, base: URL): Effect.Effect<URL, InvalidReply> => {
  const invalid = () =>
    new InvalidReply({ method, path: "url", message: "The artifact's link is not an HTTP address." });
  return Effect.try({ try: () => new URL(link, base), catch: invalid }).pipe(
    Effect.filterOrFail((url) => url.protocol === "http:" || url.protocol === "https:", invalid),
  );
};

const lost = (url: URL, reason: "unreachable" | "dropped") => (): ConnectionFailed =>
  new ConnectionFailed({
    reason,
    retryable: true,
    message: `The download from ${url.origin} ${reason === "dropped" ? "broke off" : "could not start"}. Try again.`,
  });

const refused = (url: URL, status: number): RequestRefused =>
  new RequestRefused({
    method,
    code: `HTTP_${status}`,
    retryable: status === 429 || status >= 500,
    message: `${url.origin} answered the download with HTTP ${status}. A proxy must pass the Gateway's HTTP paths too.`,
  });

/** The bytes at `url`. The client's headers go to the Gateway's own origin and to no other. */
export const fetchBytes = (gateway: GatewayAccess, url: URL): Stream.Stream<Uint8Array, FetchError> => {
  const home = httpUrlOf(gateway).origin;
  const get = (url: URL, signal: AbortSignal, hops: number): Effect.Effect<Response, FetchError> =>
    Effect.gen(function* () {
      const headers = url.origin === home ? gateway.headers() : {};
      // `fetch` would carry custom headers along a redirect, so those are followed by hand.
      const redirect = Object.keys(headers).length > 0 ? "manual" : "follow";
      const response = yield* Effect.tryPromise({
        try: () =>
          (url.origin === home ? gateway.fetchPinned?.(url, signal) : undefined) ??
          fetch(url, { headers, redirect, signal }),
        catch: lost(url, "unreachable"),
      });
      if (response.ok) return response;
      const location = redirects.has(response.status) ? response.headers.get("location") : null;
      if (location === null || hops === mostRedirects) return yield* refused(url, response.status);
      return yield* get(yield* resolveLink(location, url), signal, hops + 1);
    });
  return Stream.unwrapScoped(
    Effect.gen(function* () {
      const controller = new AbortController();
      yield* Effect.addFinalizer(() => Effect.sync(() => controller.abort()));
      const { body } = yield* get(url, controller.signal, 0);
      if (body === null) return Stream.empty;
      // Cancelling a body that broke off would throw; the controller ends it instead.
      return Stream.fromReadableStream({
        evaluate: () => body,
        onError: lost(url, "dropped"),
        releaseLockOnEnd: true,
      });
    }),
  );
};
