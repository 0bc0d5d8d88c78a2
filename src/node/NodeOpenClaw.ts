import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import type { ConnectError, EnvironmentFailed } from "../domain/errors.js";
import { present } from "../domain/values.js";
import { layerClient, type OpenClawOptions, type OpenClawServices, withOptions } from "../OpenClaw.js";
import type { LocalOptions } from "./local/options.js";
import { layerStateDir } from "./stateDir.js";
import { layerNodeTransport } from "./transport.js";
import { variable } from "./variable.js";

/** How to reach a Gateway from Node. */
export interface NodeOpenClawOptions extends OpenClawOptions {
  /** The folder for this device's key and tokens. Replicas share it, or share an `identity`. */
  readonly stateDir?: string | undefined;
}

const layer = (given: NodeOpenClawOptions): Layer.Layer<OpenClawServices, ConnectError> =>
  withOptions(given, ["stateDir"], () => {
    const { stateDir, ...options } = given;
    return Layer.provide(layerClient(options), [layerNodeTransport, layerStateDir(stateDir)]);
  });

const secret = (name: string): Effect.Effect<Redacted.Redacted | undefined, ConnectError> =>
  Effect.map(variable(name), (value) => (value === undefined ? undefined : Redacted.make(value)));

const fromEnvironment: Effect.Effect<NodeOpenClawOptions, ConnectError> = Effect.all({
  url: Effect.map(variable("OPENCLAW_GATEWAY_URL"), (url) => url ?? "ws://127.0.0.1:18789"),
  token: secret("OPENCLAW_GATEWAY_TOKEN"),
  password: secret("OPENCLAW_GATEWAY_PASSWORD"),
  identity: secret("OPENCLAW_DEVICE_IDENTITY"),
  tlsFingerprint: variable("OPENCLAW_GATEWAY_TLS_FINGERPRINT"),
});

const layerConfigWith = (
  options: Partial<NodeOpenClawOptions>,
): Layer.Layer<OpenClawServices, ConnectError> =>
  withOptions(options, ["stateDir"], () =>
    Layer.unwrapEffect(Effect.map(fromEnvironment, (read) => layer({ ...read, ...present(options) }))),
  );

/** Loaded on first use, as most programs connect to a Gateway that is already running. */
const layerLocal = (options: LocalOptions): Layer.Layer<OpenClawServices, ConnectError | EnvironmentFailed> =>
  Layer.unwrapEffect(Effect.promise(async () => (await import("./local/layerLocal.js")).layerLocal(options)));

/** The client for Node. */
export const NodeOpenClaw: {
  /** Connects, and provides every namespace. Only `url` is required. */
  readonly layer: (options: NodeOpenClawOptions) => Layer.Layer<OpenClawServices, ConnectError>;
  /**
   * Reads `OPENCLAW_GATEWAY_URL` (by default `ws://127.0.0.1:18789`), `OPENCLAW_GATEWAY_TOKEN`,
   * `OPENCLAW_GATEWAY_PASSWORD` and `OPENCLAW_DEVICE_IDENTITY` through Effect's `Config`.
   */
  readonly layerConfig: Layer.Layer<OpenClawServices, ConnectError>;
  /** As `layerConfig`, with further options, which win over the variables. */
  readonly layerConfigWith: (
    options: Partial<NodeOpenClawOptions>,
  ) => Layer.Layer<OpenClawServices, ConnectError>;
  /**
   * Starts a private Gateway from the `openclaw` package, and provides a client of it. The Gateway stops when the layer
   * closes or this process dies.
   */
  readonly layerLocal: (
    options: LocalOptions,
  ) => Layer.Layer<OpenClawServices, ConnectError | EnvironmentFailed>;
} = { layer, layerConfig: layerConfigWith({}), layerConfigWith, layerLocal };
