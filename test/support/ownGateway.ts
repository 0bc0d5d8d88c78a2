import type { ApprovalHandler } from "@openclaw/sdk";
import { Effect, type Scope } from "effect";
import { afterAll, beforeAll } from "vitest";
import { type GatewayOptions, type RealGateway, startGateway } from "../rig/gateway.js";
import { openWire } from "../rig/wire.js";
import { type Client, clientOf } from "./namespaces.js";
import { approveAll } from "./runs.js";

/** A real Gateway for one file's tests. */
export function ownGateway(
  options: GatewayOptions | (() => GatewayOptions),
  prepare?: (gateway: RealGateway) => Promise<unknown>,
) {
  let gateway: RealGateway;
  beforeAll(async () => {
    gateway = await startGateway(typeof options === "function" ? options() : options);
    await prepare?.(gateway);
  }, 400_000);
  afterAll(() => gateway?.stop());

  /** Calls a method as the Gateway's owner. */
  const asOwner = (method: string, params?: object) =>
    Effect.promise(async () => {
      const wire = await openWire(gateway);
      return wire.ok(method, params).finally(wire.close);
    });
  return {
    asOwner,
    configure: (patch: object) =>
      Effect.flatMap(asOwner("config.get"), ({ hash }) =>
        asOwner("config.patch", { raw: JSON.stringify(patch), baseHash: hash }),
      ),
    /** The body of an `it.scopedLive` test. */
    onGateway:
      <A, E>(
        body: (oc: Client, gateway: RealGateway) => Effect.Effect<A, E, Scope.Scope | ApprovalHandler>,
      ) =>
      () =>
        Effect.provide(
          Effect.flatMap(clientOf(gateway), (oc) => body(oc, gateway)),
          approveAll,
        ),
  };
}
