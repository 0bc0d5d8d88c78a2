import * as Context from "effect/Context";

/** Where to open a socket. */
export interface DialTarget {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly tlsFingerprint?: string | undefined;
}

/** Hears one socket. It is never called before `dial` returns, nor after `close` on either side. */
export interface LinkListener {
  readonly message: (text: string) => void;
  /**
   * The socket ended or never opened. `code` is 1006 when no close frame came. Where the transport can tell,
   * the reason for a socket that never opened starts with `HTTP <status>`, `TLS` or `not WebSocket`.
   */
  readonly close: (code: number, reason: string) => void;
}

/** One socket. Neither method throws, even once it has closed. */
export interface Link {
  readonly send: (text: string) => void;
  readonly close: () => void;
}

export type Dial = (target: DialTarget, listener: LinkListener) => Link;

export interface Pinned {
  readonly tlsFingerprint: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
}

export interface TransportService {
  readonly dial: Dial;
  /** A GET that trusts only the certificate with this fingerprint, and follows no redirect. */
  readonly fetchPinned?: ((url: URL, init: Pinned) => Promise<Response>) | undefined;
  /** Set by a transport that has no way to send `headers`. */
  readonly lacksHeaders?: boolean | undefined;
}

/**
 * Opens sockets. It uses callbacks in place of Effect's `Socket`, so that a frame reaches the journal without waking a
 * fiber.
 */
export class Transport extends Context.Tag("@openclaw/sdk/Transport")<Transport, TransportService>() {}
