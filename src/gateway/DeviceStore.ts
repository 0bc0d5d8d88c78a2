import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import type { InvalidInput } from "../domain/errors.js";
import { type Device, deviceFromIdentity, generateIdentity } from "./identity.js";

/** What a Gateway issued to a paired device. */
export interface DeviceToken {
  readonly token: string;
  /** Gateway scopes that the token is known to hold. */
  readonly scopes: ReadonlyArray<string>;
}

/** A token's `key` names one device on one Gateway. It holds no secret. */
export interface DeviceStoreService {
  /** Makes the device on first use. It is not run when the client has an `identity`. */
  readonly device: Effect.Effect<Device, InvalidInput>;
  readonly loadToken: (key: string) => Effect.Effect<DeviceToken | undefined, InvalidInput>;
  readonly saveToken: (key: string, token: DeviceToken) => Effect.Effect<void, InvalidInput>;
}

const newDevice = Effect.suspend(() => deviceFromIdentity(Redacted.value(generateIdentity())));

const inMemory = (device: DeviceStoreService["device"]): Effect.Effect<DeviceStoreService> =>
  Effect.map(Effect.cached(device), (device) => {
    const tokens = new Map<string, DeviceToken>();
    return {
      device,
      loadToken: (key) => Effect.sync(() => tokens.get(key)),
      saveToken: (key, token) => Effect.sync(() => void tokens.set(key, token)),
    };
  });

/** Keeps this client's device key, and the token that each Gateway issued to it. */
export class DeviceStore extends Context.Tag("@openclaw/sdk/DeviceStore")<DeviceStore, DeviceStoreService>() {
  /** A new device, forgotten when the layer closes. */
  static readonly layerMemory: Layer.Layer<DeviceStore> = Layer.effect(DeviceStore, inMemory(newDevice));

  /** The given device, with its tokens in memory. */
  static readonly layerDevice = (device: Device): Layer.Layer<DeviceStore> =>
    Layer.effect(DeviceStore, inMemory(Effect.succeed(device)));
}
