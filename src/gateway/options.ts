import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import * as Redacted from "effect/Redacted";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { AppScope } from "../domain/AppScope.js";
import type { ConnectionFailed, InvalidInput } from "../domain/errors.js";
import { choice, decodeInput, invalid, Millis, Name } from "../domain/input.js";
import { isPrivateHost, parseAddress } from "./address.js";
import { backoff } from "./backoff.js";
import { defaultScopes } from "./scopes.js";

/** A credential. Spaces and line ends around it are ignored, and an empty one is absent. */
export type Secret = string | Redacted.Redacted<string>;

export type ReconnectSchedule = Schedule.Schedule<unknown, ConnectionFailed>;

/** How to reach a Gateway, and with what authority. */
export interface ConnectionOptions {
  /** Such as `ws://127.0.0.1:18789` or `wss://gateway.example.com`. */
  readonly url: string | URL;
  /** The Gateway's shared token. With neither this nor `password`, the stored device token is used. */
  readonly token?: Secret | undefined;
  readonly password?: Secret | undefined;
  /** The default is all but `tools.invoke`, `environment.write` and `admin`. */
  readonly scopes?: ReadonlyArray<AppScope> | undefined;
  /** A device key from `generateIdentity`, for replicas to share. It is used instead of the stored key. */
  readonly identity?: Secret | undefined;
  /** Sent with every attempt to connect, for a proxy in front of the Gateway. Node only. */
  readonly headers?: Readonly<Record<string, Secret>> | undefined;
  /** Gives each event the Gateway's own payload as `raw`. `"full"` needs the `admin` scope. */
  readonly raw?: "redacted" | "full" | undefined;
  /** Stepped before each attempt to reconnect. The default tries at once, then backs off, for five minutes. */
  readonly reconnect?: ReconnectSchedule | undefined;
  /** The name under which the Gateway's owner sees this device. */
  readonly appName?: string | undefined;
  /** How long to wait for the Gateway's owner to approve this device, before `PairingRequired`. */
  readonly waitForPairing?: Duration.DurationInput | undefined;
  /** The SHA-256 fingerprint of the Gateway's certificate, which is then trusted even if self-signed. Node only. */
  readonly tlsFingerprint?: string | undefined;
  /** Allows plain `ws://` to a public address, where anyone on the path can read the credentials. */
  readonly allowInsecure?: boolean | undefined;
}

/** The options, checked and tidied. */
export interface Settings {
  readonly url: string;
  /** The address without its query: safe to show, and the name under which its device token is kept. */
  readonly address: string;
  readonly token: string | undefined;
  readonly password: string | undefined;
  readonly identity: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  /** Every credential among the options. */
  readonly secrets: ReadonlyArray<string>;
  readonly scopes: ReadonlySet<AppScope>;
  readonly raw: "redacted" | "full" | undefined;
  readonly reconnect: ReconnectSchedule;
  readonly appName: string;
  /** In lower-case hexadecimal. */
  readonly tlsFingerprint: string | undefined;
  readonly waitForPairingMs: number;
}

const defaultReconnect: ReconnectSchedule = Schedule.once.pipe(
  Schedule.andThen(backoff),
  Schedule.upTo("5 minutes"),
);

const SecretInput = Schema.declare(
  (input): input is Secret =>
    typeof (Redacted.isRedacted(input) ? Redacted.value(input) : input) === "string",
  { identifier: "a string or a Redacted string" },
);

const Options = Schema.Struct({
  url: Schema.declare((input): input is string | URL => typeof input === "string" || input instanceof URL, {
    identifier: "a string or a URL",
  }),
  token: Schema.optional(SecretInput),
  tlsFingerprint: Schema.optional(Schema.String),
  password: Schema.optional(SecretInput),
  scopes: Schema.optional(
    Schema.Array(choice(...AppScope.literals)).pipe(
      Schema.minItems(1, { message: () => "must name a scope" }),
    ),
  ),
  identity: Schema.optional(SecretInput),
  headers: Schema.optional(Schema.Record({ key: Schema.String, value: SecretInput })),
  raw: Schema.optional(choice("redacted", "full")),
  reconnect: Schema.optional(
    Schema.declare((input): input is ReconnectSchedule => Schedule.isSchedule(input), {
      identifier: "a Schedule",
    }),
  ),
  appName: Schema.optional(Name),
  waitForPairing: Schema.optional(Millis),
  allowInsecure: Schema.optional(Schema.Boolean),
});
const decodeOptions = decodeInput(Options, "options");

