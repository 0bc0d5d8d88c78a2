import { Later, type MethodHandlers } from "./MethodHandlers.js";
import { invalid, RefusedCall } from "./state/RefusedCall.js";
import type { PairedDevice, PairingRequest } from "./state/records.js";
import type { World } from "./state/World.js";

export const covers = (approved: ReadonlyArray<string>, wanted: ReadonlyArray<string>): boolean =>
  approved.includes("operator.admin") ||
  wanted.every(
    (scope) => approved.includes(scope) || (scope === "operator.read" && approved.includes("operator.write")),
  );

export function approvePairing(
  world: World,
  { deviceId, scopes }: Omit<PairingRequest, "requestId">,
): PairedDevice {
  const approved = [...new Set([...(world.devices.get(deviceId)?.scopes ?? []), ...scopes])];
  const device = { token: crypto.randomUUID(), scopes: approved };
  world.pairingRequests.get(deviceId)?.onApproved?.(device);
  world.pairingRequests.delete(deviceId);
  world.devices.set(deviceId, device);
  return device;
}

export function pair(world: World, deviceId: string, scopes: ReadonlyArray<string>): PairedDevice {
  const paired = world.devices.get(deviceId);
  if (paired && covers(paired.scopes, scopes)) return paired;
  if (world.options.pairing !== "manual") return approvePairing(world, { deviceId, scopes });
  const requestId = world.pairingRequests.get(deviceId)?.requestId ?? world.newId();
  world.pairingRequests.set(deviceId, { requestId, deviceId, scopes });
  const why = paired ? "is asking for more scopes than currently approved" : "is not approved yet";
  const reason = paired ? "scope-upgrade" : "not-paired";
  throw new RefusedCall({
    code: "NOT_PAIRED",
    message: `pairing required: device ${why}`,
    details: {
      code: "PAIRING_REQUIRED",
      reason,
      requestId,
      deviceId,
      requestedRole: "operator",
      requestedScopes: scopes,
    },
  });
}

export function revokeDevice(world: World, deviceId: string): void {
  world.devices.delete(deviceId);
  for (const client of world.connections)
    if (client.deviceId === deviceId) client.close(4001, "device removed");
}

export const deviceHandlers = (world: World): MethodHandlers => ({
  "device.scopes.requestUpgrade": ({ scopes }, { deviceId }) => {
    if (!deviceId) throw invalid("a scope upgrade needs a paired device");
    const requestId = world.newId();
    world.pairingRequests.set(deviceId, { requestId, deviceId, scopes });
    return { requestId };
  },

  "device.scopes.waitUpgrade": ({ requestId }, { deviceId = "" }) => {
    const request = world.pairingRequests.get(deviceId);
    if (request?.requestId !== requestId) throw invalid("unknown requestId");
    return new Later((reply) => {
      request.onApproved = ({ token, scopes }) =>
        reply({ status: "approved", requestId, deviceToken: token, scopes });
    });
  },

  "device.pair.approve": ({ requestId }) => {
    const request = [...world.pairingRequests.values()].find((request) => request.requestId === requestId);
    if (!request) throw invalid("unknown requestId");
    return {
      requestId,
      device: { deviceId: request.deviceId, scopes: approvePairing(world, request).scopes },
    };
  },
});
