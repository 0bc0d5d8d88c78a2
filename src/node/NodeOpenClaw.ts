import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import type { ConnectError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { present } from "../domain/values.js";
import { layerClient, type OpenClawOptions, type OpenClawServices, withOptions } from "../OpenClaw.js";
import { layerStateDir } from "./stateDir.js";
import { layerNodeTransport } from "./transport.js";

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

/** A variable that is set to nothing, as in a blank line of an env file, counts as unset. */
const variable = (name: string): Effect.Effect<string | undefined, ConnectError> =>
  Config.string(name).pipe(
    Config.withDefault(""),
    Effect.mapBoth({
      onSuccess: (value) => value.trim() || undefined,
      onFailure: () => invalid(name, "it cannot be read"),
    }),
  );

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
} = { layer, layerConfig: layerConfigWith({}), layerConfigWith };