export const connectionOptionNames: ReadonlyArray<string> = Object.keys(Options.fields);

const reveal = (secret: Secret | undefined): string | undefined =>
  (Redacted.isRedacted(secret) ? Redacted.value(secret) : secret)?.trim() || undefined;

const unescaped = (text: string): string => Either.getOrElse(Encoding.decodeUriComponent(text), () => text);

/** The headers to send. A user and password in the address become basic authentication. */
const headersOf = (given: Readonly<Record<string, Secret>>, url: URL) =>
  Effect.gen(function* () {
    const headers: Record<string, string> = {};
    for (const [key, secret] of Object.entries(given)) {
      const name = key.trim().toLowerCase();
      const value = reveal(secret) ?? "";
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return yield* invalid("headers", "a name is no header name");
      if (/[^\t -~\xa0-\xff]/.test(value)) {
        return yield* invalid(`headers.${name}`, "must be one line of Latin-1 text");
      }
      headers[name] = value;
    }
    if (!url.username && !url.password) return headers;
    if (headers.authorization)
      return yield* invalid("url", "give a user or an Authorization header, not both");
    headers.authorization = `Basic ${Encoding.encodeBase64(unescaped(`${url.username}:${url.password}`))}`;
    return headers;
  });

/** A server may echo only the part after `Bearer`, or one cookie. Shorter words are everyday text. */
const secretPartsOf = (value: string): ReadonlyArray<string> =>
  value.length < 4 ? [] : [value, ...value.split(/[\s;,=]+/).filter((part) => part.length >= 8)];

export const resolveOptions = (input: ConnectionOptions): Effect.Effect<Settings, InvalidInput> =>
  Effect.gen(function* () {
    const options = yield* decodeOptions(input);
    const url = yield* parseAddress(String(options.url));
    if (url.protocol === "ws:" && !isPrivateHost(url.hostname) && !options.allowInsecure) {
      return yield* invalid(
        "url",
        `plain ws:// would show your credentials to anyone on the way to ${url.hostname}. Use wss://, or set allowInsecure`,
      );
    }
    const tlsFingerprint = options.tlsFingerprint
      ?.toLowerCase()
      .replace(/^\s*sha-?256( fingerprint)?|[\s:=]/g, "");
    if (tlsFingerprint !== undefined && (!/^[0-9a-f]{64}$/.test(tlsFingerprint) || url.protocol !== "wss:"))
      return yield* invalid(
        "tlsFingerprint",
        "expected the 64 hexadecimal digits of a SHA-256 fingerprint, and a wss:// url",
      );
    const headers = yield* headersOf(options.headers ?? {}, url);
    const [token, password, identity] = [options.token, options.password, options.identity].map(reveal);
    const passedOn = [...Object.values(headers), ...url.searchParams.values(), unescaped(url.username)];
    return {
      url: `${url.origin}${url.pathname === "/" && !url.search ? "" : url.pathname}${url.search}`,
      address: `${url.origin}${url.pathname.replace(/\/+$/, "")}`,
      token,
      password,
      identity,
      headers,
      secrets: [
        token,
        password,
        identity,
        unescaped(url.password),
        ...passedOn.flatMap(secretPartsOf),
      ].filter((secret) => secret !== undefined),
      scopes: new Set(options.scopes ?? defaultScopes),
      tlsFingerprint,
      raw: options.raw,
      reconnect: options.reconnect ?? defaultReconnect,
      appName: options.appName ?? "OpenClaw App SDK",
      waitForPairingMs: options.waitForPairing ?? 0,
    };
  });
